"""Runs the programs that PLAIT_GENERATE and PLAIT_CLASSIFY name, on tiny models from a server of its own."""

import hashlib
import json
import math
import os
import struct
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

# Ã and © spell the two bytes of é. The model follows each token with the next, and the last ends the text.
TOKENS = ["a", "b", "Ã", "©", "c", "<|im_start|>", "<|im_end|>", "Ċ"]
END = 5
WEIGHTS = "model.safetensors"

KERNELS = tempfile.TemporaryDirectory()
unittest.addModuleCleanup(KERNELS.cleanup)

Arrays = dict[str, tuple[list[int], list[float]]]


def filled(value: float, *shape: int) -> tuple[list[int], list[float]]:
    return list(shape), [value] * math.prod(shape)


def safetensors(arrays: Arrays) -> bytes:
    header, data = {}, b""
    for name, (shape, values) in arrays.items():
        header[name] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [len(data), len(data) + 4 * len(values)],
        }
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def counting_weights() -> Arrays:
    """Its block adds nothing, so the logits are the output layer's column for the last token."""
    size = len(TOKENS)
    arrays = {
        "model.embed_tokens.weight": (
            [size, size],
            [float(i == j) for i in range(size) for j in range(size)],
        ),
        "lm_head.weight": (
            [size, size],
            [float(i == (j + 1) % size) for i in range(size) for j in range(size)],
        ),
    }
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        arrays[f"model.{name}.weight"] = filled(1, size)
    for name in [f"self_attn.{x}" for x in "qkvo"] + [f"mlp.{x}" for x in ("gate", "up", "down")]:
        arrays[f"model.layers.0.{name}_proj.weight"] = filled(0, size, size)
    return arrays


def as_json(**members: object) -> bytes:
    return json.dumps(members).encode()


def language_model() -> dict[str, bytes]:
    config = {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "hidden_size": len(TOKENS),
        "max_position_embeddings": 13,
        "bos_token_id": 0,
        "eos_token_id": END,
    }
    tokenizer = {
        "added_tokens": [{"id": number, "content": TOKENS[number]} for number in (5, 6)],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "decoder": {"type": "ByteLevel"},
        "model": {"vocab": {token: number for number, token in enumerate(TOKENS)}, "merges": []},
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": safetensors(counting_weights()),
    }


def gguf_model(**changes: object) -> bytes:
    """The same language model, with a chat template, and the token ab in place of c."""

    def text(content: str) -> bytes:
        return struct.pack("<Q", len(content.encode())) + content.encode()

    def typed(value: object) -> tuple[int, bytes]:
        if isinstance(value, list):
            items = [typed(each) for each in value]
            return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
        if isinstance(value, str):
            return 8, text(value)
        kind, code = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
        return kind, struct.pack(code, value)

    tokenizer = {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": [*TOKENS[:4], "ab", *TOKENS[5:]],
        "token_type": [1] * 5 + [3, 3, 1],
        "merges": ["a b"],
        "bos_token_id": 6,
        "eos_token_id": END,
    }
    metadata = {f"tokenizer.ggml.{key}": value for key, value in (tokenizer | changes).items()} | {
        "general.architecture": "llama",
        "llama.block_count": 1,
        "llama.attention.head_count": 2,
        "llama.embedding_length": len(TOKENS),
        "llama.context_length": 13,
        "llama.attention.layer_norm_rms_epsilon": 1e-6,
        "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}a",
    }
    names = ["token_embd", "output", "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]
    names += [f"blk.0.attn_{x}" for x in ("q", "k", "v", "output")]
    names += [f"blk.0.ffn_{x}" for x in ("gate", "up", "down")]
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(names), len(metadata)), b""
    for key, value in metadata.items():
        kind, encoded = typed(value)
        header += text(key) + struct.pack("<I", kind) + encoded
    for name, (shape, values) in zip(names, counting_weights().values(), strict=True):
        header += text(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += struct.pack(f"<{len(values)}f", *values)
    return header + bytes(-len(header) % 32) + data


def classifier() -> dict[str, bytes]:
    """Its convolutions give nothing, so the logits are the last layer's bias."""
    arrays = {"fc.weight": filled(0, 3, 1), "fc.bias": ([3], [math.log(p) for p in (0.2, 0.7, 0.1)])}
    for prefix, number in [("", 1)] + [(f"layer{stage}.0.", n) for stage in range(1, 5) for n in (1, 2)]:
        arrays[f"{prefix}conv{number}.weight"] = filled(0, 1, 1 if prefix else 3, 1, 1)
        for name in ("weight", "bias", "running_mean", "running_var"):
            arrays[f"{prefix}bn{number}.{name}"] = filled(1, 1)
    settings = {
        "input_size": [3, 4, 4],
        "interpolation": "bicubic",
        "crop_pct": 1,
        "mean": [0] * 3,
        "std": [1] * 3,
    }
    config = {"architecture": "resnet18", "pretrained_cfg": settings}
    return {"config.json": json.dumps(config).encode(), "model.safetensors": safetensors(arrays)}


class Hub(ThreadingHTTPServer):
    """Serves /OWNER/NAME/resolve/REVISION/FILE with the headers of huggingface.co."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.name = ""
        self.commits: dict[str, dict[str, bytes]] = {}
        self.refs: dict[str, str] = {}
        self.store: Hub | None = None  # to which requests for weights are redirected
        self.token: str | None = None
        self.names_commits = True
        # What befalls the next requests with this method and file: a status, no reply ("drop"), a reply that
        # breaks off ("cut") or lacks a byte ("short"), or a new commit on main ("push").
        self.faults: dict[tuple[str, str], list[int | str]] = {}
        # The method, the file, Range and Authorization.
        self.requests: list[tuple[str, str, str | None, str | None]] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name: str, files: dict[str, bytes], ref: str = "main") -> str:
        self.name = name
        self.refs[ref] = commit = f"{len(self.commits):040x}"
        self.commits[commit] = files
        return commit

    def downloads(self) -> list[tuple[str, str | None]]:
        return [(file, part) for method, file, part, _ in self.requests if method == "GET"]


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        hub = self.server
        name, _, revision, file = self.path[1:].rsplit("/", 3)
        hub.requests.append((self.command, file, self.headers["Range"], self.headers["Authorization"]))
        commit = hub.refs.get(unquote(revision), revision)
        fault = (hub.faults.get((self.command, file)) or [None]).pop(0)
        if fault == "push":
            hub.publish(name, language_model() | {WEIGHTS: b"other weights"})
        if fault == "drop":
            return
        if isinstance(fault, int):
            self.reply(fault, b"Not now", {"Retry-After": "0"})
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401, b"", {})
        elif name != hub.name or commit not in hub.commits:
            self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
        elif file not in hub.commits[commit]:
            self.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
        else:
            self.send_file(file, hub.commits[commit][file], commit, fault)

    def send_file(self, file: str, contents: bytes, commit: str, fault: str | None) -> None:
        git_name = hashlib.sha1(b"blob %d\0" % len(contents) + contents)
        tag = f'"{(hashlib.sha256(contents) if file == WEIGHTS else git_name).hexdigest()}"'
        headers = {"X-Repo-Commit": commit} if self.server.names_commits else {}
        if self.server.store and file == WEIGHTS:
            headers |= {"X-Linked-Etag": tag, "X-Linked-Size": str(len(contents))}
            return self.reply(302, b"Elsewhere", headers | {"Location": self.server.store.url + self.path})
        headers["ETag"] = tag
        length = 1000 if fault == "cut" else None
        if self.headers["If-Range"] != tag:
            return self.reply(200, contents[:-1] if fault == "short" else contents, headers, length)
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        if start >= len(contents):
            return self.send_error(416)
        headers["Content-Range"] = f"bytes {start}-{len(contents) - 1}/{len(contents)}"
        return self.reply(206, contents[start:], headers, length)

    def reply(self, status: int, body: bytes, headers: dict[str, str], length: int | None = None) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:length])

    def log_message(self, format: str, *args: object) -> None:
        pass


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.hub = self.start_hub()
        self.commit = self.hub.publish("owner/tiny", language_model())
        self.home = self.folder / "models/owner/tiny"
        self.weights = self.home / "snapshots" / self.commit / WEIGHTS
        self.environment = os.environ | {
            "HF_ENDPOINT": self.hub.url + "/",
            "HF_HUB_OFFLINE": "",
            "HF_TOKEN": "",
            "PLAIT_MODELS_DIR": str(self.folder / "models"),
            "no_proxy": "127.0.0.1",
            # These runs compile the same kernels, so they share a cache of their own.
            "PLAIT_CACHE": "1",
            "PLAIT_CACHE_DIR": KERNELS.name,
        }

    def start_hub(self) -> Hub:
        hub = Hub()
        self.addCleanup(hub.server_close)
        self.addCleanup(hub.shutdown)
        return hub

    def run_program(self, program: str, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [os.environ[program], *arguments]
        result = subprocess.run(
            command, capture_output=True, encoding="utf-8", input="ab", env=self.environment, cwd=self.folder
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def publish(self, changes: dict[str, bytes], ref: str = "main") -> str:
        return self.hub.publish("owner/tiny", language_model() | changes, ref)

    def generate(self, *arguments: str) -> str:
        return self.run_program("PLAIT_GENERATE", "owner/tiny", *arguments).stdout

    def assert_refused(self, message: str, *arguments: str, status: int = 1) -> None:
        self.assertIn(message, self.run_program("PLAIT_GENERATE", *arguments, status=status).stderr)


class GenerateTest(ProgramTest):
    def test_streams_whole_characters_until_the_end(self) -> None:
        self.assertEqual(self.generate("a"), "abéc\n")
        self.assertEqual(self.generate("-"), "abéc\n")
        self.assertEqual(self.generate(""), "béc\n")
        self.assertEqual(self.generate("a", "-n", "2"), "ab\ufffd\n")
        self.assertEqual(self.generate("a", "--top-k=1", "--seed", "5"), "abéc\n")

    def test_stops_where_the_context_is_full(self) -> None:
        result = self.run_program("PLAIT_GENERATE", "owner/tiny", "a", "--ignore-end", "--timings")
        self.assertEqual(result.stdout, "abéc<|im_start|><|im_end|>\nabéc<|im_start|>\n")
        self.assertIn("context of 13 tokens is full", result.stderr)
        self.assertIn("decoding: 12 tokens", result.stderr)
        self.assert_refused("14 tokens are more than the model's context", "owner/tiny", "a" * 14)

    def test_applies_the_chat_template(self) -> None:
        template = b"{{ eos_token }}{% for turn in messages %}{{ turn.content }}{% endfor %}a"
        config = as_json(chat_template="c", eos_token="<|im_end|>")
        self.publish({"chat_template.jinja": template, "tokenizer_config.json": config})
        self.assertEqual(self.generate("b", "--tokens", "--system", "c").split(), list("6410"))
        self.assertEqual(self.generate("b", "--tokens", "--raw"), "1\n")
        self.assertEqual(self.generate("b"), "béc\n")

    def test_refuses_a_template_before_fetching_weights(self) -> None:
        self.publish({"chat_template.jinja": b"{{ messages|pprint }}"})
        self.assert_refused("the filter 'pprint' is not implemented", "owner/tiny", "a")
        self.assertNotIn((WEIGHTS, None), self.hub.downloads())
        self.assertEqual(self.generate("a", "--raw"), "abéc\n")

    def test_adds_the_first_token_once(self) -> None:
        first = {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "first"}}, {"Sequence": {"id": "A"}}],
            "special_tokens": {"first": {"ids": [5]}},
        }
        tokenizer = as_json(**json.loads(language_model()["tokenizer.json"]), post_processor=first)
        self.publish({"tokenizer.json": tokenizer, "chat_template.jinja": b"a{{ messages[0].content }}"})
        self.assertEqual(self.generate("b", "--tokens").split(), list("01"))
        self.assertEqual(self.generate("b", "--tokens", "--raw").split(), list("51"))
        self.assertEqual(self.generate("<|im_start|>b", "--tokens", "--raw").split(), list("51"))

    def test_follows_the_generation_config(self) -> None:
        self.publish({"generation_config.json": as_json(eos_token_id=[6, 4], temperature=99, min_p=0.1)})
        self.assertEqual(self.generate("a"), "abé\n")
        self.assert_refused("'min_p' is 0.1", "owner/tiny", "a", "--top-p", "0.9")

        self.publish({"generation_config.json": as_json(do_sample=True, temperature=99)})
        self.assertEqual(self.generate("a"), self.generate("a", "--temperature", "99"))
        self.assertNotEqual(self.generate("a"), "abéc\n")
        self.assertEqual(self.generate("a", "--temperature", "0"), "abéc\n")

        self.publish({"generation_config.json": as_json(suppress_tokens=[1])})
        self.assert_refused("'suppress_tokens' is set", "owner/tiny", "a")

    def test_penalizes_tokens_of_the_prompt(self) -> None:
        # After any token, b is the likeliest and c is next.
        head = [value for value in (0, 1, 0, 0, 0.9, 0, 0, 0) for _ in TOKENS]
        weights = safetensors(counting_weights() | {"lm_head.weight": ([8, 8], head)})
        self.publish({WEIGHTS: weights, "generation_config.json": as_json(repetition_penalty=2)})
        self.assertEqual(self.generate("b", "-n", "2"), "bcb\n")
        self.assertEqual(self.generate("b", "-n", "2", "--penalty", "1"), "bbb\n")

    def test_takes_a_folder(self) -> None:
        for name, contents in language_model().items():
            (self.folder / name).write_bytes(contents)
        self.assertEqual(self.run_program("PLAIT_GENERATE", ".", "a").stdout, "abéc\n")
        (self.folder / "tokenizer.json").unlink()
        self.assert_refused("has no tokenizer.json", ".", "a")
        self.assert_refused("has no revisions", ".", "a", "--revision", "main")
        self.assertEqual(self.hub.requests, [])

    def test_takes_a_gguf_file(self) -> None:
        def output(*arguments: str) -> str:
            return self.run_program("PLAIT_GENERATE", "tiny.gguf", *arguments).stdout

        file = self.folder / "tiny.gguf"
        file.write_bytes(gguf_model())
        self.assertEqual(output("ab", "--tokens").split(), ["6", "4", "0"])
        self.assertEqual(output("ab"), "béab\n")
        self.assertEqual(output("--ids", "0 1").split(), ["2", "3", "4"])
        # After the norm, the right token's logit is the root of 8, and the other seven are 0.
        self.assertIn(f"perplexity: {1 + 7 * math.exp(-(8**0.5)):.4f}", output("--perplexity", "béab"))
        self.assert_refused("must hold tokens' numbers", "tiny.gguf", "--ids", "0 a")
        self.assert_refused("groups of 32 do not divide", "tiny.gguf", "a", "--quantize-activations")
        file.write_bytes(gguf_model(pre="llama-bpe"))
        self.assertEqual(output("b", "--raw", "--tokens").split(), ["6", "1"])
        file.write_bytes(gguf_model(model="llama"))
        self.assert_refused("'tokenizer.ggml.model' is \"llama\"", "tiny.gguf", "a")
        self.assertEqual(self.hub.requests, [])

    def test_refuses_bad_arguments(self) -> None:
        self.assert_refused("an argument is missing", "owner/tiny", status=2)
        self.assert_refused("no option --fast", "owner/tiny", "a", "--fast", status=2)
        self.assert_refused("-n needs a value", "owner/tiny", "a", "-n", status=2)
        self.assert_refused("--dtype is f32", "owner/tiny", "a", "--dtype", "i8", status=2)
        self.assert_refused("-n cannot be '3x'", "owner/tiny", "a", "-n", "3x")
        self.assert_refused("top-p must be", "owner/tiny", "a", "--top-p", "2")
        self.assert_refused("--revision takes", "owner/tiny", "a", "--revision", "../x")
        for name in ("../tiny", "a/b/c", "owner/tiny?x", ""):
            self.assert_refused("neither a folder nor a name", name, "a")
        self.assertEqual(self.hub.requests, [])


class DownloadTest(ProgramTest):
    def interrupt(self) -> None:
        self.hub.faults["GET", WEIGHTS] = ["cut", 403]
        self.assert_refused("cannot fetch", "owner/tiny", "a")
        self.assertFalse(self.weights.exists())
        self.hub.requests.clear()

    def assert_whole(self) -> None:
        self.assertEqual(self.generate("a"), "abéc\n")
        self.assertEqual(self.weights.read_bytes(), self.hub.commits[self.commit][WEIGHTS])
        self.assertEqual([path.name for path in self.weights.parent.glob("model.*")], [WEIGHTS])

    def test_shows_progress_and_fetches_once(self) -> None:
        self.assertRegex(
            self.run_program("PLAIT_GENERATE", "owner/tiny", "a").stderr, "model.safetensors: .* MB"
        )
        self.hub.requests.clear()
        self.assert_whole()
        self.assertEqual(self.hub.requests, [("HEAD", "config.json", None, None)])

    def test_resumes(self) -> None:
        self.interrupt()
        self.assert_whole()
        self.assertEqual(self.hub.downloads(), [(WEIGHTS, "bytes=1000-")])

    def test_retries(self) -> None:
        self.hub.faults = {("HEAD", "config.json"): ["drop", 429], ("GET", WEIGHTS): ["cut", 429, 503]}
        self.assert_whole()
        self.assertEqual(self.hub.downloads()[-4:], [(WEIGHTS, None)] + [(WEIGHTS, "bytes=1000-")] * 3)

    def test_gives_up_and_remembers_nothing(self) -> None:
        self.publish({"chat_template.jinja": b"c"})
        self.hub.faults["HEAD", "chat_template.jinja"] = [429] * 5
        self.assert_refused("HTTP status 429", "owner/tiny", "a")
        self.assertEqual(self.generate("a", "--tokens"), "4\n")

    def test_checks_the_size(self) -> None:
        self.hub.faults["GET", WEIGHTS] = ["short"]
        self.assert_whole()

    def test_restarts_if_the_file_has_changed(self) -> None:
        self.interrupt()
        self.hub.commits[self.commit][WEIGHTS] = safetensors({"extra": filled(0, 1)} | counting_weights())
        self.assert_whole()

    def test_restarts_if_the_part_is_too_long(self) -> None:
        self.interrupt()
        self.weights.with_suffix(".safetensors.part").write_bytes(bytes(100_000))
        self.assert_whole()

    def test_fetches_shards(self) -> None:
        files = language_model()
        del files["model.safetensors"]
        shards = {name: f"{number}.safetensors" for number, name in enumerate(counting_weights())}
        files |= {shards[name]: safetensors({name: array}) for name, array in counting_weights().items()}
        files["model.safetensors.index.json"] = json.dumps({"weight_map": shards}).encode()
        self.hub.publish("owner/tiny", files)
        self.assertEqual(self.generate("a"), "abéc\n")

    def test_refuses_a_shard_outside_the_folder(self) -> None:
        files = self.hub.commits[self.commit]
        del files[WEIGHTS]
        files[WEIGHTS + ".index.json"] = as_json(weight_map={"x": "../x.safetensors"})
        self.assert_refused("not a plain file name", "owner/tiny", "a")

    def test_sends_the_token_to_the_hub_alone(self) -> None:
        self.hub.token = "secret"
        self.assert_refused("needs HF_TOKEN", "owner/tiny", "a")
        self.hub.store = store = self.start_hub()
        store.publish("owner/tiny", language_model())
        self.environment["HF_TOKEN"] = "secret"
        self.assert_whole()
        self.assertEqual(store.requests, [("HEAD", WEIGHTS, None, None), ("GET", WEIGHTS, None, None)])

    def test_names_a_missing_model(self) -> None:
        self.assert_refused("/owner/other/resolve/main/config.json: HTTP status 404", "owner/other", "a")


class RevisionTest(ProgramTest):
    def keep_as_release_0_2_did(self, files: dict[str, bytes]) -> None:
        self.home.mkdir(parents=True)
        for name, contents in files.items():
            (self.home / name).write_bytes(contents)

    def test_takes_every_file_from_one_commit(self) -> None:
        self.hub.faults["GET", "config.json"] = ["push"]
        self.assertEqual(self.generate("a"), "abéc\n")
        self.assertNotEqual(self.hub.refs["main"], self.commit)

    def test_follows_the_branch_and_fetches_only_what_changed(self) -> None:
        self.generate("a")
        self.publish({"chat_template.jinja": b"b"})
        self.hub.requests.clear()
        self.assertEqual(self.generate("a"), "éc\n")
        self.assertEqual(self.hub.downloads(), [("chat_template.jinja", None)])

    def test_takes_a_named_revision(self) -> None:
        commit = self.publish({"chat_template.jinja": b"b"}, "refs/pr/1")
        self.assertEqual(self.generate("a", "--revision", "refs/pr/1"), "éc\n")
        self.assertEqual(self.generate("a"), "abéc\n")
        self.hub.requests.clear()
        self.assertEqual(self.generate("a", "--revision", commit), "éc\n")
        self.assertEqual(self.hub.requests, [])
        for unknown in ("v2", "f" * 40):
            self.assert_refused("HTTP status 404", "owner/tiny", "a", "--revision", unknown)

    def test_refuses_a_server_that_names_no_commit(self) -> None:
        self.hub.names_commits = False
        self.assert_refused("names no commit", "owner/tiny", "a")

    def test_asks_nothing_when_offline(self) -> None:
        self.generate("a")
        self.hub.requests.clear()
        self.environment["HF_HUB_OFFLINE"] = "True"
        self.assertEqual(self.generate("a"), "abéc\n")
        self.assert_refused("HF_HUB_OFFLINE is set", "owner/other", "a")
        self.assert_refused("HF_HUB_OFFLINE is set", "owner/tiny", "a", "--revision", "v2")
        self.assertEqual(self.hub.requests, [])

    def test_falls_back_on_the_last_whole_commit(self) -> None:
        self.generate("a")
        self.publish({WEIGHTS: b"other weights"})
        self.hub.faults["GET", WEIGHTS] = [403]
        self.assert_refused("HTTP status 403", "owner/tiny", "a")
        self.hub.faults["HEAD", "config.json"] = [503] * 5
        result = self.run_program("PLAIT_GENERATE", "owner/tiny", "a")
        self.assertEqual(result.stdout, "abéc\n")
        self.assertIn(f"Using commit {self.commit}", result.stderr)

    def test_adopts_only_the_old_files_that_are_the_commits(self) -> None:
        files = language_model()
        stale = files["config.json"].replace(b'"eos_token_id": 5', b'"eos_token_id": 4')
        self.keep_as_release_0_2_did(files | {"config.json": stale, "chat_template.jinja.absent": b""})
        self.publish({"chat_template.jinja": b"b"})
        self.assertEqual(self.generate("a"), "éc\n")
        self.assertEqual(self.hub.downloads(), [("config.json", None), ("chat_template.jinja", None)])
        self.assertEqual((self.home / "config.json").read_bytes(), stale)

    def test_runs_old_files_offline_and_says_so(self) -> None:
        self.keep_as_release_0_2_did(language_model())
        self.environment["HF_HUB_OFFLINE"] = "1"
        result = self.run_program("PLAIT_GENERATE", "owner/tiny", "a")
        self.assertEqual(result.stdout, "abéc\n")
        self.assertIn("files of an unknown commit", result.stderr)
        self.assertIn("chat_template.jinja was never fetched", result.stderr)
        self.assert_refused("HF_HUB_OFFLINE is set", "owner/tiny", "a", "--revision", self.commit)


class ClassifyTest(ProgramTest):
    def test_prints_classes_or_labels(self) -> None:
        commit = self.hub.publish("timm/resnet18.a1_in1k", classifier())
        (self.folder / "image.ppm").write_bytes(b"P6 9 5 255\n" + bytes(range(135)))
        (self.folder / "labels.txt").write_text("ant\nbee\ncat\n")
        result = self.run_program("PLAIT_CLASSIFY", "image.ppm")
        self.assertEqual(result.stdout, " 70.0%  class 1\n 20.0%  class 0\n 10.0%  class 2\n")
        self.hub.publish("timm/resnet18.a1_in1k", {"config.json": b"{}"})
        options = ["--labels", "labels.txt", "--top", "1", "--revision", commit]
        result = self.run_program("PLAIT_CLASSIFY", "image.ppm", *options)
        self.assertEqual(result.stdout, " 70.0%  bee\n")
        self.assertIn("not a whole JPEG", self.run_program("PLAIT_CLASSIFY", "labels.txt", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
