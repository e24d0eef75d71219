"""A share of ONNX's own node cases. tools/check-onnx runs them all."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest

import plait as pl

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tools"))
from onnx_cases.cases import numeric_cases  # noqa: E402
from onnx_cases.verdict import Verdict, run  # noqa: E402

PAGE = (ROOT / "docs/onnx-operators.md").read_text()


@pytest.fixture(scope="module")
def cases():
    return list(numeric_cases())


def verdicts(cases, folder, **options):
    found = [(case, *run(case, folder / "case.onnx", **options)) for case in cases]
    assert [(case.name, why) for case, verdict, why in found if verdict is Verdict.WRONG] == []
    return found


def test_the_manual_counts_the_cases_that_pass(cases, tmp_path):
    found = verdicts([case for case in cases if case.operator], tmp_path)
    passes = Counter(case.operator for case, verdict, _ in found if verdict is Verdict.PASSED)
    listed = {name: int(count) for name, count in re.findall(r"`(\w+)` \| (\d+) of", PAGE)}
    assert passes == Counter(listed)
    assert passes.total() > 0.8 * len(found)


def test_the_manual_lists_every_operator():
    served, _ = PAGE.split("## Not supported")
    assert sorted(re.findall(r"`([A-Z]\w*)`", served)) == sorted(
        name.removeprefix("com.microsoft.") for name in pl.onnx_operators()
    )


@pytest.mark.parametrize("options", [{}, {"free_sizes": True}, {"constants": False}])
def test_a_sample_with_free_sizes_and_with_measured_ones(cases, tmp_path, options):
    found = verdicts(cases[::9], tmp_path, **options)
    assert sum(verdict is Verdict.PASSED for _, verdict, _ in found) > 0.75 * len(found)
