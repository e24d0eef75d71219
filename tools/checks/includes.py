"""Finds what C++ files include, without a preprocessor: conditional includes count too."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PUBLIC_HEADERS = Path("frontend/include")
DIRECTIVE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    path: Path | None  # None for a header from outside the project


def includes(root: Path, file: Path) -> Iterator[Include]:
    for line, text in enumerate((root / file).read_text(encoding="utf-8").splitlines(), start=1):
        if match := DIRECTIVE.match(text):
            name = match[1]
            places = (Path(os.path.normpath(base / name)) for base in (file.parent, Path(), PUBLIC_HEADERS))
            yield Include(line, name, next((place for place in places if (root / place).is_file()), None))


def closure(root: Path, file: Path) -> set[Path]:
    """The file, and every header of the project that it includes, directly or not."""
    seen, unread = {file}, [file]
    while unread:
        for include in includes(root, unread.pop()):
            if include.path and include.path not in seen:
                seen.add(include.path)
                unread.append(include.path)
    return seen
