"""Runs the contenders in turns, and prints Markdown tables. docs/figures.md describes the method."""

import argparse
import math
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import safe_open

from comparison.contender import Contender, ContenderError
from comparison.machine import THREADS, dot_instructions, processor
from comparison.report import line
from model_checks.programs import GPT2, RESNET18, SMOLLM2
from model_comparison import quantized
from model_comparison.lineup import Lineup
from model_comparison.work import DECODE, LANGUAGE_WORK, VISION_WORK

MODELS = {"gpt2": GPT2, "smollm2": SMOLLM2, "resnet18": RESNET18} | dict.fromkeys(quantized.KINDS, SMOLLM2)
TRIAL = 16


def table(*columns: str) -> list[str]:
    return [line(*columns), line("---", *["---:"] * (len(columns) - 1))]


@dataclass
class Report:
    times: list[str] = field(
        default_factory=lambda: table("Work", "plait ms", "PyTorch ms", "PyTorch / plait", "llama.cpp ms")
    )
    quantized: list[str] = field(default_factory=lambda: table(*quantized.COLUMNS))
    streaming: list[str] = field(
        default_factory=lambda: table(
            "Decoding", "Weights read MB", "GB/s", "Machine's read rate GB/s", "Share"
        )
    )
    graphs: list[str] = field(default_factory=lambda: table("Decoding", "CUDA graphs a token"))
    memory: list[str] = field(
        default_factory=lambda: table(
            "plait_generate",
            "Peak MB",
            "Empty program MB",
            "Weights MB",
            "Cache MB",
            "Ratio",
            "Last token to compile",
        )
    )


def weight_bytes(folder: Path) -> tuple[int, int]:
    """All, and those that a decoded token reads: it takes only a row of GPT-2's table of positions."""
    sizes = {}
    with safe_open(folder / "model.safetensors", "numpy") as file:
        for name in file.offset_keys():
            part = file.get_slice(name)
            sizes[name] = math.prod(part.get_shape()) * {"F32": 4, "BF16": 2}[part.get_dtype()]
    total = sum(size for name, size in sizes.items() if not name.endswith(".attn.bias"))  # causal masks
    return total, total - sizes.get("wpe.weight", 0)


def fastest(peers: list[Contender], command: str) -> list[Contender]:
    """A small trial picks one, since bf16 may be very slow on a CPU that has no instructions for it."""
    if len(peers) < 2:
        return peers
    trial = f"{command.split()[0]} {TRIAL}"
    return [min(peers, key=lambda peer: min(float(peer.ask(trial)) for _ in range(2)))]


class Comparison:
    def __init__(self, lineup: Lineup, windows: int, with_peers: bool) -> None:
        self.report = Report()
        self._lineup = lineup
        self._windows = windows
        self._with_peers = with_peers

    def run(self, key: str) -> None:
        folder = self._lineup.fetch(MODELS[key])
        if key in quantized.KINDS:
            self.report.quantized += quantized.rows(
                self._lineup, key, folder, self._windows, self._with_peers
            )
        else:
            self._run_as_published(key, folder)

    def _run_as_published(self, key: str, folder: Path) -> None:
        lineup = self._lineup
        is_language = key != "resnet18"
        on_cpu = lineup.device == "cpu"
        with ExitStack() as stack:
            plait = lineup.start_plait(stack)
            empty_bytes = float(plait.ask("peak"))
            dtypes = ("float32", "bfloat16") if key == "smollm2" else ("float32",)
            torches = [lineup.start_torch(stack, dtype) for dtype in dtypes if self._with_peers]
            for contender in (plait, *torches):
                contender.ask(f"load {folder}")
            llamas = []
            if is_language and on_cpu and self._with_peers:
                llamas = lineup.start_llama_cpp(stack, lineup.gguf_file(folder, "plain"))
            medians = {
                name: lineup.take_turns([plait, *fastest(torches, command), *llamas], command)
                for name, command in (LANGUAGE_WORK if is_language else VISION_WORK).items()
            }
            if is_language and on_cpu:
                self._add_streaming(key, folder, plait, medians["a decoded token"]["plait"])
            elif is_language:
                self._add_graphs(key, plait)

        for name, seconds in medians.items():
            cells = {each: f"{1e3 * value:.{1 if on_cpu else 3}f}" for each, value in seconds.items()}
            if "PyTorch" in seconds:
                cells["ratio"] = f"{seconds['PyTorch'] / seconds['plait']:.2f}"
            columns = ("plait", "PyTorch", "ratio", "llama.cpp")
            self.report.times.append(line(f"{key}, {name}", *(cells.get(each, "") for each in columns)))
        if is_language and on_cpu:
            self._add_memory(key, folder, empty_bytes)

    def _add_streaming(self, key: str, folder: Path, plait: Contender, seconds: float) -> None:
        _, size = weight_bytes(folder)
        rate = statistics.median(
            float(plait.ask(f"read {size} {THREADS}")) for _ in range(self._lineup.rounds)
        )
        cells = (
            f"{size / 1e6:.0f}",
            f"{size / seconds / 1e9:.1f}",
            f"{rate / 1e9:.1f}",
            f"{size / seconds / rate:.0%}",
        )
        self.report.streaming.append(line(key, *cells))

    def _add_graphs(self, key: str, plait: Contender) -> None:
        """plait launches kernels one by one if the driver refuses a graph, and says nothing."""
        before = float(plait.ask("graphs"))
        plait.ask(f"decode {DECODE}")
        self.report.graphs.append(line(key, f"{(float(plait.ask('graphs')) - before) / DECODE:.2f}"))

    def _add_memory(self, key: str, folder: Path, empty_bytes: float) -> None:
        program = str(self._lineup.programs.build / "plait_generate")
        command = [program, str(folder), "Tell me about the sea.", "-n", "256", "--ignore-end", "--timings"]
        timings = subprocess.run(
            command, capture_output=True, text=True, env=self._lineup.environment, check=True
        ).stderr
        found = re.search(
            r"none after token (\d+)\nmemory: (\S+) MB at the peak, with a cache of (\S+) MB", timings
        )
        assert found, timings
        peak, cache, empty, weights = (
            float(found[2]),
            float(found[3]),
            empty_bytes / 1e6,
            weight_bytes(folder)[0] / 1e6,
        )
        sizes = (f"{megabytes:.0f}" for megabytes in (peak, empty, weights, cache))
        self.report.memory.append(line(key, *sizes, f"{(peak - empty) / (weights + cache):.2f}", found[1]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare-models")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--only", choices=("plait",))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--windows", type=int, default=4)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_intermixed_args()
    known = [key for key in MODELS if arguments.device == "cpu" or key not in quantized.KINDS]
    if arguments.rounds < 1 or arguments.windows < 0 or not set(arguments.models) <= set(known):
        parser.error(f"expected 1 round or more, 0 windows or more, and models among {', '.join(known)}")

    with tempfile.TemporaryDirectory() as scratch:
        lineup = Lineup(arguments.build, Path(scratch), arguments.device, arguments.rounds)
        comparison = Comparison(lineup, arguments.windows, with_peers=not arguments.only)
        try:
            for key in arguments.models or known:
                print(f"compare-models: {key}", file=sys.stderr)
                comparison.run(key)
        except (ContenderError, OSError, subprocess.CalledProcessError) as failure:
            sys.exit(f"compare-models: {failure}")
    report = comparison.report
    machine = f"{processor()} ({dot_instructions()})" if arguments.device == "cpu" else arguments.device
    print(f"{machine}, {THREADS} threads", *lineup.versions.values(), sep="; ")
    for lines in (report.times, report.quantized, report.graphs, report.streaming, report.memory):
        if len(lines) > 2:
            print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
