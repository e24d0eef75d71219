"""The public names for PyTorch. Importing them does not import PyTorch."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from plait._core import Function

if TYPE_CHECKING:
    from plait._torch.report import TorchReport

__all__ = ["from_torch", "torch_report"]


def from_torch(program: Any) -> Function:
    """The Function that computes what torch.export.export gave.

    Weights and buffers are copied into it, and dynamic dimensions become named sizes. If plait lacks any of
    the ops, a NotImplementedError lists them all.
    """
    if find_spec("torch") is None:
        raise ModuleNotFoundError("from_torch() needs PyTorch, which is not installed", name="torch")
    from plait._torch.exported import function_of

    return function_of(program)


def torch_report(*, clear: bool = False) -> "TorchReport":
    """What torch.compile(..., backend="plait") has compiled so far, and which ops run in PyTorch, and why.

    Its `fallbacks` lists those ops, and its `explain()` describes the kernels. With clear, whatever is
    compiled from now on goes into a new report.
    """
    from plait._torch import report

    current = report.current
    if clear:
        report.current = report.TorchReport()
    return current
