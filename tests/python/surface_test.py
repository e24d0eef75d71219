"""Holds the Python module against the C++ headers, so that neither gains a feature alone.

A new name needs its namesake in the other language, or an entry here.
"""

import inspect
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import plait as pl

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tools"))
from reference import headers  # noqa: E402

# C++'s name, and Python's for the same thing.
RENAMED = {
    "tensor": "asarray",
    "from_vector": "asarray",
    "from_bytes": "asarray",
    "from_storage": "asarray",
    "borrow": "asarray",
    "to_dlpack": "Tensor.__dlpack__",
    "to_legacy_dlpack": "Tensor.__dlpack__",
    "as_extent": "Tensor.__getitem__",
    "broadcast_tensors": "broadcast_arrays",
    "contiguous": "copy",
    "equal": "array_equal",
    "expand": "broadcast_to",
    "flatten": "Tensor.flatten",
    "permute": "permute_dims",
    "slice": "Tensor.__getitem__",
    "stddev": "std",
    "t": "matrix_transpose",
    "transpose": "swapaxes",
    "unique": "unique_all",
    "unsqueeze": "expand_dims",
    "version": "__version__",
    "view": "reshape",
    **{
        f"{pool}{rank}d_with_indices": f"{pool}{rank}d"
        for pool in ["max_pool", "adaptive_max_pool"]
        for rank in "123"
    },
    "Tensor.broadcast_to": "broadcast_to",
    "Tensor.contiguous": "Tensor.copy",
    "Tensor.data": "Tensor.__array__",
    "Tensor.expand": "broadcast_to",
    "Tensor.extent": "Tensor.shape",
    "Tensor.flip": "flip",
    "Tensor.numel": "Tensor.size",
    "Tensor.permute": "Tensor.transpose",
    "Tensor.set": "Tensor.__setitem__",
    "Tensor.size": "Tensor.shape",
    "Tensor.slice": "Tensor.__getitem__",
    "Tensor.stddev": "Tensor.std",
    "Tensor.storage": "Tensor.__dlpack__",
    "Tensor.t": "Tensor.mT",
    "Tensor.to": "Tensor.to_device",
    "Tensor.to_bytes": "Tensor.tobytes",
    "Tensor.to_vector": "Tensor.tolist",
    "Tensor.transpose": "Tensor.swapaxes",
    "Tensor.unsqueeze": "expand_dims",
    "Tensor.view": "reshape",
}

ONLY_IN_CPP = {
    "A Python tensor always holds a value": ["Tensor.defined"],
    "A capsule calls its own deleter": ["discard_dlpack"],
    "They go with raw pointers. In Python, np.asarray(x) has the layout": [
        f"Tensor.{name}"
        for name in ["strides", "storage_offset", "byte_offset", "is_contiguous", "shares_storage_with"]
    ],
    "Python reaches other libraries' arrays by DLPack and buffers": [
        "copy_to",
        *(f"{way}_{library}" for way in ["from", "to"] for library in ["eigen", "opencv", "mdspan"]),
    ],
}

ONLY_IN_PYTHON = {
    "The standard's questions about dtypes, which C++ asks of std::numeric_limits and promote_types": [
        "can_cast", "finfo", "iinfo", "isdtype", "result_type",
    ],
    "The standard's or NumPy's other spellings of what C++ has": [
        "empty", "empty_like", "cumulative_sum", "cumulative_prod", "unique_counts", "unique_inverse",
        "unique_values", "equal", "transpose", "Tensor.T",
    ],
    "They are free functions in C++": [
        "Tensor.count_nonzero", "Tensor.logsumexp", "Tensor.diagonal", "Tensor.real", "Tensor.imag",
        "Tensor.conj",
    ],
    "It is for notebooks": ["show"],
    "PyTorch's graphs exist only in Python": ["from_torch", "torch_report"],
}  # fmt: skip

# Their parameters are laid out otherwise, or one function serves several of C++'s.
OTHER_PARAMETERS = {
    "grad",
    "value_and_grad",
    "vjp",
    "jacobian",
    "hessian",
    "eval",
    "explain",
    "meshgrid",
    "broadcast_shapes",
    "tensordot",
}
# Fields of options that one function has no use for.
UNUSED_OPTIONS = {
    **{f"max_pool{rank}d": {"count_include_pad", "divisor_override"} for rank in "123"},
    "from_dlpack": {"stream"},  # the protocol passes it
}
CLASSES = ["Tensor", "Function", "Profiler", "Spec", "KernelProfile"]


def split_parameters(text):
    while (simpler := re.sub(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}", "", text)) != text:
        text = simpler
    return [each.strip() for each in text.split(",") if each.strip()]


class Headers:
    """The public functions and fields, with the parameters of each overload, and the enums."""

    def __init__(self):
        self.overloads, self.fields, self.enums = defaultdict(list), defaultdict(list), {}
        for header in (ROOT / "frontend/include/plait").glob("*.h"):
            self.read("\n".join(headers.public_lines(headers.code_of(header))), "")

    def read(self, text, owner):
        for statement in headers.statements(text):
            head = re.sub(r"^template <.*?> (requires ?\(.*?\) )?", "", statement.head)
            if found := re.match(r"enum class (\w+)", head):
                self.enums[found[1]] = split_parameters(re.sub(r"//.*", "", statement.body))
            elif found := re.match(r"(?:class|struct|namespace) (?:plait::)?(\w+)", head):
                self.read(statement.body or "", found[1])
            elif re.search(r"\boperator\b|= delete|^(using|concept|public)\b", head):
                continue
            elif found := re.match(r"[^=]*?(\w+)\((.*)\)[^()]*$", head):
                if found[1] != owner or owner == "fft":  # else it is a constructor
                    self.overloads[f"{owner}.{found[1]}".lstrip(".")].append(split_parameters(found[2]))
            elif owner:
                self.fields[owner].append(head.partition(" = ")[0].split()[-1])

    def names(self):
        members = [f"{owner}.{field}" for owner, fields in self.fields.items() for field in fields]
        return {
            name for name in [*self.overloads, *members] if name.rpartition(".")[0] in ["", "fft", *CLASSES]
        }


CPP = Headers()


def python_surface():
    found = {
        name: value for name, value in vars(pl).items() if callable(value) and not inspect.isclass(value)
    }
    for owner in CLASSES:
        found |= {f"{owner}.{name}": getattr(getattr(pl, owner), name) for name in vars(getattr(pl, owner))}
    found |= {f"fft.{name}": getattr(pl.fft, name) for name in pl.fft.__all__}
    return found | {"__version__": pl.__version__}


PYTHON = python_surface()
PUBLIC = {name for name in PYTHON if not name.rpartition(".")[2].startswith("_")}


def listed(reasons):
    return {name for names in reasons.values() for name in names}


def test_python_has_all_that_cpp_has():
    assert {"softmax", "Tensor.reshape", "Spec.shape", "to_eigen"} <= CPP.names()
    assert {name for name in CPP.names() if RENAMED.get(name, name) not in PYTHON} == listed(ONLY_IN_CPP)
    assert RENAMED.keys() <= CPP.names()


def test_cpp_has_all_that_python_has():
    assert PUBLIC - {RENAMED.get(name, name) for name in CPP.names()} == listed(ONLY_IN_PYTHON)


def test_both_have_all_of_linalg():
    own = {name.removeprefix("linalg."): each for name, each in CPP.overloads.items() if "linalg." in name}
    shared = {"cross", "diagonal", "matmul", "tensordot", "vecdot"}
    assert {*own, *shared, "LinAlgError"} == set(pl.linalg.__all__)
    for name, (parameters,) in own.items():
        assert len(inspect.signature(getattr(pl.linalg, name)).parameters) == len(parameters), name
    assert all(inspect.getdoc(getattr(pl.linalg, name)) for name in pl.linalg.__all__)


@pytest.mark.parametrize("name", sorted(CPP.overloads.keys() & PUBLIC - RENAMED.keys() - OTHER_PARAMETERS))
def test_python_takes_every_parameter_and_option(name):
    if isinstance(PYTHON[name], property):
        return
    own = inspect.signature(PYTHON[name]).parameters
    if any(each.kind is each.VAR_POSITIONAL for each in own.values()):
        return
    for parameters in CPP.overloads[name]:
        kinds = re.findall(r"const (\w+Options)&", " ".join(parameters))
        options = {field for kind in kinds for field in CPP.fields[kind]} - UNUSED_OPTIONS.get(name, set())
        assert options <= own.keys()
        # C++'s copy_to takes a pointer, a dtype and strides, where Python's takes one array.
        plain = 1 if name == "Tensor.copy_to" else len(parameters) - len(kinds)
        assert plain + len(options) <= len(own.keys() - {"self"})


X = pl.zeros((2, 2))
CHOICES = {
    "Stage": lambda choice: pl.dump(X, stage=choice),
    "PadMode": lambda choice: pl.pad(X, 1, choice),
    "Interpolation": lambda choice: pl.interpolate(X, 3, mode=choice),
    "GridPadding": lambda choice: pl.grid_sample(X, X, padding_mode=choice),
    "LossReduction": lambda choice: pl.cross_entropy(X, pl.arange(2), reduction=choice),
    "QuantileMethod": lambda choice: pl.quantile(X, 0.5, method=choice),
    "Side": lambda choice: pl.searchsorted(X, X, side=choice),
    "Norm": lambda choice: pl.fft.fft(X, norm=choice),
    "FramePadding": lambda choice: pl.fft.stft(X, 2, pad_mode=choice),
    "ConvolutionMode": lambda choice: pl.fft.fftconvolve(X, X, choice),
    "AutoPad": lambda choice: pl.conv1d(X, X[None], padding=choice),
    "Indexing": lambda choice: pl.meshgrid(indexing=choice),
}


@pytest.mark.parametrize("name", CPP.enums)
def test_python_has_every_choice(name):
    if name == "DType":
        assert len(pl.DType) == len(CPP.enums[name])
    elif name not in CHOICES:
        assert len(CPP.enums[name]) == 2, "only an enum of two can be a bool in Python"
    else:
        with pytest.raises(ValueError) as refusal:
            CHOICES[name]("?")
        assert set(CPP.enums[name]) <= set(re.findall(r"'(\w+)'", str(refusal.value)))


def test_python_has_every_counter():
    assert sorted(pl.counters()) == sorted(CPP.fields["Counters"])


def test_everything_has_a_docstring():
    def prose(value):  # nanobind puts the signatures first
        lines = (inspect.getdoc(value) or "").splitlines()
        return [line for line in lines if line and not re.match(r"\w*\(.*\) -> ", line)]

    classes = {name: value for name, value in vars(pl).items() if inspect.isclass(value)}
    everything = {name: PYTHON[name] for name in PUBLIC} | classes
    assert [name for name, value in everything.items() if not prose(value)] == []
