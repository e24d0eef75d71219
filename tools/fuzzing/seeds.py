"""usage: seeds.py FORMAT FOLDER. Writes small valid files for a fuzzer of tensor files to start from."""

import io
import json
import struct
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path


def npy() -> Iterator[bytes]:
    for version, length, descriptor, shape, size in (
        (1, "<H", "<f4", (2, 3), 24),
        (2, "<I", ">i2", (), 2),
        (3, "<I", "|b1", (0,), 0),
    ):
        header = repr({"descr": descriptor, "fortran_order": version == 2, "shape": shape}).encode()
        yield b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(header)) + header + bytes(size)


def npz() -> Iterator[bytes]:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        for zip64 in (False, True):
            contents = io.BytesIO()
            with zipfile.ZipFile(contents, "w", method) as archive:
                for number, array in enumerate(npy()):
                    with archive.open(f"{number}.npy", "w", force_zip64=zip64) as member:
                        member.write(array)
            yield contents.getvalue()


def safetensors() -> Iterator[bytes]:
    header = {
        "__metadata__": {"format": "pt"},
        "a": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]},
        "b": {"dtype": "U8", "shape": [], "data_offsets": [8, 9]},
        "c": {"dtype": "I16", "shape": [0], "data_offsets": [8, 8]},
    }
    # The spaces leave room to edit the text without changing its length.
    for text in (json.dumps(header), json.dumps(header, indent=3)):
        yield struct.pack("<Q", len(text)) + text.encode() + bytes(9)


def shard_index() -> Iterator[bytes]:
    index = {"metadata": {"total_size": 9}, "weight_map": {"a": "1.safetensors", "b": "more/2.safetensors"}}
    yield json.dumps(index).encode()


def gguf() -> Iterator[bytes]:
    def text(content: bytes) -> bytes:
        return struct.pack("<Q", len(content)) + content

    values = [struct.pack("<I", kind) + bytes(size) for kind, size in enumerate([1, 1, 2, 2, 4, 4, 4, 1, 8])]
    values.append(struct.pack("<IIQIQ", 9, 9, 1, 8, 2) + text(b"a") + text(b"bc"))
    pairs = [text(bytes([65 + number])) + value for number, value in enumerate(values)]
    pairs.append(text(b"general.alignment") + struct.pack("<II", 4, 8))
    # Each has a type's number, and a row's elements and bytes.
    for kind, row, size in ((0, 2, 8), (2, 32, 18), (14, 256, 210), (10, 256, 84)):
        header = b"GGUF" + struct.pack("<IQQ", 3, 2, len(pairs)) + b"".join(pairs)
        header += text(b"a") + struct.pack("<IQIQ", 1, 4, 1, 0)
        header += text(b"b") + struct.pack("<IQQIQ", 2, row, 2, kind, 8)
        yield header + bytes(-len(header) % 8 + 8 + 2 * size)


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    seeds = {each.__name__: each for each in (npy, npz, safetensors, shard_index, gguf)}[name]
    for number, seed in enumerate(seeds()):
        Path(folder, f"seed-{number}").write_bytes(seed)
