"""Measures GPT-2's decoding beside transformers. The weights are random, so nothing is downloaded."""

from contextlib import ExitStack, closing
from importlib.util import find_spec

from comparison.contender import Contender
from comparison.lineup import Lineup, environment_for
from comparison.measurement import Measurement
from comparison.workers import start_worker, turns
from comparison.workload import Workload

TOKENS = 64  # in each turn


def can_measure_decoding() -> bool:
    return find_spec("transformers") is not None


def measure_decoding(workload: Workload, lineup: Lineup, rounds: int) -> Measurement:
    """Its times are those of a token. transformers counts as the eager peer, and as the reference."""
    device, folder = lineup.device, lineup.folder
    with ExitStack() as stack:
        command = [str(lineup.program("plait_model_contender")), device]
        plait = stack.enter_context(
            closing(Contender("plait", command, folder, environment_for("plait", device, folder)))
        )
        arguments = ["model_comparison.peer", "float32", device]
        peer = stack.enter_context(
            closing(start_worker("eager", arguments, folder, environment_for("eager", device, folder)))
        )
        for contender in (plait, peer):
            contender.reply()
        peer.ask(f"make_gpt2 {folder / 'gpt2'}")
        logits = {}
        for contender in (plait, peer):
            contender.ask(f"load {folder / 'gpt2'}")
            logits[contender] = float(contender.ask(f"logit {TOKENS}"))  # This also warms it up.

        measured = Measurement(workload, {}, 0, 0, 0, 0)
        measured.errors["plait"] = abs(logits[plait] / logits[peer] - 1)
        for contender in turns([plait, peer], rounds):
            seconds = float(contender.ask(f"decode {TOKENS}"))
            measured.turn_seconds.setdefault(contender.name, []).append(seconds)
        return measured
