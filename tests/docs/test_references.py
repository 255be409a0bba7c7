"""Every link, anchor and repository path in the Markdown files must exist."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = (".ci", "core", "docs", "pipelines", "stages", "tests", "tools")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FILES = [f"/{path.relative_to(ROOT)}" for name in FOLDERS for path in (ROOT / name).rglob("*.py")]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings: lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)", prose(page)):
        scheme, _, path, _, anchor = urlsplit(link)
        target = page.parent / path if path else page
        if not scheme and (not target.exists() or (anchor and anchor not in anchors(target))):
            yield link


def missing_paths(page):
    """A path may start at the root. A Python file's may also start lower, as in `node/loop.py`."""
    for path in re.findall(r"`([\w.-]+/[\w./-]*)`", prose(page)):
        if path.split("/")[0] in FOLDERS and (ROOT / path).exists():
            continue
        if path.endswith(".py") and any(file.endswith(f"/{path}") for file in SOURCE_FILES):
            continue
        if path.split("/")[0] in FOLDERS or path.endswith(".py"):
            yield path


@each_page
def test_links_and_anchors_exist(page):
    assert list(broken_links(page)) == []


@each_page
def test_named_paths_exist(page):
    assert list(missing_paths(page)) == []


def test_what_is_broken_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `Title`, here\n"
        "[a](#a-title-here) [b](page.md#a-title-here) [c](https://example.org) [d](gone.md) [e](#gone)\n"
        "`core/stage.py` `node/loop.py` `stages/` `frames/0001` `core/gone/` `node/gone.py`\n"
        "```\n# gone\n[f](ignored.md)\n```\n"
    )
    assert list(broken_links(page)) == ["gone.md", "#gone"]
    assert list(missing_paths(page)) == ["core/gone/", "node/gone.py"]
