"""Runs the contenders in turns, and prints Markdown tables. docs/figures.md describes the method."""

import argparse
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import safe_open

from comparison.contender import Contender
from comparison.lineup import TUNED_ALLOCATOR
from comparison.machine import THREADS
from comparison.report import line
from model_checks.programs import GPT2, RESNET18, SMOLLM2, Programs, folder_of
from model_comparison import llama_cpp

MODELS = {"gpt2": GPT2, "smollm2": SMOLLM2, "resnet18": RESNET18}
PREFILL, DECODE, TRIAL = 512, 64, 16
LANGUAGE_WORK = {"a decoded token": f"decode {DECODE}", f"prefill of {PREFILL}": f"prefill {PREFILL}"}
VISION_WORK = {"one image": "classify 1 15", "batch of 8": "classify 8 3"}
PLACES = ("PLAIT_MODELS_DIR", "PLAIT_NVRTC", "PLAIT_CUBLASLT")


def table(*columns: str) -> list[str]:
    return [line(*columns), line("---", *["---:"] * (len(columns) - 1))]


@dataclass
class Report:
    versions: str = ""
    times: list[str] = field(
        default_factory=lambda: table("Work", "plait ms", "PyTorch ms", "PyTorch / plait", "llama.cpp ms")
    )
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


class Comparison:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.report = Report()
        self._arguments = arguments
        self._scratch = scratch
        # Switches that are set in the shell, such as PLAIT_CHECK, must not distort the figures.
        self._environment = {
            key: value for key, value in os.environ.items() if not key.startswith("PLAIT_") or key in PLACES
        } | {"PLAIT_THREADS": str(THREADS), "PLAIT_CACHE": "0"}

    def run(self, key: str) -> None:
        is_language = key != "resnet18"
        on_cpu = self._arguments.device == "cpu"
        folder = self._fetch(MODELS[key], is_language)
        work = LANGUAGE_WORK if is_language else VISION_WORK
        with ExitStack() as stack:
            plait = stack.enter_context(closing(self._start_plait()))
            empty_bytes = float(plait.ask("peak"))
            dtypes = ("float32", "bfloat16") if key == "smollm2" else ("float32",)
            peers = [stack.enter_context(closing(self._start_peer(dtype))) for dtype in dtypes]
            for contender in (plait, *peers):
                contender.ask(f"load {folder}")
            medians = {name: self._take_turns(plait, peers, command) for name, command in work.items()}
            if is_language and on_cpu:
                self._add_streaming(key, folder, plait, medians["a decoded token"][0])
            elif is_language:
                self._add_graphs(key, plait)

        others = self._llama_cpp(folder) if is_language and on_cpu and self._arguments.llama_bench else {}
        digits = 1 if on_cpu else 3
        for name, (ours, theirs) in medians.items():
            other = others.get(work[name].split()[0])
            cells = (f"{1e3 * ours:.{digits}f}", f"{1e3 * theirs:.{digits}f}", f"{theirs / ours:.2f}")
            self.report.times.append(line(f"{key}, {name}", *cells, f"{1e3 * other:.1f}" if other else ""))
        if is_language and on_cpu:
            self._add_memory(key, folder, empty_bytes)

    def _fetch(self, model: str, is_language: bool) -> Path:
        programs = Programs(self._arguments.build, self._scratch)
        if is_language:
            programs.generate(model, "Hello", 1)
        else:
            (self._scratch / "dot.pgm").write_bytes(b"P5 1 1 255\n\0")
            programs.classify(model, self._scratch / "dot.pgm")
        return folder_of(model).resolve()

    def _start_plait(self) -> Contender:
        program = str(self._arguments.build / "plait_model_contender")
        contender = Contender("plait", [program, self._arguments.device], self._scratch, self._environment)
        contender.reply()
        return contender

    def _start_peer(self, dtype: str) -> Contender:
        environment = self._environment | TUNED_ALLOCATOR | {"OMP_NUM_THREADS": str(THREADS)}
        command = [sys.executable, "-m", "model_comparison.peer", dtype, self._arguments.device]
        contender = Contender("PyTorch", command, self._scratch, environment)
        self.report.versions = contender.reply()
        return contender

    def _take_turns(self, plait: Contender, peers: list[Contender], command: str) -> tuple[float, float]:
        """The medians of plait and of the best peer, over the rounds after one that warms up."""
        # A small trial picks the peer, since bf16 may be very slow on a CPU that has no instructions for it.
        trial = f"{command.split()[0]} {TRIAL}"
        peer = (
            peers[0]
            if len(peers) == 1
            else min(peers, key=lambda p: min(float(p.ask(trial)) for _ in range(2)))
        )
        rounds = [(plait.ask(command), peer.ask(command)) for _ in range(1 + self._arguments.rounds)]
        ours, theirs = (statistics.median(map(float, column)) for column in zip(*rounds[1:], strict=True))
        return ours, theirs

    def _llama_cpp(self, folder: Path) -> dict[str, float]:
        file = self._scratch / "model.gguf"
        llama_cpp.write_gguf(folder, file)
        return llama_cpp.measure(
            self._arguments.llama_bench, file, THREADS, PREFILL, DECODE, self._arguments.rounds
        )

    def _add_streaming(self, key: str, folder: Path, plait: Contender, seconds: float) -> None:
        _, size = weight_bytes(folder)
        rate = statistics.median(
            float(plait.ask(f"read {size} {THREADS}")) for _ in range(self._arguments.rounds)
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
        program = str(self._arguments.build / "plait_generate")
        command = [program, str(folder), "Tell me about the sea.", "-n", "256", "--ignore-end", "--timings"]
        timings = subprocess.run(
            command, capture_output=True, text=True, env=self._environment, check=True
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
    parser.add_argument("--llama-bench", default=shutil.which("llama-bench"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.models) <= MODELS.keys():
        parser.error(f"expected 1 round or more, and models among {', '.join(MODELS)}")

    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(arguments, Path(scratch))
        for key in arguments.models or MODELS:
            print(f"compare-models: {key}", file=sys.stderr)
            comparison.run(key)
    report = comparison.report
    print(f"{arguments.device}, {THREADS} threads; {report.versions}")
    for lines in (report.times, report.graphs, report.streaming, report.memory):
        if len(lines) > 2:
            print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
