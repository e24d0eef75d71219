"""The command behind tools/check-onnx."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from onnx_cases.cases import numeric_cases
from onnx_cases.table import manual_page
from onnx_cases.verdict import Verdict, run

LEAST_SHARE = 0.8


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check-onnx")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--free-sizes", action="store_true")
    parser.add_argument("--no-constants", action="store_true")
    parser.add_argument("--refusals", action="store_true")
    parser.add_argument("--table", type=Path)
    options = parser.parse_args()
    is_standard = not (options.words or options.free_sizes or options.no_constants)
    if options.table and not is_standard:
        parser.error("the table is of all the cases, as they are by default")

    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        for case in numeric_cases():
            if options.words and not any(word in case.name for word in options.words):
                continue
            verdict, reason = run(
                case, Path(folder, "case.onnx"), not options.no_constants, options.free_sizes
            )
            verdicts.append((case.operator, verdict))
            if verdict is Verdict.WRONG or (verdict is Verdict.REFUSED and options.refusals):
                print(f"{verdict.value}: {case.name}: {reason}", flush=True)
    if not verdicts:
        parser.error("no case has such a name")
    counts = Counter(verdict for _, verdict in verdicts)
    share = counts[Verdict.PASSED] / len(verdicts)
    print(", ".join(f"{counts[each]} {each.value}" for each in Verdict), f"({share:.1%} pass)")
    if options.table:
        options.table.write_text(manual_page(verdicts))
    return 1 if counts[Verdict.WRONG] or (is_standard and share < LEAST_SHARE) else 0


if __name__ == "__main__":
    sys.exit(main())
