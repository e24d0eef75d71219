"""Runs the manual's blocks that need PyTorch, which tests/docs leaves out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/pytorch.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)


def test_every_block_is_found():
    assert 0 < len(BLOCKS) == PAGE.count("```") // 2


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_a_block_runs(block, tmp_path):
    (tmp_path / "block.py").write_text(block, encoding="utf-8")
    subprocess.run([sys.executable, "block.py"], cwd=tmp_path, check=True)
