"""A contender is a process that runs workloads, in a folder that it shares with the others.

Its last argument is the device, cpu or cuda. It starts by printing its name and version. Then it answers each
line of input with one line:

    load NAME      makes the inputs, and replies with the seconds of the workload's first call
    time SECONDS   replies with the median seconds of a warm call, out of as many as fit the time
    least SECONDS  replies with the least seconds of a call, out of as many as fit the time, or of one
    save STEM      writes the results to STEM0.npy, STEM1.npy, ... and replies with their number

An input is the elements of input0.npy, input1.npy, ..., repeated to fill its shape in shapes.json. On a GPU a
result is saved as a sample: every k-th element, where k is (size >> 20) | 1.

plait's also knows these:

    list           replies with the workloads' names, groups and inputs, as JSON
    footprint      replies with a call's kernels, the bytes that it allocates beyond its results, the bytes of
                   inputs that it must read, and the bytes of its results
    compiled       replies with the number of kernels that the process has compiled
    queue          replies with the seconds of one call among many queued

PyTorch's also knows this:

    copy           replies with the bytes that a large copy on the GPU reads and writes in a second

The machine's limits take turns too. That program's arguments are the bytes of a buffer and a number of
threads, and it knows only these:

    memory         replies with the bytes that a loop reads in a second, and that a copy reads and writes
    fma            replies with the f32 operations that a loop of fused multiply-adds does in a second
"""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from comparison.machine import resident_bytes


class ContenderError(Exception):
    pass


class Contender:
    """The process is suspended between commands, so that its threads cannot spin while another is timed."""

    def __init__(self, name: str, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.name = name
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=os.setpgrp,  # so that signals reach its compilers too
        )

    def ask(self, command: str) -> str:
        assert self._process.stdin
        self._signal(signal.SIGCONT)
        with suppress(BrokenPipeError):
            print(command, file=self._process.stdin, flush=True)
        return self.reply()

    def reply(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise ContenderError(f"{self.name} ended with status {self._process.wait()}")
        self._signal(signal.SIGSTOP)
        return line.strip()

    def resident_bytes(self, *, peak: bool = False) -> int:
        return resident_bytes(self._process.pid, peak=peak)

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
