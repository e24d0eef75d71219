"""The manual's page of operators."""

from collections import Counter
from collections.abc import Sequence

import onnx

import plait as pl
from onnx_cases.verdict import Verdict

MICROSOFT = "com.microsoft."
COLUMNS = 3


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def manual_page(verdicts: Sequence[tuple[str, Verdict]]) -> str:
    totals = Counter(operator for operator, _ in verdicts)
    passes = Counter(operator for operator, verdict in verdicts if verdict is Verdict.PASSED)
    counts = Counter(verdict for _, verdict in verdicts)
    served = pl.onnx_operators()
    cells = [
        f"`{name}` | {f'{passes[name]} of {totals[name]}' if totals[name] else ''}"
        for name in served
        if not name.startswith(MICROSOFT)
    ]
    height = -(-len(cells) // COLUMNS)
    cells += [" | "] * (height * COLUMNS - len(cells))
    missing = sorted({each.name for each in onnx.defs.get_all_schemas() if each.domain == ""} - set(served))
    lines = [
        "# ONNX operators",
        "",
        "`tools/check-onnx --table docs/onnx-operators.md` writes this page."
        " [Importing ONNX](onnx.md) has the limits.",
        "",
        f"onnx {onnx.__version__} has {len(verdicts):,} node cases whose inputs and outputs are numeric"
        " tensors. With their shape-like inputs made constants,",
        f"{counts[Verdict.PASSED]:,} pass ({counts[Verdict.PASSED] / len(verdicts):.1%}),"
        f" {counts[Verdict.REFUSED]:,} are refused with a message, and {counts[Verdict.WRONG]} are wrong."
        " The table counts those that have one node.",
        "",
        "| Operator | Cases that pass " * COLUMNS + "|",
        "|---|---" * COLUMNS + "|",
        *(f"| {' | '.join(cells[row::height])} |" for row in range(height)),
        "",
        "## ONNX Runtime's",
        "",
        "These are in the domain `com.microsoft`. They have no node cases,"
        " and are tested against ONNX Runtime.",
        "",
        listed([name.removeprefix(MICROSOFT) for name in served if name.startswith(MICROSOFT)]) + ".",
        "",
        "## Not supported",
        "",
        listed(missing) + ", and the operators of every other domain, such as `ai.onnx.ml`.",
    ]
    return "\n".join(lines) + "\n"
