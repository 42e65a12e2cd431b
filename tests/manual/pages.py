"""The README and the pages under docs/, as Markdown reads them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in PROJECT.glob("docs/*.md"))]
SHELL = ("", "sh", "bash")


class Block(NamedTuple):
    where: str
    language: str
    text: str

    @property
    def commands(self):
        """The words of each command, without comments, leading variables, redirections or a usage line's brackets."""
        for line in self.text.replace("\\\n", " ").splitlines() if self.language in SHELL else ():
            words = shlex.join(shlex.split(re.sub(r"(?<= )\[([^]]*)\]", r"\1", line), comments=True))
            for command in filter(None, re.split(r" '(?:&&|\|)' ", words)):
                yield shlex.split(re.sub(r"^(\w+=\S* )+| '>' \S+$", "", command))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((PROJECT / page).read_text("utf-8"))


def blocks(page):
    """Fenced blocks and indented ones."""
    found = (token for token in tokens(page) if token.type in ("fence", "code_block"))
    return [Block(f"{page}:{token.map[0] + 1}", token.info.strip(), token.content) for token in found]


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def anchors(page):
    """As GitHub makes them of headings."""
    parsed = tokens(page)
    headings = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
