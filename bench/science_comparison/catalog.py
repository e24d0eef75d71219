"""All the workloads, by name."""

from importlib import import_module

from science_comparison.workload import Workload

TOPICS = ("fft", "linalg", "small_matrices", "statistics")


def workloads() -> dict[str, Workload]:
    found = {}
    for topic in TOPICS:
        try:
            found |= {each.name: each for each in import_module(f"science_comparison.{topic}").WORKLOADS}
        except ModuleNotFoundError as error:
            if error.name != f"science_comparison.{topic}":
                raise
    return found
