"""What the contenders are asked to do, and how a peer times it."""

import statistics
from collections.abc import Callable

from comparison.peer import seconds_of

PREFILL, DECODE, SHORT_PROMPT = 512, 64, 16
WINDOW = 512  # the tokens that a model sees at a time for its perplexity

# The commands, by their titles.
LANGUAGE_WORK = {"a decoded token": f"decode {DECODE}", f"prefill of {PREFILL}": f"prefill {PREFILL}"}
VISION_WORK = {"one image": "classify 1 15", "batch of 8": "classify 8 3"}


def time_calls(count: int, work: Callable[[], object]) -> float:
    return statistics.median(seconds_of(work) for _ in range(count))
