"""Checks that each file includes only what its layer may."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from checks.includes import PUBLIC_HEADERS, Include, closure, includes

PUBLIC = PUBLIC_HEADERS.as_posix()
FORMATS = "frontend/io/formats"  # the parsers of tensor files, which the fuzzers link alone

# The folders whose headers each folder may include, beside its own. The first match counts.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    PUBLIC: (),
    "runner": (),
    "ir": (),
    "passes": ("ir",),
    "codegen": ("ir", "runner"),
    "runtime": ("ir", "passes", "codegen", "runner"),
    FORMATS: ("ir",),
    "frontend": ("ir", "runtime"),
    "onnx_import": (PUBLIC,),
    "tests": ("runner", "ir", "passes", "codegen", "runtime", "frontend", "bench", "examples"),
    "bench": (PUBLIC, "examples/models/networks", "examples/training/gpt"),
    "examples": (PUBLIC,),
    "python": (PUBLIC,),
    "tools/plait": ("ir", "passes", "runtime", "frontend"),
    "tools/accuracy": (PUBLIC, "runtime/interpreter/special_functions.h"),
    "tools/fuzzing": ("ir", FORMATS, PUBLIC),
    "tools": (PUBLIC,),
}

# LLVM's headers dominate build time.
MAY_INCLUDE_LLVM = ("codegen/llvm", "codegen/export/llvm", "runtime/cpu/loader.cc", "tests/codegen")

# Public headers that <plait/plait.h> leaves out, with the library that each is for.
OPTIONAL_HEADERS = {"eigen.h": "Eigen/Core", "opencv.h": "opencv2/core.hpp"}

STANDARD_HEADER = re.compile(r"[a-z_]+")


def is_inside(path: Path, places: tuple[str, ...]) -> bool:
    return any(path.is_relative_to(place) for place in places)


def brings_llvm(root: Path, include: Include) -> bool:
    """Whether this is one of LLVM's headers, or one of the project's that leads to them."""
    reached = [include]
    if include.path:
        reached = [inner for header in closure(root, include.path) for inner in includes(root, header)]
    return any(each.name.startswith(("llvm/", "llvm-c/")) for each in reached)


def objection(root: Path, file: Path, layer: str, include: Include) -> str | None:
    allowed = (layer, *MAY_INCLUDE[layer])
    if include.path and not is_inside(include.path, allowed):
        return f"{layer} may include only {', '.join(allowed)}"
    is_allowed = STANDARD_HEADER.fullmatch(include.name) or OPTIONAL_HEADERS.get(file.name) == include.name
    if layer == PUBLIC and not include.path and not is_allowed:
        return "public headers may include only each other and the standard library"
    if not is_inside(file, MAY_INCLUDE_LLVM) and brings_llvm(root, include):
        return f"LLVM's headers stay in {', '.join(MAY_INCLUDE_LLVM)}"
    return None


def violations(root: Path, file: Path) -> Iterator[str]:
    layer = next((layer for layer in MAY_INCLUDE if file.is_relative_to(layer)), None)
    if layer is None:
        yield f"{file}: is in no layer"
        return
    for include in includes(root, file):
        if reason := objection(root, file, layer, include):
            yield f"{file}:{include.line}: includes {include.name}, but {reason}"


def main(files: list[str]) -> int:
    found = [violation for file in files for violation in violations(Path(), Path(file))]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
