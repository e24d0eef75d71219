"""Files that are slow to make, kept between runs beside the scripts' Python environments."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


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
