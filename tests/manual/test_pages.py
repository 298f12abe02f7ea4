"""The manual is current, and its links lead somewhere."""

import re
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from docs import generate
from tests.support.programs import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def links(page):
    inline = [child for token in MarkdownIt().parse(page.read_text()) for child in token.children or ()]
    targets = [urlsplit(token.attrs.get("href") or token.attrs.get("src") or "") for token in inline]
    local = [target for target in targets if (target.path or target.fragment) and not target.scheme]
    return [((page.parent / (each.path or page.name)).resolve(), each.fragment) for each in local]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_reference_pages_are_current():
    for page, content in generate.pages().items():
        assert page.read_text() == content, "run `make generate`"


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{heading}"
        for page in PAGES
        for file, heading in links(page)
        if not file.exists() or (heading and heading not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}
