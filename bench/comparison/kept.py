"""Files that are slow to make, kept between runs beside the scripts' Python environments."""

import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def kept_folder(name: str, fill: Callable[..., None], *arguments: object) -> Path:
    """A folder that `fill(folder, *arguments)` has filled, now or in an earlier run.

    It is filled anew if the source file of `fill` has changed. The name must tell the arguments apart.
    """
    digest = hashlib.sha256(Path(inspect.getfile(fill)).read_bytes()).hexdigest()[:12]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plait-tools/bench"
    folder = home / f"{name}-{digest}"
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            unfinished = Path(scratch, name)
            unfinished.mkdir()
            fill(unfinished, *arguments)
            unfinished.rename(folder)
    return folder
