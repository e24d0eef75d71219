"""Columns and verdicts that several groups have."""

from collections.abc import Callable, Mapping, Sequence

from comparison.report import shown
from network_comparison.workload import Measurement


def milliseconds(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{1e3 * seconds:#.3g}" if seconds < 0.0995 else f"{1e3 * seconds:.0f}"


BESIDE_PEERS: dict[str, Callable[[Measurement], str | None]] = {
    "plait ms": lambda each: milliseconds(each.seconds.get("plait")),
    "Peers, ms": lambda each: ", ".join(f"{name} {milliseconds(s)}" for name, s in each.peer_seconds.items()),
    "Best peer / plait": lambda each: shown(each.speedup, ".2f"),
    "Error": lambda each: shown(each.errors.get("plait"), ".0e"),
    "First call ms": lambda each: milliseconds(each.first_seconds.get("plait")),
}


def speedups(some: Sequence[Measurement]) -> dict[str, float]:
    return {each.workload.name: each.speedup for each in some if each.speedup}


def verdict(
    target: str, figures: Mapping[str, float], meets: Callable[[float], bool], form: str
) -> list[str]:
    """One sentence, which names the figures that miss the target. There is none if nothing was measured."""
    missed = [f"{name} ({value:{form}})" for name, value in figures.items() if not meets(value)]
    outcome = f"missed by {', '.join(missed)}" if missed else "met"
    return [f"{target}: {outcome}."] if figures else []
