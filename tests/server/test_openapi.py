import subprocess
import sys

import pytest

pytestmark = pytest.mark.long


def test_schemathesis_finds_no_server_error(served, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "12", "--seed", "1"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.base}/openapi.json", *options]
    command += ["--header", f"Authorization: Bearer {served.token}", "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
