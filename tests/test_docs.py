"""The two READMEs agree, and the manual's links lead somewhere."""

import re

import pytest

from support import ROOT

ENGLISH, CHINESE = ((ROOT / name).read_text("utf-8") for name in ("README.md", "README.zh-CN.md"))
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def commands(text):
    blocks = re.findall(r"```\w*\n(.*?)```", text, re.DOTALL)
    return [line.partition("#")[0].strip() for block in blocks for line in block.splitlines()]


def figures(text):
    return sorted(re.findall(r"\d+(?:[.,]\d+)*", text))


def links(text):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", text)


def test_the_readmes_have_the_same_commands_figures_and_links():
    assert commands(CHINESE) == commands(ENGLISH) != []
    assert figures(CHINESE) == figures(ENGLISH) != []
    assert set(links(CHINESE)) ^ set(links(ENGLISH)) == {"README.md", "README.zh-CN.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in links(page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
