"""Runs clang-tidy on the translation units that have not already passed in their present form.

A unit is one file, or one of the batches that cmake/unity.cmake makes. Most of clang-tidy's time goes to the
standard headers, which the files of a batch share.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checks.includes import closure, includes

# The compile commands may be GCC's, and name warnings that Clang lacks. They also lack the flag that
# cmake/compiler.cmake gives to Clang alone.
CLANG_TIDY = (
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-deprecated-declarations",
)

# It stands between two files. The check for duplicate includes starts afresh when a macro changes.
SEPARATOR = "#undef PLAIT_NEXT_FILE"


@dataclass(frozen=True)
class Unit:
    files: tuple[Path, ...]  # relative to the root
    flags: tuple[str, ...]


def configurations(root: Path, file: Path) -> tuple[Path, ...]:
    places = (folder / ".clang-tidy" for folder in file.parents)
    return tuple(place for place in places if (root / place).exists())


def fingerprint(root: Path, files: tuple[Path, ...], settings: str) -> str:
    """A digest of all that decides a unit's verdict, but for system headers. It is the same in any folder."""
    digest = hashlib.sha256(settings.encode())
    for path in sorted(
        {path for file in files for path in (*closure(root, file), *configurations(root, file))}
    ):
        digest.update(f"\0{path}\0".encode() + (root / path).read_bytes())
    return digest.hexdigest()


def translation_units(root: Path, build: Path, wanted: list[Path]) -> list[Unit]:
    """The units that hold the wanted files. A file that several targets compile is in one of them."""
    left, units = set(wanted), []
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(build / "plait_batches"):
            files = [Path(include.name) for include in includes(root, source)]
        else:
            files = [Path(os.path.relpath(source, root))]
        _compiler, *flags = shlex.split(entry["command"])
        del flags[flags.index("-o") :]

        by_configuration: dict[tuple[Path, ...], list[Path]] = {}
        for file in files:
            by_configuration.setdefault(configurations(root, file), []).append(file)
        for alike in by_configuration.values():
            if not left.isdisjoint(alike):
                units.append(Unit(tuple(alike), tuple(flags)))
                left.difference_update(alike)
    if left:
        sys.exit(f"{min(left)}: no target compiles it")
    return units


def findings(root: Path, unit: Unit) -> str:
    """What clang-tidy says of a unit that fails, or else nothing.

    The files are joined rather than included, since some warnings are given only for the main file.
    """
    lines: list[str] = []
    origins: list[str] = []
    for file in unit.files:
        own = [*(root / file).read_text(encoding="utf-8").removesuffix("\n").split("\n"), SEPARATOR]
        lines += own
        origins += [f"{file}:{number}" for number in range(1, len(own) + 1)]

    first = unit.files[0]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, first)
        joined.parent.mkdir(parents=True, exist_ok=True)
        joined.write_text("\n".join(lines) + "\n", encoding="utf-8")
        for configuration in configurations(root, first):
            Path(folder, configuration).write_bytes((root / configuration).read_bytes())
        command = [*CLANG_TIDY, str(joined), "--", *unit.flags, "-iquote", str(root / first.parent)]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return ""
    report = f"{result.stdout}{result.stderr}clang-tidy ended with status {result.returncode}\n"
    return re.sub(rf"{re.escape(str(joined))}:(\d+)", lambda place: origins[int(place[1]) - 1], report)


def passes(root: Path, unit: Unit, stamp: Path) -> bool:
    if report := findings(root, unit):
        print(report, end="", file=sys.stderr)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()

    root, build = Path.cwd(), options.build.resolve()
    version = subprocess.check_output([*CLANG_TIDY, "--version"], text=True).splitlines()[0]
    stamps = {}
    for unit in translation_units(root, build, options.files):
        flags = " ".join(unit.flags).replace(str(build), "").replace(str(root), "")
        stamps[unit] = options.cache / fingerprint(root, unit.files, f"{version} {CLANG_TIDY} {flags}")

    # The largest go first, so that the cores finish together.
    changed = [unit for unit, stamp in stamps.items() if not stamp.exists()]
    changed.sort(key=lambda unit: len(unit.files), reverse=True)
    print(f"clang-tidy: {len(changed)} units to check, {len(stamps) - len(changed)} unchanged", flush=True)
    options.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda unit: passes(root, unit, stamps[unit]), changed))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
