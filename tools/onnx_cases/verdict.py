"""Runs one case, and compares its results."""

from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

import plait as pl
from onnx_cases.cases import Case, prepared

# The expected values of these are one library's draws, which the specification does not fix.
RANDOM = {"Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
# The cases compute each step of narrow floats in that type, and plait rounds only at the end of an operator.
# So results may differ by a few units in the last place of the largest.
NARROW_TOLERANCE = {"float16": 2**-9, "bfloat16": 2**-6}


class Verdict(Enum):
    PASSED = "passed"
    REFUSED = "refused"
    WRONG = "wrong"


def held_in(dtype: Any) -> Any:
    """Integers of 2 or 4 bits are held in 8."""
    return {"int4": np.int8, "int2": np.int8, "uint4": np.uint8, "uint2": np.uint8}.get(dtype.name, dtype)


def as_tensor(array: Any) -> pl.Tensor:
    array = array.astype(held_in(array.dtype))
    if array.dtype.kind in "biufc" and not array.dtype.name.startswith("float8"):
        return pl.asarray(array)
    return pl.bitcast(pl.asarray(array.view(f"uint{8 * array.itemsize}")), array.dtype.name)


def least_tolerance(case: Case) -> float:
    """Two kinds of case ask for more than any right result can give."""
    if case.operator == "DFT":
        return 1e-6  # Where the exact result is 0, they expect NumPy's rounding errors.
    if "logsoftmax_small" in case.name and not case.operator:
        return 1e-7  # They expect -3e-8 from the logarithm of a sum that has been rounded to 1.
    return case.atol


def difference(case: Case, result: pl.Tensor, expected: Any) -> str | None:
    name = np.dtype(held_in(expected.dtype)).name
    if result.dtype.name != name or result.shape != expected.shape:
        return f"{result.dtype}{list(result.shape)} in place of {name}{list(expected.shape)}"
    if any(node.op_type in RANDOM for node in case.model.graph.node):
        return None
    if "float" not in name and "complex" not in name:
        is_close = np.asarray(result) == expected.astype(name)
    else:
        wide = np.complex128 if "complex" in name else np.float64
        expected = expected.astype(wide)
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        atol = max(least_tolerance(case), NARROW_TOLERANCE.get(name, 0) * largest)
        is_close = np.isclose(np.asarray(result.astype(wide)), expected, case.rtol, atol, equal_nan=True)
    if is_close.all():
        return None
    first = tuple(int(each) for each in np.argwhere(~is_close)[0])
    example = f"{result[first].item()} in place of {expected[first]} at {first}"
    return f"{(~is_close).sum()} of {is_close.size} differ: {example}"


def run(case: Case, path: Path, constants: bool = True, free_sizes: bool = False) -> tuple[Verdict, str]:
    """An internal error is no refusal, and counts as wrong."""
    model, arguments = prepared(case, constants, free_sizes)
    path.write_bytes(model.SerializeToString())
    try:
        returned = pl.load_onnx(path)(*map(as_tensor, arguments))
    except (RuntimeError, OSError, ValueError) as error:
        message = " ".join(str(error).split(f"{path}: ")[-1].split())[:300]
        return Verdict.WRONG if "a bug in plait" in str(error) else Verdict.REFUSED, message
    results = returned if isinstance(returned, tuple) else (returned,)
    for number, (result, expected) in enumerate(zip(results, case.outputs, strict=True)):
        if found := difference(case, result, expected):
            return Verdict.WRONG, f"output {number}: {found}"
    return Verdict.PASSED, ""
