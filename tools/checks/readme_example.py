"""Writes the README's first example as programs, and checks what one has printed."""

import argparse
import math
import re
import sys
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"


def first_block(language: str) -> str:
    found = re.search(rf"^```{language}\n(.*?)^```", README.read_text(encoding="utf-8"), re.M | re.S)
    assert found, f"the README has no block of {language}"
    return found[1]


def write(folder: Path) -> None:
    (folder / "example.cc").write_text(first_block("cpp"), encoding="utf-8")
    (folder / "example.py").write_text(first_block("python"), encoding="utf-8")


def check(printed: str) -> None:
    found = [float(number) for number in re.findall(r"[\d.]+", printed)]
    wanted = 2 * [math.exp(k) / (1 + math.e + math.e**2) for k in range(3)]
    if len(found) != len(wanted) or any(abs(a - b) > 1e-6 for a, b in zip(found, wanted, strict=True)):
        sys.exit(f"the example printed {printed!r}, and not {wanted}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("folder", type=Path, help="for check, it has the output as printed.txt")
    options = parser.parse_args()
    if options.action == "write":
        write(options.folder)
    else:
        check((options.folder / "printed.txt").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
