"""Starts the contenders, each in its own environment."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

from comparison.contender import Contender
from comparison.machine import THREADS, last_level_cache_bytes

# By default glibc returns each large result to the system, and page faults then dominate a peer's time.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}

# The variables that say where NVIDIA's libraries are.
LIBRARIES = ("PLAIT_NVRTC", "PLAIT_CUBLASLT", "PLAIT_LAPACK")

# The contenders that are plait, and what sets each apart.
PLAITS = {"plait": {}, "fast_math": {"PLAIT_FAST_MATH": "1"}, "one_thread": {"PLAIT_THREADS": "1"}}


def cache_folder(name: str, folder: Path) -> Path:
    return folder / f"{name}_cache"


def environment_for(name: str, device: str, folder: Path) -> dict[str, str]:
    # Switches that are set in the shell, such as PLAIT_CHECK, must not distort the figures.
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith("PLAIT_") or key in LIBRARIES
    }
    if name in PLAITS:
        settings = {"PLAIT_THREADS": str(THREADS), "PLAIT_CACHE_DIR": str(cache_folder(name, folder))}
        return environment | settings | PLAITS[name]
    environment |= TUNED_ALLOCATOR
    return environment | {
        "OMP_NUM_THREADS": str(THREADS),
        "TORCHINDUCTOR_CACHE_DIR": str(cache_folder("inductor", folder)),
        "JAX_PLATFORMS": device,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
    }


class Lineup:
    """Each contender starts when it is first asked for. The peers run the module that is named."""

    def __init__(self, plait: Path, device: str, folder: Path, peer_module: str = "comparison.peer") -> None:
        self.device = device
        self.folder = folder
        self._plait = plait.resolve()
        self._peer_module = peer_module
        self._running: dict[str, Contender] = {}
        self._descriptions: dict[str, str] = {}

    def __getitem__(self, name: str) -> Contender:
        self.start([name])
        return self._running[name]

    def start(self, names: list[str]) -> None:
        """Starts those that are not running side by side, since a peer takes long to import its framework."""
        fresh = [name for name in names if name not in self._running]
        for name in fresh:
            self._running[name] = self._start(name)
        for name in fresh:
            self._descriptions[name] = self._running[name].reply()

    def program(self, name: str) -> Path:
        """Another of those that are built with plait's contender."""
        return self._plait.with_name(name)

    def describe(self, name: str) -> str:
        return self._descriptions[self[name].name]

    def forget_plans(self) -> None:
        """A structure's second size would get size parameters, while the peers compile for each size."""
        for name in PLAITS.keys() & self._running.keys():
            self._running.pop(name).close()
            shutil.rmtree(cache_folder(name, self.folder), ignore_errors=True)

    def cached_first_call(self, workload: str) -> tuple[float, int]:
        """Its seconds in a new process that has plait's disk cache, and the kernels compiled all the same."""
        with closing(self._start("plait")) as fresh:
            fresh.reply()
            return float(fresh.ask(f"load {workload}")), int(fresh.ask("compiled"))

    def close(self) -> None:
        for contender in self._running.values():
            contender.close()

    def _start(self, name: str) -> Contender:
        if name in PLAITS:
            command = [str(self._plait), self.device]
        elif name == "limits":
            buffer_bytes = max(8 * (last_level_cache_bytes() or 0), 256 << 20)
            command = [str(self.program("plait_limits_contender")), str(buffer_bytes), str(THREADS)]
        else:
            command = [sys.executable, "-m", self._peer_module, name, self.device]
        return Contender(name, command, self.folder, environment_for(name, self.device, self.folder))
