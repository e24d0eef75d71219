"""Runs plait_generate and plait_classify, and finds the models that they fetch."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESNET18 = "timm/resnet18.a1_in1k"


def folder_of(model: str) -> Path:
    """Where the files are once a program has fetched them, so that the peers read the very same ones."""
    if Path(model).is_dir():
        return Path(model)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = Path(os.environ.get("PLAIT_MODELS_DIR") or cache / "plait-models") / model
    ref = home / "refs/main"
    return home / "snapshots" / ref.read_text() if ref.exists() else home


@dataclass(frozen=True)
class Run:
    text: str
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Programs:
    build: Path
    scratch: Path
    device: str = "cpu"

    def tokens(self, model: str, text: str, *options: str) -> list[int]:
        return [int(word) for word in self._run("generate", [model, "-", "--tokens", *options], text).split()]

    def generate(self, model: str, prompt: str, count: int) -> Run:
        greedy = ["--temperature", "0", "--penalty", "1", "--ignore-end"]
        return self._saving("generate", [model, "-", *greedy, "-n", str(count)], prompt)

    def classify(self, model: str, image: Path) -> Run:
        return self._saving("classify", [str(image), model])

    def _saving(self, program: str, arguments: list[str], text: str = "") -> Run:
        file = self.scratch / "saved.npz"
        output = self._run(program, [*arguments, "--save", str(file)], text)
        return Run(output, dict(np.load(file)))

    def _run(self, program: str, arguments: list[str], text: str) -> str:
        command = [str(self.build / f"plait_{program}"), "--device", self.device, *arguments]
        environment = os.environ | {"PLAIT_CACHE_DIR": str(self.scratch / "kernels")}
        output = subprocess.run(
            command, input=text.encode(), stdout=subprocess.PIPE, env=environment, check=True
        )
        return output.stdout.decode()
