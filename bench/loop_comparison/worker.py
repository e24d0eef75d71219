"""A contender's side, for one program. It writes result.npy, and prints the seconds of its first call. Then
it answers each line `time SECONDS` with the least seconds of a call, out of as many as fit the time.

usage: python -m loop_comparison.worker plait|function|c++|jax PROGRAM
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from comparison.peer import Call, least_seconds
from loop_comparison.programs import PROGRAMS


def in_plait(name: str, inputs: list[np.ndarray], *, is_traced: bool) -> Call:
    import plait as pl

    tensors = [pl.asarray(each).eval() for each in inputs]
    run = partial(PROGRAMS[name].run, pl, pl, pl.vmap)
    traced = cache(lambda: pl.trace(run, tensors))
    pl.cos(pl.randn(10_000)).max().eval()  # so that the first call is not charged for starting LLVM
    return lambda: (traced() if is_traced else run)(*tensors).eval()


def in_jax(name: str, inputs: list[np.ndarray]) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    arrays = [jax.numpy.asarray(each) for each in inputs]
    run = jax.jit(partial(PROGRAMS[name].run, jax.numpy, jax.lax, jax.vmap))
    return lambda: run(*arrays).block_until_ready()


def in_cpp(name: str, inputs: list[np.ndarray]) -> Call:
    """It is given the memory for its result, which the others allocate."""
    function = getattr(ctypes.CDLL("./loops.so"), name)
    arrays = [*inputs, np.zeros(*PROGRAMS[name].result)]
    addresses = [ctypes.c_void_p(each.ctypes.data) for each in arrays]

    def call() -> np.ndarray:
        function(*addresses)
        return arrays[-1]

    return call


CONTENDERS: dict[str, Callable[[str, list[np.ndarray]], Call]] = {
    "c++": in_cpp,
    "plait": partial(in_plait, is_traced=False),
    "function": partial(in_plait, is_traced=True),
    "jax": in_jax,
}


def main(contender: str, name: str) -> None:
    # Whatever the libraries print must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    call = CONTENDERS[contender](name, [np.ascontiguousarray(each) for each in PROGRAMS[name].inputs()])
    start = time.perf_counter()
    result = call()
    first_seconds = time.perf_counter() - start
    np.save("result.npy", np.asarray(result))
    print(first_seconds, file=replies)
    for line in sys.stdin:
        print(least_seconds(call, float(line.removeprefix("time"))), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
