"""Checks and times cases, in both libraries. Each line of input is an op's name and a variant, as JSON. The
reply is plait's seconds, NumPy's, and what is wrong with plait's result, which is empty if it is right.

usage: python -m op_sweep.worker
"""

import json
import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import plait as pl
from comparison.peer import Call, seconds_of
from comparison.workers import open_replies
from op_sweep.catalog import OPS
from op_sweep.op import Op
from op_sweep.operands import Operands, Variant
from science_comparison.workload import as_tuple

# Relative to an element's magnitude plus the result's root mean square. Other dtypes must be equal.
TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float64": 1e-9, "complex128": 1e-9}

TURN_SECONDS = 0.004
MOST_CALLS_IN_A_TURN = 5
MOST_TURNS = 4
CLEAR_LEAD = 1.5  # a case in which plait is this many times as fast needs no further turn


def plait_call(op: Op, variant: Variant) -> tuple[Call, tuple[Any, ...]]:
    """A call that gives fresh, stored results, and those of a first one."""
    operands = Operands(pl, variant)
    is_view = False

    def call() -> tuple[Any, ...]:
        results = as_tuple(op.function(pl, operands))
        if is_view:
            results = tuple(each.copy() for each in results)
        pl.eval([each for each in results if isinstance(each, pl.Tensor)])
        return results

    call()
    launched = pl.counters()["kernels_launched"]
    results = call()
    if pl.counters()["kernels_launched"] == launched:
        is_view = True
        results = call()
    return call, results


def numpy_call(op: Op, operands: Operands) -> tuple[Call, tuple[Any, ...]]:
    """The same for NumPy. A view's copy is row-major, and other results have the order that NumPy likes."""
    function = op.in_numpy or op.function
    results = as_tuple(function(np, operands))
    inputs = [each for each in vars(operands).values() if isinstance(each, np.ndarray)]
    if any(np.may_share_memory(result, each) for result in results for each in inputs):
        return lambda: [each.copy() for each in as_tuple(function(np, operands))], results
    return lambda: function(np, operands), results


def difference(actual: np.ndarray, expected: np.ndarray) -> str:
    if actual.shape != expected.shape or actual.dtype.kind != expected.dtype.kind:
        return f"gives {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    is_right = actual == expected
    if actual.dtype.name in TOLERANCES and not is_right.all():
        magnitude = np.abs(expected)
        typical = np.sqrt(np.mean(np.square(magnitude), where=np.isfinite(magnitude), dtype=np.float64))
        allowed = TOLERANCES[actual.dtype.name] * (magnitude + float(typical))
        is_right |= (np.abs(actual - expected) < allowed) | (np.isnan(actual) & np.isnan(expected))
    wrong = is_right.size - np.count_nonzero(is_right)
    return f"{wrong} of {is_right.size} elements differ" if wrong else ""


def first_difference(actual: Sequence[Any], expected: Sequence[Any]) -> str:
    if len(actual) != len(expected):
        return f"gives {len(actual)} results, not {len(expected)}"
    return next(filter(None, map(difference, map(np.asarray, actual), map(np.asarray, expected))), "")


def least_in_a_turn(call: Call) -> float:
    times = [seconds_of(call)]
    while len(times) < MOST_CALLS_IN_A_TURN and sum(times) < TURN_SECONDS:
        times.append(seconds_of(call))
    return min(times)


def measure(op: Op, variant: Variant) -> tuple[float, float, str]:
    in_plait, actual = plait_call(op, variant)
    in_numpy, expected = numpy_call(op, Operands(np, variant))
    fault = first_difference(actual, expected)
    if fault:  # NumPy's long sums in single precision may be the ones that err
        fault = first_difference(actual, numpy_call(op, Operands(np, variant, is_wide=True))[1])
    del actual, expected

    own = peer = math.inf
    for _ in range(MOST_TURNS):
        own, peer = min(own, least_in_a_turn(in_plait)), min(peer, least_in_a_turn(in_numpy))
        if peer > CLEAR_LEAD * own:
            break
    return own, peer, fault


def main() -> None:
    replies = open_replies()
    warnings.simplefilter("ignore", RuntimeWarning)  # of overflows and NaNs, which both sides must agree on
    ops = {op.name: op for op in OPS}
    for line in sys.stdin:
        name, dtype, shape, layout, axis = json.loads(line)
        try:
            reply = measure(ops[name], Variant(dtype, tuple(shape), layout, axis))
        except (TypeError, ValueError, IndexError, RuntimeError) as error:
            reply = (math.nan, math.nan, f"raises {error!r}")
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()
