"""The speeds that plait aims at, and those of them that a run misses."""

from collections.abc import Callable, Iterable, Iterator
from statistics import geometric_mean

from comparison.measurement import CONTRACTIONS, DECODING, FUSION, LIBRARIES, WIDER, Measurement, Run
from comparison.workload import ATTENTION, CONVOLUTIONS, ON_TENSOR_CORES

Figures = dict[str, float | None]  # by the workload or the set; None where the run has none

# On a GPU the other workloads of fusion, varied and contractions are bound by memory.
BOUND_BY_ARITHMETIC_OR_LATENCY = (
    "nbody",
    "kmeans_assign",
    "small_chain",
    "monte_carlo",
    "matmul",
    "linear_gelu",
    "causal_attention",
)
GPU_SHARE_OF_COPY_RATE = 0.93
SHARE_OF_MEMORY_RATE = 0.9


def figures(some: Iterable[Measurement], figure: Callable[[Measurement], float | None]) -> Figures:
    return {each.workload.name: figure(each) for each in some}


def speedups(some: Iterable[Measurement]) -> Figures:
    return figures(some, lambda each: each.speedup)


def mean(values: Figures) -> float | None:
    known = [value for value in values.values() if value is not None]
    return geometric_mean(known) if known else None


def missed(target: str, misses: dict[str, float], form: str) -> Iterator[str]:
    if misses:
        yield f"{target}: {', '.join(f'{name} {value:{form}}' for name, value in misses.items())}"


def at_least(limit: float, target: str, values: Figures, form: str = ".2f") -> Iterator[str]:
    misses = {name: value for name, value in values.items() if value is not None and value < limit}
    return missed(target.format(limit), misses, form)


def at_most(limit: float, target: str, values: Figures, form: str = ".2f") -> Iterator[str]:
    misses = {name: value for name, value in values.items() if value is not None and value > limit}
    return missed(target.format(limit), misses, form)


def of_programs(run: Run, *programs: str) -> list[Measurement]:
    return [each for each in run.measurements if each.workload.program in programs]


def bound_by_memory(some: Iterable[Measurement]) -> list[Measurement]:
    return [each for each in some if each.workload.program not in BOUND_BY_ARITHMETIC_OR_LATENCY]


def cpu_misses(run: Run) -> Iterator[str]:
    every, sets = run.measurements, run.sets()
    fusion, wider, contractions = (sets.get(name, []) for name in (FUSION, WIDER, CONTRACTIONS))
    yield from at_least(2.5, "Fusion at {}× the best peers", {"geometric mean": mean(speedups(fusion))})
    below_the_rate = (each for each in fusion if (each.share_of_memory_rate or 0) < SHARE_OF_MEMORY_RATE)
    yield from at_least(
        1.2,
        f"Each of fusion at {{}}×, or at {SHARE_OF_MEMORY_RATE:.0%} of the memory rate",
        speedups(below_the_rate),
    )
    yield from at_least(
        2, "Varied and odd sizes at {}× the best peers", {"geometric mean": mean(speedups(wider))}
    )
    yield from at_least(1, "Each of varied and odd sizes at {}×", speedups(wider))
    shares = figures(every, lambda each: each.share_of_memory_rate)
    yield from at_least(
        SHARE_OF_MEMORY_RATE, "Beyond the last-level cache, {:.0%} of the memory rate", shares, ".1%"
    )
    held_to_peers = (each for each in contractions if each.workload.name != "decode_logits")
    yield from at_least(1, "Contractions at {}× the best peer", speedups(held_to_peers))
    yield from at_least(
        0.85, "{:.0%} of the FMA peak", figures(every, lambda each: each.share_of_fma_peak), ".1%"
    )
    yield from at_least(4, "Small work at {}× the best peer", speedups(of_programs(run, "small_chain")))

    means = {name: mean(figures(some, lambda each: each.first_call_ratio)) for name, some in sets.items()}
    yield from at_most(0.2, "First calls in {} of JAX's time, as a geometric mean", means)
    yield from at_most(
        0.2, "Each first call in {} of JAX's time", figures(every, lambda each: each.first_call_ratio)
    )
    overheads = figures(every, lambda each: each.cached_overhead and 1e3 * each.cached_overhead)
    yield from at_most(
        2, "With a warm disk cache, a first call within {} ms of a warm call", overheads, ".1f"
    )
    yield from at_most(
        0,
        "With a warm disk cache, {} kernels compiled",
        figures(every, lambda each: each.compiled_despite_cache),
        ".0f",
    )
    if run.threads == 2:
        yield from at_least(1.8, "Two threads at {}× one", figures(every, lambda each: each.thread_gain))


def gpu_requirements(run: Run) -> Iterator[str]:
    """The misses that fail the command, as no others do."""
    sets = run.sets()
    streaming = bound_by_memory(sets.get(FUSION, []) + sets.get(CONTRACTIONS, []))
    shares = figures(streaming, lambda each: each.share_of_copy_rate)
    yield from at_least(GPU_SHARE_OF_COPY_RATE, "Bound by memory, {:.0%} of the copy rate", shares, ".1%")
    fusion = mean(speedups(sets.get(FUSION, [])))
    yield from at_least(1.25, "Fusion at {}× the best peers", {"geometric mean": fusion})

    def over_pytorch(some: Iterable[Measurement]) -> Figures:
        return figures(some, lambda each: each.speedup_over_eager)

    yield from at_least(0.8, "Attention at {}× PyTorch's fastest", over_pytorch(of_programs(run, *ATTENTION)))
    yield from at_least(0.7, "Convolution at {}× cuDNN", over_pytorch(of_programs(run, *CONVOLUTIONS)))
    others = (each for each in sets.get(LIBRARIES, []) if each.workload.program not in ON_TENSOR_CORES)
    yield from at_least(0.7, "Sorts, scans and scatters at {}× the best peer", speedups(others))
    yield from at_least(3, "Decoding at {}× transformers", over_pytorch(sets.get(DECODING, [])))


def gpu_misses(run: Run) -> Iterator[str]:
    yield from gpu_requirements(run)
    sets = run.sets()
    shares = figures(bound_by_memory(sets.get(WIDER, [])), lambda each: each.share_of_copy_rate)
    yield from at_least(
        GPU_SHARE_OF_COPY_RATE, "Varied, and bound by memory, {:.0%} of the copy rate", shares, ".1%"
    )
    yield from at_least(0.97, "Each of fusion at {}×", speedups(sets.get(FUSION, [])))
    yield from at_least(4, "Small work at {}× the best peer", speedups(of_programs(run, "small_chain")))
    products = of_programs(run, "matmul", "linear_gelu", "decode_logits")
    yield from at_least(0.97, "Products at {}× the best peer", speedups(products))


def misses(run: Run) -> list[str]:
    return list(cpu_misses(run) if run.device == "cpu" else gpu_misses(run))
