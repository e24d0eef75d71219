"""Starts a pipeline's contenders, checks their results, and times them in turns."""

import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from comparison.contender import Contender, ContenderError
from comparison.lineup import environment_for
from comparison.workers import least_in_turns, start_worker
from pipeline_comparison import in_numpy
from pipeline_comparison.pipelines import PIPELINES, input_for

SCHEDULERS = ("Mullapudi2016", "Adams2019", "Li2018")
CONTENDERS = {"plait": ("plait",), "export": ("export",), "halide": SCHEDULERS, "opencv": ("opencv",)}

# OpenCV's resize has weights in fixed point, and its bilateral filter may round down.
OPENCV_TOLERANCES = {"resize": 1.0, "bilateral": 1.01}


@dataclass
class Measurement:
    name: str
    seconds: dict[str, float] = field(default_factory=dict)  # the least, by contender
    first_seconds: float | None = None  # plait's, as are the launches
    launches: int | None = None

    def fastest(self, *contenders: str) -> str | None:
        return min(self.seconds.keys() & contenders, key=self.seconds.__getitem__, default=None)

    def speedup(self, contender: str) -> float | None:
        peer = self.fastest(*SCHEDULERS, "opencv")
        return self.seconds[peer] / self.seconds[contender] if peer and contender in self.seconds else None


def check(contender: str, name: str, result: np.ndarray, image: np.ndarray, reference: np.ndarray) -> None:
    tolerance = PIPELINES[name].tolerance
    if contender == "opencv":
        tolerance = OPENCV_TOLERANCES.get(name, tolerance)
    if (result.dtype, result.shape) != (image.dtype, reference.shape):
        raise ContenderError(f"{contender}'s {name} is wrongly {result.dtype}{list(result.shape)}")
    error = np.abs(result - reference).max()
    if not error <= tolerance:
        raise ContenderError(f"{contender}'s {name} is {error:.3g} from the reference, over {tolerance}")


def start(contender: str, name: str, folder: Path) -> Contender:
    environment = environment_for("plait" if contender == "export" else contender, "cpu", folder)
    return start_worker(contender, ["pipeline_comparison.worker", contender, name], folder, environment)


def measure(name: str, contenders: list[str], rounds: int) -> Measurement:
    measured = Measurement(name)
    image = input_for(name)
    reference = getattr(in_numpy, name)(image.astype(np.float64))
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)
        np.save(folder / "input.npy", image)
        processes: list[Contender] = []
        for contender in contenders:
            if (contender, name) == ("opencv", "local_laplacian"):
                continue
            process = stack.enter_context(closing(start(contender, name, folder)))
            first_seconds = float(process.reply())
            check(contender, name, np.load(folder / "result.npy"), image, reference)
            if contender == "plait":
                measured.first_seconds, measured.launches = first_seconds, int(process.ask("launches"))
            processes.append(process)

        measured.seconds = least_in_turns(processes, rounds)
    return measured
