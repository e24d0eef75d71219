"""Runs the C++ fragments, which PLAIT_DOC_EXAMPLES holds, and compares the output that the manual shows."""

import os
import re
import unittest
import zipfile

from pages import BLOCKS
from scratch import ScratchTest, npy

EXAMPLES = os.environ["PLAIT_DOC_EXAMPLES"]


class CppTest(ScratchTest):
    def output(self, name):
        return self.run_program(EXAMPLES, name).stdout

    def assert_shown(self, key, found, varying=r"\A"):
        """But for what matches `varying`, which depends on the machine."""
        self.assertEqual(re.sub(varying, "", BLOCKS[key].text), re.sub(varying, "", found))

    def test_every_fragment_runs(self):
        for name in self.run_program(EXAMPLES).stdout.split():
            with self.subTest(name):
                self.use_new_folder()
                self.output(name)

    def test_shape_error(self):
        self.assert_shown("tensors.md#errors:text", self.output("shape_error"))

    def test_error_of_a_call(self):
        self.assert_shown("tracing.md#named-sizes:text", self.output("traced_error"))

    def test_bad_index(self):
        _, message = BLOCKS["indexing.md#bad-indices:cpp"].text.split("// IndexError: ")
        self.assertEqual(message, self.output("bad_index"))

    def test_file_errors(self):
        with zipfile.ZipFile(self.folder / "a.npz", "w") as archive:
            archive.writestr("format.npy", npy("|S3", (), b"csr"))
            archive.writestr("data.npy", npy("|u1", (), b"\7"))
        self.write(
            "model.safetensors", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\n"
        )
        self.assert_shown("files.md#errors-and-limits:text", self.output("file_errors"))

    def test_results_in_comments(self):
        comments = " ".join(re.findall(r"//.*", BLOCKS["ordering.md#scans-and-sorting:cpp"].text))
        self.assertEqual(re.findall(r"\d+", comments), re.findall(r"\d+", self.output("ordering")))

    def test_explanation(self):
        key, found = "inspecting.md#explain:text", self.output("explanation")
        target = r"(?<=kernels for )[^:]+"
        is_same_cpu = re.findall(target, found) == re.findall(target, BLOCKS[key].text)
        self.assert_shown(key, found, r"\d+ tasks" if is_same_cpu else f"{target}|, vectors of .*")

    def test_log_of_compiles(self):
        log = self.run_program(EXAMPLES, "growing", PLAIT_LOG_COMPILES="1").stderr
        self.assert_shown("inspecting.md#why-it-compiled:text", log, r"[\d.]+(?= ms)")

    def test_profile(self):
        def steady_words(table):  # Times order the rows, and a name ends in a hash of code for this CPU.
            header, *rows = (line.split() for line in table.splitlines())
            return header, sorted((row[0].rpartition("_")[0], row[1], row[7:]) for row in rows)

        shown = BLOCKS["inspecting.md#profiling:text"].text
        self.assertEqual(steady_words(shown), steady_words(self.output("profiling")))


if __name__ == "__main__":
    unittest.main()
