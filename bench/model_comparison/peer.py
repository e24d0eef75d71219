"""PyTorch's side. Its arguments are a dtype and a device, cpu or cuda. It prints its versions, and then
answers each line of input with a number. That is its seconds, for all but the last:

make_gpt2 FOLDER      saves the smallest GPT-2, with random weights
load FOLDER           loads a language model or a classifier
prefill COUNT         from that many tokens to the likeliest next one
decode COUNT          the median of that many greedy steps, after a prompt of 16 tokens
classify BATCH CALLS  the median of that many calls, on images of 224 by 224
logit COUNT           the largest logit of the last of that many greedy steps, after that prompt
"""

import inspect
import sys
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers

from model_comparison.work import SHORT_PROMPT, time_calls


def time_on_device(count: int, work: Callable[[], object]) -> float:
    def finish() -> None:
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return time_calls(count, finish)


def save_random_gpt2(folder: Path) -> None:
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(transformers.GPT2Config()).save_pretrained(folder)


class Conversation:
    """Calls the model directly, since generate would add work of its own to each token."""

    def __init__(self, network: Any, prompt_length: int) -> None:
        self._network = network
        # transformers 5 is renaming it.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
        )
        self._cache = None
        self._tokens = torch.arange(prompt_length, device=network.device).unsqueeze(0)

    def step(self) -> Any:
        """Returns the logits."""
        output = self._network(
            self._tokens, use_cache=True, logits_to_keep=1, **{self._cache_name: self._cache}
        )
        self._cache = output[1]
        self._tokens = output.logits.argmax(-1)
        return output.logits


class Peer:
    def __init__(self, dtype: str, device: str) -> None:
        self._device = device
        self._dtype = getattr(torch, dtype)
        self._network: Any = None

    def obey(self, command: str, argument: str) -> float:
        if command == "load":
            return time_on_device(1, lambda: self._load(Path(argument)))
        if command == "make_gpt2":
            return time_calls(1, lambda: save_random_gpt2(Path(argument)))
        if command == "logit":
            conversation = Conversation(self._network, SHORT_PROMPT)
            for _ in range(int(argument)):
                conversation.step()
            return float(conversation.step().max())
        if command == "prefill":
            return time_on_device(1, Conversation(self._network, int(argument)).step)
        if command == "decode":
            conversation = Conversation(self._network, SHORT_PROMPT)
            conversation.step()
            return time_on_device(int(argument), conversation.step)
        batch, calls = map(int, argument.split())
        images = torch.randn(batch, 3, 224, 224, device=self._device)
        return time_on_device(calls, lambda: self._network(images))

    def _load(self, folder: Path) -> None:
        if "pretrained_cfg" in (folder / "config.json").read_text():
            import timm

            self._network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().to(self._device)
            return
        self._network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=self._dtype)
        # Loading may leave weights mapped at the file's alignment, at which PyTorch's kernels are slower.
        for parameter in self._network.parameters():
            parameter.data = parameter.data.clone()
        self._network.to(self._device)


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    vision = f", timm {version('timm')}" if find_spec("timm") else ""
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}{vision}", flush=True)
    peer = Peer(*sys.argv[1:])
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        with torch.inference_mode(command not in ("load", "make_gpt2")):
            print(peer.obey(command, argument), flush=True)


if __name__ == "__main__":
    main()
