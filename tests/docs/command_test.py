"""Runs the manual's graph files, and its uses of the command that PLAIT_COMMAND names."""

import os
import struct
import unittest
from pathlib import Path

import onnx
from pages import BLOCKS, blocks_of
from scratch import ScratchTest, npy

PLAIT = Path(os.environ["PLAIT_COMMAND"])
SOFTMAX = BLOCKS["graph-files.md#an-example:plait"].text

STEP = """plait 1
size position
%cache: f32[32] = input
%x: f32[] = input
%new: f32[32] = update %cache, %x at [position]
%y = reduce sum %new axes [0]
output %new
output %y
"""

WINDOW = """plait 1
size n
size at

%x: f32[n] = input
%part: f32[2] = view %x[i0 + at]
output %part
"""


class CommandTest(ScratchTest):
    def write_floats(self, name, shape, values):
        (self.folder / name).write_bytes(npy("<f4", shape, struct.pack(f"<{len(values)}f", *values)))

    def write_model(self, name, nodes):
        header = '<ir_version: 10, opset_import: ["": 21]> model (float[batch, 2] x) => (float[batch, 2] y)'
        onnx.save(onnx.parser.parse_model(f"{header} {{ {nodes} }}"), self.folder / name)

    def test_the_error_of_a_model(self):
        nodes = """["/head/conv1"] a = DeformConv(x)  ["/head/conv2"] y = DeformConv(a)
            ["/stem/Pad"] b = Pad <mode = "mirror"> (x, x)"""
        self.write_model("model.onnx", nodes)
        error = self.attempt(PLAIT, "explain", "model.onnx").stderr
        self.assertIn(BLOCKS["onnx.md#what-is-refused:text"].text, error)

    def test_graph_files_parse(self):
        for block in blocks_of("plait"):
            with self.subTest(block.key):
                self.write("graph.plait", block.text)
                self.run_program(PLAIT, "opt", "graph.plait")

    def test_commands_run(self):
        self.write("softmax.plait", SOFTMAX)
        self.write("step.plait", STEP)
        self.write_floats("x.npy", (1, 2), [3, 3])
        self.write_model("model.onnx", "[weigh] y = Softmax(x)")
        self.write_floats("kv.npy", (32,), [0] * 32)
        self.write_floats("token.npy", (), [1])
        printed = ""
        for block in blocks_of("sh"):
            for line in block.text.splitlines():
                if line.startswith("plait "):
                    with self.subTest(line):
                        printed += self.run_shell(line, PATH=f"{PLAIT.parent}:{os.environ['PATH']}").stdout
        self.assertIn("[[0.5 0.5]]", printed)
        for name in (
            "softmax.html",
            "out/softmax.h",
            "out/libsoftmax.a",
            "out/libsoftmax.so",
            "out/libmodel.so",
        ):
            self.assertTrue((self.folder / name).exists(), name)

    def test_the_error_of_a_mistake(self):
        self.write("wrong.plait", SOFTMAX.replace("%x, %tops", "%x, %to"))
        error = self.attempt(PLAIT, "opt", "wrong.plait").stderr
        self.assertIn(BLOCKS["graph-files.md#an-example:text"].text, error)

    def test_the_error_of_bad_sizes(self):
        self.write("window.plait", WINDOW)
        self.write_floats("x.npy", (4,), [0] * 4)
        error = self.attempt(PLAIT, "run", "window.plait", "x.npy", "--size", "at=3").stderr
        self.assertIn(BLOCKS["graph-files.md#what-is-checked:text"].text, error)


if __name__ == "__main__":
    unittest.main()
