"""Compiles the C fragments against real exports, and runs those for the CPU."""

import os
import platform
import unittest
from pathlib import Path

from fill import fill
from pages import BLOCKS
from scratch import ScratchTest

HERE = Path(__file__).parent
PLAIT = os.environ["PLAIT_COMMAND"]

LOOKUP = """plait 1
%table: f32[5] = input
%ids: i64[2] = input
%checked: i64[2] = check_index %ids extent 5
%y: f32[2] = gather %table, %checked at [i1] below [5]
output %y
"""

APPEND = """plait 1
size length
size position
%keys: f32[length, 1024] = input
%row: f32[1024] = input
%new: f32[length, 1024] = update %keys, %row at [position, i0]
output %new
"""


@unittest.skipUnless(platform.machine() == "x86_64", "the example exports for x86-64")
class CallerTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.run_program(os.environ["PLAIT_DOC_EXAMPLES"], "exporting")
        self.write("main.c", fill(HERE / "caller.c.in"))
        self.compile = BLOCKS["exporting.md#exporting:sh"].text.strip()

    def assert_normalizes(self):
        printed = self.run_program("./a.out").stdout
        if printed == "wrong target\n":
            self.skipTest("this CPU is older than the example's")
        self.assertEqual(printed, "5.000\n")

    def test_on_one_thread(self):
        self.run_shell(self.compile)
        self.assert_normalizes()

    def test_with_openmp(self):
        self.write("probe.c", "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n")
        if self.attempt("cc", "-fopenmp", "probe.c").returncode != 0:
            self.skipTest("cc has no OpenMP")
        self.run_shell(f"{self.compile} -fopenmp -Wall -Werror")
        self.assert_normalizes()


@unittest.skipUnless(platform.machine() == "x86_64", "the example exports for x86-64")
class WeightsTest(ScratchTest):
    def test_both_entry_points_read_the_file(self):
        self.run_program(os.environ["PLAIT_DOC_EXAMPLES"], "exporting_weights")
        self.write("main.c", fill(HERE / "weights_caller.c.in"))
        self.run_program("cc", "-Iout", "main.c", "out/libmodel.a", "-lm")
        self.assertIn(self.run_program("./a.out").stdout, ("258.000 258.000\n", "wrong target\n"))


class HeaderTest(ScratchTest):
    def test_it_names_aliases(self):
        self.write("append.plait", APPEND)
        self.run_program(PLAIT, "export", "append.plait", "--no-shared")
        header = (self.folder / "append.h").read_text(encoding="utf-8")
        self.assertIn(BLOCKS["exporting.md#in-place:text"].text.split(), map(str.split, header.splitlines()))

    def test_it_declares_the_check_of_indices_for_a_gpu(self):
        self.write("lookup.plait", LOOKUP)
        result = self.attempt(PLAIT, "export", "lookup.plait", "--no-shared", "--target", "sm_80")
        if result.returncode != 0 and "NVRTC" in result.stderr:
            self.excuse_from_cuda(result.stderr)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.write("main.c", fill(HERE / "gpu_caller.c.in"))
        self.run_program("cc", "-fsyntax-only", "main.c")


if __name__ == "__main__":
    unittest.main()
