"""The figures of a run, as Markdown."""

import textwrap
from collections.abc import Callable, Sequence
from statistics import median

from comparison import targets
from comparison.measurement import DECODING, Measurement, Run

# Each title has the function that gives its cell, or None where the run has no such figure.
Columns = dict[str, Callable[[Measurement], str | None]]


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def header(*titles: str) -> str:
    return line(*titles) + "\n" + line("---", *["---:"] * (len(titles) - 1))


def figure(value: float | None, scale: float) -> str | None:
    if value is None:
        return None
    return f"{scale * value:.1f}" if scale * value < 100 else f"{scale * value:,.0f}"


def shown(value: float | None, form: str) -> str | None:
    return None if value is None else format(value, form)


def billions(rates: list[float]) -> str | None:
    return figure(median(rates), 1e-9) if rates else None


SPEED: Columns = {
    "plait µs": lambda each: figure(each.plait_seconds, 1e6),
    "Eager µs": lambda each: figure(each.seconds("eager"), 1e6),
    "torch.compile µs": lambda each: figure(each.seconds("inductor"), 1e6),
    "JAX µs": lambda each: figure(each.seconds("xla"), 1e6),
    "Best peer / plait": lambda each: shown(each.speedup, ".2f"),
    "fast_math µs": lambda each: figure(each.seconds("fast_math"), 1e6),
    "Device µs": lambda each: figure(each.device_seconds, 1e6),
    "Share of the copy rate": lambda each: shown(each.share_of_copy_rate, ".0%"),
}
FOOTPRINT: Columns = {
    "Kernels": lambda each: str(each.kernels),
    "Extra bytes": lambda each: f"{each.extra_bytes:,}",
    "Error": lambda each: shown(each.errors["plait"], ".0e"),
    "First ms": lambda each: figure(each.first_seconds["plait"], 1e3),
    "JAX first ms": lambda each: figure(each.first_seconds.get("xla"), 1e3),
    "Cached first ms": lambda each: figure(each.cached_first_seconds, 1e3),
    "Less a warm call": lambda each: figure(each.cached_overhead, 1e3),
}
MEMORY: Columns = {
    "MB read": lambda each: figure(each.bytes_read, 1e-6),
    "MB written": lambda each: figure(each.bytes_written, 1e-6),
    "plait GB/s": lambda each: figure(each.traffic / each.plait_seconds, 1e-9),
    "Read GB/s": lambda each: billions(each.read_rates),
    "Copy GB/s": lambda each: billions(each.copy_rates),
    "Share of the memory rate": lambda each: shown(each.share_of_memory_rate, ".0%"),
}
ARITHMETIC: Columns = {
    "One thread µs": lambda each: figure(each.seconds("one_thread"), 1e6),
    "All threads µs": lambda each: figure(each.plait_seconds, 1e6),
    "One / all": lambda each: shown(each.thread_gain, ".2f"),
    "FMA peak GFLOP/s": lambda each: billions(each.fma_peaks),
    "Share of the peak": lambda each: shown(each.share_of_fma_peak, ".0%"),
}


def filled(columns: Columns, some: Sequence[Measurement]) -> Columns:
    return {title: cell for title, cell in columns.items() if any(map(cell, some))}


def row(columns: Columns, measured: Measurement) -> str:
    return line(measured.workload.name, *(cell(measured) or "" for cell in columns.values()))


def table(columns: Columns, some: Sequence[Measurement]) -> str:
    columns = filled(columns, some)
    return "\n".join([header("Workload", *columns), *(row(columns, each) for each in some)]) if some else ""


def last_speed(run: Run) -> str:
    """The table of speeds is printed as it grows, and anew if it gains a column."""
    if filled(SPEED, run.measurements).keys() != filled(SPEED, run.measurements[:-1]).keys():
        table_so_far = table(SPEED, run.measurements)
        return table_so_far if len(run.measurements) == 1 else f"\n{table_so_far}"
    return row(filled(SPEED, run.measurements), run.measurements[-1])


def means(run: Run) -> str:
    rows = [header("Geometric means", "Workloads", "Best peer / plait", "First call / JAX's")]
    for name, some in run.sets().items():
        speedup = targets.mean(targets.speedups(some))
        first_call = targets.mean(targets.figures(some, lambda each: each.first_call_ratio))
        rows.append(
            line(name, str(len(some)), *(shown(value, ".2f") or "" for value in (speedup, first_call)))
        )
    return "\n".join(rows)


def missed_targets(run: Run) -> str:
    items = [textwrap.fill(f"- {miss}.", 110, subsequent_indent="  ") for miss in targets.misses(run)]
    return (
        "\n".join(["Targets that this run misses:\n", *items])
        if items
        else "This run misses no target that it measures."
    )


def after_speeds(run: Run) -> str:
    every = run.measurements
    parts = [
        table(FOOTPRINT, [each for each in every if each.judged_with != DECODING]),
        table(MEMORY, [each for each in every if each.read_rates]),
        table(ARITHMETIC, [each for each in every if each.thread_gain or each.fma_peaks]),
        means(run),
        missed_targets(run),
    ]
    return "\n\n".join(filter(None, parts))
