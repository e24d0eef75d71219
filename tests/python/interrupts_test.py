"""Ctrl-C. A child process sends the signal, since a thread could not while an op holds the GIL."""

import contextlib
import os
import signal
import subprocess

import pytest

import plait as pl

SIZE, STEPS = 1024, 250  # some seconds on any machine with two threads
TURN = pl.roll(pl.eye(SIZE), 1, axis=1).eval()  # it moves each column one place, so results are exact


def numbered():
    return pl.arange(SIZE * SIZE, dtype=pl.float32).reshape(SIZE, SIZE).eval()


def turned(x, steps=STEPS):
    for _ in range(steps):
        x = x @ TURN
    return x


@contextlib.contextmanager
def interrupt_soon():
    with subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"]):
        yield


@pytest.fixture(autouse=True)
def default_handler():  # a shell's background job starts with SIGINT ignored
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_an_evaluation_stops_and_loses_nothing():
    x = numbered()
    x[0] += 1  # in place
    y, wanted = turned(x), pl.roll(numbered() + (pl.arange(SIZE) == 0)[:, None], STEPS, axis=1)
    del x
    with pytest.raises(KeyboardInterrupt), interrupt_soon():
        y.eval()
    assert not y.is_evaluated
    assert pl.array_equal(y, wanted)


def test_a_loop_that_reads_nothing_stops_within_its_first_cut():
    x, launched = numbered(), pl.counters()["kernels_launched"]
    with pytest.raises(KeyboardInterrupt), interrupt_soon():
        turned(x, 100_000)
    assert pl.counters()["kernels_launched"] - launched < 500  # a cut comes after some 512 steps


def test_a_call_of_a_function_stops():
    function, x = pl.trace(turned, [numbered()]), numbered()
    launched = pl.counters()["kernels_launched"]
    with pytest.raises(KeyboardInterrupt), interrupt_soon():
        function(x)
    assert pl.counters()["kernels_launched"] - launched < STEPS


def test_a_handler_of_the_programs_own_runs_after_the_evaluation():
    y, seen = turned(numbered()), []
    signal.signal(signal.SIGINT, lambda *_: seen.append(y.is_evaluated))
    with interrupt_soon():
        y.eval()
    assert seen == [True]
