"""SmolLM2 in GGUF's quantized formats, beside llama.cpp on the same file: speed, and perplexity."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from pydoc_data.topics import topics

from comparison.report import line, shown
from model_comparison.lineup import Lineup
from model_comparison.work import LANGUAGE_WORK, PREFILL, WINDOW

KINDS = {"smollm2-q4_0": "q4_0", "smollm2-q8_0": "q8_0"}
MODES = {"plait": False, "plait --quantize-activations": True}
TARGET, PERPLEXITY_TARGET = 1.1, 0.01

COLUMNS = (
    "Quantized",
    "A decoded token ms",
    "llama.cpp / plait",
    f"Prefill of {PREFILL} ms",
    "llama.cpp / plait",
    "Perplexity",
    "Over llama.cpp's",
    f"{TARGET} times as fast, within {PERPLEXITY_TARGET:.0%}",
)


def sample_tokens(lineup: Lineup, file: Path, windows: int) -> str:
    """The text is from Python's language reference, which every Python has for its help()."""
    text = "\n".join(topics[name] for name in ("execmodel", "objects", "types", "specialnames"))
    tokens = lineup.programs.tokens(str(file), text, "--raw")
    if len(tokens) < windows * WINDOW:
        raise SystemExit(f"compare-models: the text has only {len(tokens) // WINDOW} windows")
    return " ".join(map(str, tokens[: windows * WINDOW]))


def perplexity_in_plait(lineup: Lineup, file: Path, tokens: str, quantizes: bool) -> float:
    command = [str(lineup.programs.build / "plait_generate"), str(file), "-", "--ids", "--perplexity"]
    command += ["--window", str(WINDOW), *(["--quantize-activations"] if quantizes else [])]
    output = subprocess.check_output(command, input=tokens, text=True, env=lineup.environment)
    found = re.match(r"perplexity: (\S+)", output)
    assert found, output
    return float(found[1])


def row(key: str, name: str, medians: list[dict[str, float]], perplexities: dict[str, float]) -> str:
    """There are medians for each kind of work. A cell is empty if what it takes was not measured."""

    def over_peer(figures: dict[str, float]) -> float | None:
        return figures[name] / figures["llama.cpp"] if name in MODES and "llama.cpp" in figures else None

    speedups = [ratio and 1 / ratio for ratio in map(over_peer, medians)]
    excess = None if (ratio := over_peer(perplexities)) is None else ratio - 1
    cells = []
    for seconds, speedup in zip(medians, speedups, strict=True):
        cells += [f"{1e3 * seconds[name]:.2f}", shown(speedup, ".2f")]
    cells += [shown(perplexities.get(name), ".3f"), shown(excess, "+.2%"), None]
    if excess is not None:
        is_met = abs(excess) <= PERPLEXITY_TARGET and all(each and each >= TARGET for each in speedups)
        cells[-1] = "met" if is_met else "missed"
    return line(f"{key}, {name}", *(cell or "" for cell in cells))


def rows(lineup: Lineup, key: str, folder: Path, windows: int, with_peers: bool) -> list[str]:
    file = lineup.gguf_file(folder, KINDS[key])
    perplexities = {}
    with ExitStack() as stack:
        ours = [lineup.start_plait(stack, name) for name in MODES]
        for contender in ours:
            contender.ask(f"quantize {MODES[contender.name]:d}")
            contender.ask(f"load {file}")
        theirs = lineup.start_llama_cpp(stack, file) if with_peers else []
        medians = [lineup.take_turns(ours + theirs, command) for command in LANGUAGE_WORK.values()]
        if windows:
            tokens = sample_tokens(lineup, file, windows)
            perplexities = {name: perplexity_in_plait(lineup, file, tokens, MODES[name]) for name in MODES}
            if theirs:
                perplexities["llama.cpp"] = float(theirs[0].ask(f"perplexity {tokens}"))
    return [row(key, name, medians, perplexities) for name in medians[0]]
