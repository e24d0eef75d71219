"""usage: onnx_seeds.py FOLDER DICTIONARY. Writes ONNX's small node cases, and the names that they use."""

import sys
from pathlib import Path

from onnx_cases.cases import numeric_cases, prepared

MOST_BYTES = 2048


def main(folder: Path, dictionary: Path) -> None:
    folder.mkdir(exist_ok=True)
    words = set()
    for number, case in enumerate(numeric_cases()):
        model, _ = prepared(case, constants=number % 4 != 0, free_sizes=number % 3 == 0)
        if model.ByteSize() <= MOST_BYTES:
            (folder / case.name).write_bytes(model.SerializeToString())
        for node in model.graph.node:
            words |= {node.op_type, *(attribute.name for attribute in node.attribute)}
    # In a file, a name follows its length.
    dictionary.write_text("".join(f'"\\x{len(word):02x}{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
