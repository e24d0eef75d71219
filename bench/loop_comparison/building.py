"""Compiles a C++ peer for the host."""

import subprocess
from pathlib import Path

COMPILER = ("c++", "-O3", "-march=native", "-fopenmp", "-DNDEBUG")


def build_with_eigen(source: Path, folder: Path) -> str:
    """Returns the path of a shared library in the folder, which has the source's stem."""
    eigen = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True).split()
    library = folder / f"{source.stem}.so"
    subprocess.run([*COMPILER, *eigen, "-shared", "-fPIC", source, "-o", library], check=True)
    return str(library)
