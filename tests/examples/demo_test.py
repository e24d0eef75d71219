"""Runs the demo program, which PLAIT_DEMO names, on the kinds of file that a newcomer may bring."""

import math
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path


def npy(descriptor: str, code: str, shape: tuple[int, ...]) -> bytes:
    """An array of alternating zeros and ones. `code` is the struct module's name for the dtype."""
    header = repr({"descr": descriptor, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    count = math.prod(shape)
    values = struct.pack(f"<{count}{code}", *(index % 2 for index in range(count)))
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + values


def run_demo(content: bytes, *options: str, fuse: str = "1") -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input.npy")
        file.write_bytes(content)
        command = [os.environ["PLAIT_DEMO"], *options, str(file)]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PLAIT_FUSE": fuse})


class DemoTest(unittest.TestCase):
    def test_takes_any_dtype_and_rank(self) -> None:
        for descriptor, code, shape in [
            ("<f4", "f", (3, 2)),
            ("<f8", "d", (2,)),
            ("<f2", "e", (2, 2)),
            ("|u1", "B", (2, 1, 3, 2)),
            ("|b1", "?", (3, 2)),
            ("<i8", "q", ()),
        ]:
            with self.subTest(dtype=descriptor, shape=shape):
                result = run_demo(npy(descriptor, code, shape), "--result")
                self.assertEqual(result.returncode, 0, result.stderr)
                # A row [0, 1] standardizes to [-1, 1], and the softmax of that is [0.1192, 0.8808].
                self.assertIn("0.119" if shape else "1.", result.stdout.split("== Result")[1])

    def test_explains_first_and_shows_ir_on_request(self) -> None:
        plain, ir = (run_demo(npy("<f4", "f", (8, 64)), *options).stdout for options in ([], ["--ir"]))
        self.assertIn("1 launch of 1 kernel", plain)
        self.assertLess(len(plain.splitlines()), 16)
        self.assertIn("== Kernel IR ==\n# kernel 0", ir)

    def test_fusion_leaves_one_kernel_of_several(self) -> None:
        fused, unfused = (run_demo(npy("<f4", "f", (8, 64)), "--time", fuse=fuse) for fuse in "10")
        self.assertEqual(int(fused.stdout.split()[1]), 1)
        self.assertGreater(int(unfused.stdout.split()[1]), 5)

    def test_explains_what_is_wrong_with_a_file(self) -> None:
        for content, message in [
            (b"1,2,3\n", "input.npy"),
            (npy("<f4", "f", (4, 4))[:-1], "input.npy"),
            (npy("<f4", "f", (3, 0)), "no elements"),
        ]:
            with self.subTest(content=content):
                result = run_demo(content)
                self.assertEqual(result.returncode, 1)
                self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
