"""Adds to the site the files outside docs/ that its pages link to. The README is the front page."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
OUTSIDE = ["LICENSE", "CHANGELOG.md", "examples/**/*.*", "probdb/language/prelude.dl"]


def on_files(files, config):
    files.append(File.generated(config, "index.md", abs_src_path=str(ROOT / "README.md")))
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern) if path.suffix != ".pyc"):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    """On the site, docs/ is the root."""
    if page.file.generated_by is None:
        up = "../" * page.file.src_uri.count("/")
        return markdown.replace(f"]({up}../", f"]({up}")
    return markdown.replace("](docs/", "](").replace("](../docs/", "](../").replace('src="docs/', 'src="')
