"""Files that are slow to make, kept between runs beside the scripts' Python environments."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from comparison.contender import ContenderError


def kept_folder(name: str, fill: Callable[[Path], object], source: Path) -> Path:
    """A folder that `fill` has filled, now or in an earlier run. A change to the source file renews it."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plait-tools/bench"
    folder = home / f"{name}-{digest}"
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            unfinished = Path(scratch, name)
            unfinished.mkdir()
            fill(unfinished)
            unfinished.rename(folder)
    return folder


def kept_output(name: str, module: str, *arguments: str) -> Path:
    """A folder that `python -m MODULE ARGUMENT... FOLDER` has filled, in a process of its own."""

    def fill(folder: Path) -> None:
        print(f"Making {name} with {module}", file=sys.stderr)
        command = [sys.executable, "-m", module, *arguments, str(folder)]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            raise ContenderError(f"{module} did not make {name}")

    spec = find_spec(module)
    assert spec and spec.origin, module
    return kept_folder(name, fill, Path(spec.origin))
