#!/usr/bin/env python3
"""Prints docs/reference.md, from the public headers and the Python package's sources and stub."""

import sys
from pathlib import Path

from reference import headers, package

ROOT = Path(__file__).resolve().parents[1]

INTRODUCTION = """\
# Reference

Every public name of [Python](#python) and of [C++](#c). `Tensor` comes first in each:
[Python's](#class-tensor) and [C++'s](#tensorh). New users start with the [tutorial](tutorial.md).
`tools/make_reference.py > docs/reference.md` writes this page from the sources, so make changes there.
"""

ABOUT_CPP = """\
## C++

All of it is in the namespace `plait`, and `<plait/plait.h>` includes every header but those for ONNX, Eigen,
OpenCV and mdspan. A comment may serve several declarations below it. An *extent* is the length of an axis.

- For an `Arg`, pass a tensor. For an `Operand`, pass a tensor, a plain number or an `Extent`.
- Many functions have one more parameter, a `Caller` that defaults to your line. It is left out here.
- `PlainFunction`, `PlainLoss` and `TakesPlainTensors` stand for a function or a lambda whose parameters are
  declared as `Tensor`.
- A `Length` is an integer or an `Extent`, `Lengths` is a range of them, and `Mdspan` is any strided mdspan.
- An `Element` is a `Number` with the bytes of its dtype, so any but `long double`.
"""

ABOUT_PYTHON = """\
## Python

These are the names in `import plait`. The signatures use short names for some types:
"""


def main() -> None:
    sections = [
        INTRODUCTION,
        ABOUT_PYTHON,
        *package.sections(ROOT / "python/plait"),
        ABOUT_CPP,
        *headers.sections(ROOT / "frontend/include/plait"),
    ]
    sys.stdout.buffer.write("\n".join(sections).encode())


if __name__ == "__main__":
    main()
