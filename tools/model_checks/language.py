"""Language models against transformers."""

import random
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import tokenizers
import torch
import transformers

from model_checks.programs import Programs, folder_of
from model_checks.verdict import Verdict, compare_logits, compare_tokens

GREEDY_TOKENS = 64
PROMPT = "Explain how a lighthouse keeper in 1890 kept the lamp burning through a storm."

FRAGMENTS = (
    *(
        "the",
        "The",
        "naïve",
        "nai\u0308ve",
        "Straße",
        "привет",
        "日本語",
        "한글",
        "\u1112\u1161\u11ab",
        "مرحبا",
        "हिन्दी",
    ),
    *("'s", "'S", "'ll", "'LL", "'re", "'", "''", "’d", "ſ", "_", "...", "?!", "$", "{}", "\\", "🙂", "👩‍🔬"),
    *("7", "2024", "3.14", "½", "²", "٣٤", "Ⅷ", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|", "|>"),
    *(
        " ",
        " ",
        " ",
        "  ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\xa0",
        "\x85",
        "\u180e",
        "\u2028",
        "\u3000",
        "\x1c",
        "\0",
    ),
)


def hard_text() -> str:
    """Fragments in any order, and now and then any character of a Unicode that all parties know."""
    generator = random.Random(0)
    known = [
        c for c in map(chr, range(0x30000)) if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cs", "Co")
    ]
    return "".join(generator.choice(known if generator.random() < 0.1 else FRAGMENTS) for _ in range(30_000))


def check_language_model(programs: Programs, model: str) -> Iterator[Verdict]:
    run = programs.generate(model, PROMPT, GREEDY_TOKENS)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(model))
    # transformers 5 rebuilds a tokenizer from the name of its class, which loses SmolLM2's rule for digits.
    # So the hard text goes to the library beneath it, which follows the file as transformers 4 did.
    as_published = tokenizers.Tokenizer.from_file(str(folder_of(model) / "tokenizer.json"))
    text = hard_text()
    yield compare_tokens("tokenizer", programs.tokens(model, text, "--raw"), as_published.encode(text).ids)

    prompt = PROMPT
    if tokenizer.chat_template:
        turns = [{"role": "user", "content": PROMPT}]
        prompt = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    prompt_tokens = tokenizer.encode(prompt, add_special_tokens=not tokenizer.chat_template)
    yield compare_tokens("prompt", run.arrays["prompt"].tolist(), prompt_tokens)

    network = transformers.AutoModelForCausalLM.from_pretrained(folder_of(model), dtype=torch.float32)
    # In place of the model's own settings, which may sample, and which end the text.
    network.generation_config = transformers.GenerationConfig(
        do_sample=False, max_new_tokens=GREEDY_TOKENS, output_logits=True, return_dict_in_generate=True
    )
    output = network.generate(torch.tensor([prompt_tokens]))
    tokens = output.sequences[0, len(prompt_tokens) :].tolist()
    yield compare_logits(run.arrays["logits"], torch.cat(output.logits).numpy())
    yield compare_tokens("greedy", run.arrays["tokens"].tolist(), tokens)
    expected = ("" if tokenizer.chat_template else PROMPT) + tokenizer.decode(tokens) + "\n"
    yield Verdict(run.text == expected, "the streamed text is the decoded one")


def write_random_qwen(folder: Path, generation: int) -> str:
    """A small checkpoint in bf16 shards, with a tokenizer of Qwen's kind that is trained on the spot."""
    tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator(
        [hard_text()], 2000, new_special_tokens=["<|im_start|>", "<|im_end|>"], show_progress=False
    )
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        f"qwen{generation}",
        vocab_size=len(tokenizer),
        hidden_size=96,
        intermediate_size=224,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=2,
        rope_theta=1e6,
        tie_word_embeddings=generation == 3,
        **({"head_dim": 48} if generation == 3 else {}),
    )
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(config)
    # As initialized, norms and biases would do nothing, and the text would be one token over and over.
    for name, parameter in network.named_parameters():
        parameter.data.normal_(1 if "norm" in name else 0, 0.15)
    network.to(torch.bfloat16).save_pretrained(folder, max_shard_size="300KB")
    return str(folder)
