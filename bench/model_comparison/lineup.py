"""Starts the contenders, makes the files that they load, and has them take turns."""

import os
import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from comparison.contender import Contender
from comparison.kept import kept_output
from comparison.lineup import TUNED_ALLOCATOR
from comparison.machine import THREADS
from comparison.workers import start_worker, turns
from model_checks.programs import RESNET18, Programs, folder_of

PLACES = ("PLAIT_MODELS_DIR", "PLAIT_NVRTC", "PLAIT_CUBLASLT")


class Lineup:
    """Each contender ends with the stack that it is started on."""

    def __init__(self, build: Path, scratch: Path, device: str, rounds: int) -> None:
        self.programs = Programs(build.resolve(), scratch)
        self.device = device
        self.rounds = rounds
        self.versions: dict[str, str] = {}  # of the peers that have run
        # Switches that are set in the shell, such as PLAIT_CHECK, must not distort the figures.
        self.environment = {
            key: value for key, value in os.environ.items() if not key.startswith("PLAIT_") or key in PLACES
        } | {"PLAIT_THREADS": str(THREADS), "PLAIT_CACHE": "0"}

    def fetch(self, model: str) -> Path:
        if model == RESNET18:
            image = self.programs.scratch / "dot.pgm"
            image.write_bytes(b"P5 1 1 255\n\0")
            self.programs.classify(model, image)
        else:
            self.programs.generate(model, "Hello", 1)
        return folder_of(model).resolve()

    def gguf_file(self, folder: Path, kind: str) -> Path:
        """The folder is named after the model's commit."""
        return (
            kept_output(f"{folder.name}-{kind}", "model_comparison.gguf_files", str(folder), kind)
            / "model.gguf"
        )

    def start_plait(self, stack: ExitStack, name: str = "plait") -> Contender:
        command = [str(self.programs.build / "plait_model_contender"), self.device]
        contender = stack.enter_context(
            closing(Contender(name, command, self.programs.scratch, self.environment))
        )
        contender.reply()
        return contender

    def start_torch(self, stack: ExitStack, dtype: str) -> Contender:
        return self._start_peer(stack, "PyTorch", "peer", dtype, self.device)

    def start_llama_cpp(self, stack: ExitStack, file: Path) -> list[Contender]:
        """With flash attention and without, since either may be the faster."""
        both = [self._start_peer(stack, "llama.cpp", "llama_cpp_peer", setting) for setting in ("on", "off")]
        for contender in both:
            contender.ask(f"load {file}")
        return both

    def take_turns(self, contenders: Sequence[Contender], command: str) -> dict[str, float]:
        """The medians over the rounds after one that warms up. Of those with one name, the best counts."""
        seconds: dict[Contender, list[float]] = {each: [] for each in contenders}
        for contender in turns(contenders, 1 + self.rounds):
            seconds[contender].append(float(contender.ask(command)))
        medians: dict[str, float] = {}
        for contender, times in seconds.items():
            median = statistics.median(times[1:])
            medians[contender.name] = min(median, medians.get(contender.name, median))
        return medians

    def _start_peer(self, stack: ExitStack, name: str, module: str, *arguments: str) -> Contender:
        environment = self.environment | TUNED_ALLOCATOR | {"OMP_NUM_THREADS": str(THREADS)}
        worker = start_worker(
            name, [f"model_comparison.{module}", *arguments], self.programs.scratch, environment
        )
        self.versions[name] = stack.enter_context(closing(worker)).reply()
        return worker
