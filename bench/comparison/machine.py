"""What the system says of the CPUs that this process may run on, and of a process's memory."""

import os
import platform
import re
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))

# By architecture, and by the flag in /proc/cpuinfo.
DOT_INSTRUCTIONS = {
    "x86_64": {
        "avx2": "AVX2",
        "avx_vnni": "AVX-VNNI",
        "avx512_vnni": "AVX512-VNNI",
        "avx512_bf16": "AVX512-BF16",
        "amx_tile": "AMX",
    },
    "aarch64": {"asimddp": "DotProd", "i8mm": "I8MM", "bf16": "BF16"},
}


def processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def dot_instructions() -> str:
    """Says which of its architecture's dot instructions the CPU has, and which it lacks."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    known = DOT_INSTRUCTIONS.get(platform.machine(), {})
    has, lacks = (
        [name for flag, name in known.items() if (flag in flags) == wanted] for wanted in (True, False)
    )
    return f"has {', '.join(has) or 'no dot instructions'}" + (f"; lacks {', '.join(lacks)}" if lacks else "")


def last_level_cache_bytes() -> int | None:
    """Caches that several of the CPUs share count once."""
    sizes: dict[int, dict[str, int]] = {}  # by level, and by the CPUs that share the cache
    for cpu in os.sched_getaffinity(0):
        for file in Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*/size"):
            level = int(file.with_name("level").read_text())
            sharers = file.with_name("shared_cpu_list").read_text()
            sizes.setdefault(level, {})[sharers] = 1024 * int(file.read_text().strip().removesuffix("K"))
    return sum(sizes[max(sizes)].values()) if sizes else None


def resident_bytes(process: int | str, *, peak: bool = False) -> int:
    """The process is given by its id, or as "self"."""
    words = Path(f"/proc/{process}/status").read_text().split()
    return 1024 * int(words[words.index("VmHWM:" if peak else "VmRSS:") + 1])
