"""Cutting Markdown into blocks. Notes' keys are made from these, so the cuts must never change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from appliance.importer.inputs import require_at_most
from appliance.importer.notes import LABEL_LENGTH, old_key_of

MAX_LINES = 100_000

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:).*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


def without_front_matter(text: str) -> str:
    """With blank lines in place of what 0.1.0 took for front matter."""
    return _FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), text)


class Block(NamedTuple):
    line: int
    words: str
    headings: list[str]  # Those above it, outermost first.
    node: SyntaxTreeNode

    @property
    def key_in_0_1_0(self) -> str:
        thread = " / ".join(self.headings)[-LABEL_LENGTH:]
        labels = {"subject": self.headings[-1][:LABEL_LENGTH], "thread": thread} if self.headings else {}
        return old_key_of({"payload": {"text": self.words}, **labels})


def markdown_blocks(text: str) -> Iterator[Block]:
    """Each paragraph, code block and top-level list item."""
    require_at_most(MAX_LINES, text)
    lines = [line.rstrip() for line in text.split("\n")]
    parser = MarkdownIt().disable(["reference", "inline"])  # Link definitions are text to keep, as is all markup.
    blocks = [block for block in SyntaxTreeNode(parser.parse(text)).children if block.type != "hr"]
    headings: dict[str, str] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            if following and (following.type != "heading" or following.tag > block.tag):
                headings[block.tag] = " ".join(block.children[0].content.split())
                continue  # Only a heading with nothing under it is a note in itself.
        titles = [title for title in headings.values() if title]
        for node in block.children if block.type.endswith("_list") else [block]:
            assert node.map
            words = "\n".join(lines[slice(*node.map)]).strip()
            if node.type == "list_item":
                words = words.partition(node.markup)[2].strip()
            elif node.type == "heading":
                words = node.children[0].content
            if words:
                yield Block(node.map[0] + 1, words, titles, node)
