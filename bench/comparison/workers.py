"""Starts contenders that are Python modules, and times them in turns."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from comparison.contender import Contender

TURN_SECONDS = 0.1


def start_worker(name: str, arguments: Sequence[str], folder: Path, environment: dict[str, str]) -> Contender:
    """The arguments are a module's name, and then its own."""
    # The process runs in another folder, where a relative path would lead nowhere.
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return Contender(name, [sys.executable, "-m", *arguments], folder, environment | {"PYTHONPATH": path})


def open_replies() -> TextIO:
    """Takes over a worker's standard output. Whatever its libraries print then goes to standard error."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return replies


def turns(processes: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    """Each process once in each round. Every round starts with another."""
    for first in range(rounds):
        for offset in range(len(processes)):
            yield processes[(first + offset) % len(processes)]


def least_in_turns(processes: Sequence[Contender], rounds: int, command: str = "time") -> dict[str, float]:
    """The least seconds with which each answers `COMMAND SECONDS`."""
    least: dict[str, float] = {}
    for process in turns(processes, rounds):
        seconds = float(process.ask(f"{command} {TURN_SECONDS}"))
        least[process.name] = min(seconds, least.get(process.name, seconds))
    return least
