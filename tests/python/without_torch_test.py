"""plait needs no PyTorch. tests/peers has the tests that do."""

import subprocess
import sys

SCRIPT = """
import sys

import plait as pl

assert pl.torch_report().graphs == 0
assert not {"torch", "sympy", "plait._torch.table"} & sys.modules.keys()
sys.modules["torch"] = None  # as if it were not installed
try:
    pl.from_torch(None)
except ModuleNotFoundError as error:
    print(error)
"""


def test_plait_imports_without_pytorch_and_from_torch_says_what_is_missing():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert run.stdout == "from_torch() needs PyTorch, which is not installed\n"
