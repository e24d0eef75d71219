"""llama.cpp's side, through its C interface. Its argument says whether it uses flash attention: on or off. It
prints its version and instructions, and then obeys `load FILE`, `prefill` and `decode` as peer.py does, and:

perplexity TOKEN...   replies with that of every token but the first of each window of 512
"""

import logging
import os
import re
import sys

import llama_cpp
import numpy as np

from comparison.machine import THREADS
from comparison.workers import open_replies
from model_comparison.work import SHORT_PROMPT, WINDOW, time_calls


def silence_llama_cpp() -> None:
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)


class Model:
    def __init__(self, path: str, flash_attention: bool) -> None:
        model = llama_cpp.llama_model_load_from_file(
            os.fsencode(path), llama_cpp.llama_model_default_params()
        )
        if not model:
            sys.exit(f"llama.cpp cannot load {path}")
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = options.n_ubatch = WINDOW
        options.n_threads = options.n_threads_batch = THREADS
        options.flash_attn_type = (
            llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
            if flash_attention
            else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        self._context = llama_cpp.llama_init_from_model(model, options)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def prefill(self, count: int) -> float:
        self._forget()
        return time_calls(1, lambda: self._feed(list(range(count))).argmax())

    def decode(self, count: int) -> float:
        self._forget()
        tokens = [self._feed(list(range(SHORT_PROMPT))).argmax()]
        return time_calls(count, lambda: tokens.append(self._feed(tokens[-1:]).argmax()))

    def perplexity(self, tokens: list[int]) -> float:
        losses = []
        for window in np.reshape(tokens, (-1, WINDOW)):
            self._forget()
            logits = self._feed(window.tolist(), all_logits=True)[:-1].astype(float)
            logits -= logits.max(axis=1, keepdims=True)
            losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(WINDOW - 1), window[1:]])
        return float(np.exp(np.mean(losses)))

    def _forget(self) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)

    def _feed(self, tokens: list[int], *, all_logits: bool = False) -> np.ndarray:
        """Returns the logits after the last token, or after each. The next call overwrites them."""
        numbers = (llama_cpp.llama_token * len(tokens))(*tokens)
        batch = llama_cpp.llama_batch_get_one(numbers, len(tokens))
        if all_logits:
            batch.logits = np.ctypeslib.as_ctypes(np.ones(len(tokens), np.int8))
        if llama_cpp.llama_decode(self._context, batch) != 0:
            sys.exit("llama_decode failed")
        shape = (len(tokens) if all_logits else 1, self._vocabulary)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), shape)


def main(flash_attention: str) -> None:
    replies = open_replies()
    silence_llama_cpp()
    llama_cpp.llama_backend_init()
    features = re.findall(r"(\w+) = 1", llama_cpp.llama_print_system_info().decode())
    print(f"llama.cpp of llama-cpp-python {llama_cpp.__version__} ({' '.join(features)})", file=replies)
    for line in sys.stdin:
        match line.rstrip("\n").split(" ", 1):
            case ["load", path]:
                model = Model(path, flash_attention == "on")
                print(0, file=replies)
            case ["prefill", count]:
                print(model.prefill(int(count)), file=replies)
            case ["decode", count]:
                print(model.decode(int(count)), file=replies)
            case ["perplexity", tokens]:
                print(model.perplexity(list(map(int, tokens.split()))), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
