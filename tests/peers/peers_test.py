"""plait in one process with PyTorch, JAX and Numba. tools/check-peers runs this."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from memory import growth_over_exchanges

import plait as pl

# Each imports a library, and makes it run something, which all but PyTorch compile.
USES = {
    "plait": "import plait as pl; assert float((pl.arange(4.0) * STEP).sum()) == 6 * STEP",
    "torch": "import torch, torch._inductor; assert float((torch.ones(6) * STEP).sum()) == 6 * STEP",
    "jax": "import jax; assert float(jax.jit(lambda x: x * STEP)(6.0)) == 6 * STEP",
    "numba": "import numba; assert numba.njit(lambda x: x * STEP)(6) == 6 * STEP",
}


@pytest.mark.parametrize("order", list(itertools.permutations(USES)), ids="-".join)
def test_every_order_of_import(order):
    lines = [USES[name].replace("STEP", step) for step in ("2", "3") for name in order]
    lines.append(
        "assert float(pl.tanh(pl.asarray([0.0] * 9)).max()) == 0"
    )  # a new kernel, after all the others
    subprocess.run(
        [sys.executable, "-c", "\n".join(lines)], check=True, env=os.environ | {"JAX_PLATFORMS": "cpu"}
    )


@pytest.mark.parametrize("dtype", pl.DType, ids=str)
def test_a_round_trip_with_pytorch_shares_memory_on_request(dtype):
    whole = torch.arange(24).reshape(4, 6).to(getattr(torch, dtype.name))
    for view in (whole, whole.T, whole[1:, ::2], whole[0].expand(3, 6)):
        x = pl.from_dlpack(view, copy=False)
        back = torch.from_dlpack(x, copy=False)
        assert (x.dtype, x.tolist()) == (dtype, view.tolist())
        assert (back.data_ptr(), back.stride(), back.dtype) == (view.data_ptr(), view.stride(), view.dtype)


@pytest.mark.parametrize("take", [torch.from_dlpack, torch.asarray, torch.as_tensor])
def test_pytorch_may_write_what_it_takes(take):
    x = pl.flip(pl.arange(3).eval())
    doubled = x * 2
    assert take(x).add_(1).tolist() == [3, 2, 1]
    assert (x.tolist(), doubled.tolist()) == ([2, 1, 0], [4, 2, 0])


@pytest.mark.parametrize("dtype", [pl.bool, pl.uint8, pl.int32, pl.bfloat16, pl.float32], ids=str)
def test_a_round_trip_with_jax(dtype):
    given = jax.device_put(jnp.arange(24).reshape(4, 6).astype(dtype.name), jax.devices("cpu")[0])
    x = pl.from_dlpack(given, copy=False)
    assert (x.dtype, x.tolist()) == (dtype, given.tolist())
    assert jnp.from_dlpack(x[::-1, ::2]).tolist() == given[::-1, ::2].tolist()


@pytest.mark.parametrize(
    "x", [pl.sqrt(pl.arange(100.0)), pl.asarray([1.0] * 1000), pl.asarray(np.ones(9, "f"))]
)
def test_numpy_and_pytorch_can_share_a_tensor(x):
    address = np.asarray(x).ctypes.data
    assert torch.from_dlpack(x, copy=False).data_ptr() == address


@pytest.mark.parametrize("peer", [torch, jnp], ids=["torch", "jax"])
def test_exchanges_leak_nothing(peer):
    source = peer.from_dlpack(np.ones(16, np.float32), copy=True)

    def exchange():
        peer.from_dlpack(pl.from_dlpack(source))
        pl.from_dlpack(peer.from_dlpack(pl.asarray(source)))

    assert growth_over_exchanges(exchange) < 200_000


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_tensor_is_shared_in_the_order_of_its_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        given = torch.ones(4096, 4096, device="cuda")
        given = given @ given
        x = pl.from_dlpack(given, copy=False)
        assert torch.from_dlpack(x, copy=False).data_ptr() == given.data_ptr()
        assert torch.from_dlpack(x + 1).min().item() == 4097


def test_the_example_calls_an_export_on_pytorch_tensors():
    example = Path(__file__).parents[2] / "examples/pytorch_export.py"
    assert "agree" in subprocess.check_output([sys.executable, example], text=True)
