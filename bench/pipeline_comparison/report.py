"""The figures of a run, as Markdown."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from statistics import geometric_mean

from comparison.machine import THREADS, processor
from comparison.report import figure, header, line, shown
from pipeline_comparison.measurement import SCHEDULERS, Measurement
from pipeline_comparison.pipelines import HEIGHT, WIDTH

SPEEDUPS = {"Best peer / plait": "plait", "Best peer / export": "export"}


def milliseconds(measured: Measurement, *contenders: str) -> str | None:
    fastest = measured.fastest(*contenders)
    return f"{1e3 * measured.seconds[fastest]:.2f}" if fastest else None


COLUMNS: dict[str, Callable[[Measurement], str | None]] = {
    "plait ms": lambda each: milliseconds(each, "plait"),
    "Export ms": lambda each: milliseconds(each, "export"),
    "Halide ms": lambda each: milliseconds(each, *SCHEDULERS),
    "Autoscheduler": lambda each: each.fastest(*SCHEDULERS),
    "OpenCV ms": lambda each: milliseconds(each, "opencv"),
    "Best peer / plait": lambda each: shown(each.speedup("plait"), ".2f"),
    "Best peer / export": lambda each: shown(each.speedup("export"), ".2f"),
    "Launches": lambda each: shown(each.launches, "d"),
    "First ms": lambda each: figure(each.first_seconds, 1e3),
}


def setting() -> str:
    parts = [processor(), f"{THREADS} threads", f"{WIDTH} × {HEIGHT} pixels"]
    for package in ("halide", "opencv-python-headless", "opencv-python"):
        with suppress(PackageNotFoundError):
            parts.append(f"{package} {version(package)}")
    return ", ".join(parts) + "."


def mean(measurements: list[Measurement], contender: str) -> str:
    return f"{geometric_mean(filter(None, (each.speedup(contender) for each in measurements))):.2f}"


def table(measurements: list[Measurement]) -> str:
    columns = {title: cell for title, cell in COLUMNS.items() if any(map(cell, measurements))}
    rows = [line(each.name, *(cell(each) or "" for cell in columns.values())) for each in measurements]
    means = [mean(measurements, SPEEDUPS[title]) if title in SPEEDUPS else "" for title in columns]
    if any(means):
        rows.append(line("Geometric mean", *means))
    return "\n".join([header("Pipeline", *columns), *rows])
