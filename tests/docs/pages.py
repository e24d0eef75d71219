"""The README, the changelog and the manual, as prose, headings and fenced blocks."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"\s*(```|~~~)(.*)")


@dataclass(frozen=True)
class Block:
    # The page, the anchor of the heading above, and the language. Later blocks of that language under that
    # heading get numbers from 2: files.md#files:cpp, files.md#files:cpp2.
    key: str
    language: str
    text: str
    path: Path
    line: int


@dataclass
class Page:
    path: Path
    prose: str = ""
    anchors: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


def anchor_of(heading, taken):
    """As GitHub makes it."""
    plain = re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")
    candidates = (plain, *(f"{plain}-{number}" for number in range(1, len(taken) + 1)))
    return next(each for each in candidates if each not in taken)


def read(path):
    page, counts = Page(path), Counter()
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(keepends=True), 1)
    for number, line in lines:
        fence = FENCE.match(line)
        if not fence:
            page.prose += line
            if heading := re.match(r"#+ (.*)", line):
                page.anchors.append(anchor_of(heading[1], page.anchors))
            continue
        text = ""
        for _, inner in lines:
            if inner.strip() == fence[1]:
                break
            text += inner
        else:
            raise ValueError(f"{path}:{number}: this block is never closed")
        key = f"{path.name}#{page.anchors[-1]}:{fence[2]}"
        counts[key] += 1
        key += str(counts[key]) if counts[key] > 1 else ""
        page.blocks.append(Block(key, fence[2], text, path, number + 1))
    return page


PATHS = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
PAGES = {path: read(path) for path in PATHS}
BLOCKS = {block.key: block for page in PAGES.values() for block in page.blocks}


def blocks_of(language):
    found = [block for block in BLOCKS.values() if block.language == language]
    assert found, f"there is no block of {language}"
    return found


def is_whole_program(block):
    return block.language == "cpp" and "int main()" in block.text


def output_of(block):
    """What the tutorial shows as the output of a program, without its times."""
    return without_times(BLOCKS[block.key.rpartition(":")[0] + ":text"].text)


def without_times(text):
    return re.sub(r"[\d.]+(?= ms)", "", text)
