"""Golden plans: text files that show in a diff what a change does to plans."""

import os


def check_golden(file, text):
    """With PROBDB_UPDATE_PLANS=1, the file is rewritten instead."""
    if os.environ.get("PROBDB_UPDATE_PLANS"):
        file.write_text(text, encoding="utf-8")
    assert text == file.read_text(encoding="utf-8"), "If that is meant, rerun with PROBDB_UPDATE_PLANS=1."
