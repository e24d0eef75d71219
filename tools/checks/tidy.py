"""Runs clang-tidy on the files that have not already passed in their present form."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks.includes import closure

# The compile commands may be GCC's, and name warnings that Clang lacks. They also lack the flag that
# cmake/compiler.cmake gives to Clang alone.
CLANG_TIDY = (
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-deprecated-declarations",
)


def fingerprint(root: Path, file: Path, settings: str) -> str:
    """A digest of all that decides a file's verdict, but for system headers. It is the same in any folder."""
    configurations = {folder / ".clang-tidy" for folder in file.parents}
    digest = hashlib.sha256(settings.encode())
    for path in sorted(closure(root, file) | configurations):
        if (root / path).exists():
            digest.update(f"\0{path}\0".encode() + (root / path).read_bytes())
    return digest.hexdigest()


def compile_commands(root: Path, build: Path) -> dict[Path, str]:
    """Each source file's command, with the names of the checkout and the build folder taken out."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    return {
        Path(entry["file"]).resolve(): entry["command"].replace(str(build), "").replace(str(root), "")
        for entry in entries
    }


def passes(build: Path, file: Path, stamp: Path) -> bool:
    result = subprocess.run([*CLANG_TIDY, "-p", str(build), str(file)], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", file=sys.stderr)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()

    root = Path.cwd()
    commands = compile_commands(root, options.build)
    version = subprocess.check_output([*CLANG_TIDY, "--version"], text=True).splitlines()[0]
    stamps = {}
    for file in options.files:
        if root / file not in commands:
            sys.exit(f"{file}: no target compiles it")
        stamps[file] = options.cache / fingerprint(
            root, file, f"{version} {CLANG_TIDY} {commands[root / file]}"
        )

    changed = [file for file, stamp in stamps.items() if not stamp.exists()]
    print(f"clang-tidy: {len(changed)} to check, {len(stamps) - len(changed)} unchanged", flush=True)
    options.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda file: passes(options.build, file, stamps[file]), changed))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
