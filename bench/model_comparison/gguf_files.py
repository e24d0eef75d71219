"""Writes a published GPT-2 or SmolLM2 as model.gguf, in its own dtype or as llama.cpp quantizes it.

usage: python -m model_comparison.gguf_files SOURCE plain|q4_0|q8_0 FOLDER
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch
from safetensors.torch import load_file

from model_comparison.llama_cpp_peer import silence_llama_cpp


def add_settings(writer: Any, config: dict[str, Any]) -> None:
    is_gpt2 = config["model_type"] == "gpt2"
    writer.add_block_count(config["n_layer" if is_gpt2 else "num_hidden_layers"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["n_positions" if is_gpt2 else "max_position_embeddings"])
    writer.add_embedding_length(config["n_embd" if is_gpt2 else "hidden_size"])
    writer.add_feed_forward_length(4 * config["n_embd"] if is_gpt2 else config["intermediate_size"])
    writer.add_head_count(config["n_head" if is_gpt2 else "num_attention_heads"])
    if is_gpt2:
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    else:
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: Any, source: Path, family: str) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    special = {each["content"] for each in tokenizer["added_tokens"] if each["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)  # with the chat template


def in_gguf_order(name: str, tensor: Any, config: dict[str, Any]) -> Any:
    if config["model_type"] == "gpt2":  # its dense layers are stored as [in, out]
        return tensor.t() if name.startswith("h.") else tensor
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # transformers rotates a feature with that half a head further on, and llama.cpp with the next.
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        return tensor.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
    return tensor


def add_tensors(writer: Any, source: Path, config: dict[str, Any]) -> None:
    if config["model_type"] == "gpt2":
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    else:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(source / "model.safetensors").items():
        if name.endswith(".attn.bias"):  # a causal mask
            continue
        tensor = in_gguf_order(name, stored, config).contiguous()
        new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if tensor.ndim == 2 and tensor.dtype == torch.bfloat16:
            writer.add_tensor(
                new_name, tensor.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16
            )
        else:
            writer.add_tensor(new_name, tensor.float().numpy())


def convert(source: Path, file: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(file, config["model_type"])
    add_settings(writer, config)
    add_tokenizer(writer, source, "gpt-2" if config["model_type"] == "gpt2" else "smollm")
    add_tensors(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(file: Path, kind: str) -> None:
    silence_llama_cpp()
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    quantized = file.with_stem(kind)
    if llama_cpp.llama_model_quantize(os.fsencode(file), os.fsencode(quantized), options) != 0:
        sys.exit(f"llama.cpp did not quantize {file}")
    quantized.replace(file)


def main(source: str, kind: str, folder: str) -> None:
    file = Path(folder, "model.gguf")
    convert(Path(source), file)
    if kind != "plain":
        quantize(file, kind)


if __name__ == "__main__":
    main(*sys.argv[1:])
