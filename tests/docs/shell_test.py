"""Checks shell blocks without running them, since most build, install, download or measure."""

import os
import re
import shlex
import unittest

from pages import ROOT, blocks_of
from scratch import ScratchTest

SYSTEM_PROGRAMS = {"cmake", "pip", "sudo", "perf", "export"}
# Their blocks are run, by the test that names the block or, for plait, by command_test.py.
RUN_ELSEWHERE = {"cc", "c++", "plait"}
# Where a program's options are defined, if that is not in the script itself.
SOURCES = {
    "build/plait_accuracy": "tools/accuracy/main.cc",
    "build/plait_generate": "examples/models/generate.cc",
    "build/plait_gpt": "examples/training/gpt.cc",
    "build/plait_spectral_solver": "examples/spectral_solver/main.cc",
    "build/plait_spectrogram": "examples/spectrogram/main.c",
    "tools/train-digits": "examples/training/digits.cc",
}


def commands(block):
    """The words of each, from the program on."""
    for line in block.text.splitlines():
        for command in line.split("&&"):
            words = shlex.split(command, comments=True)
            while words and re.match(r"\w+=", words[0]):
                del words[0]
            if words:
                yield words


def text_of(*patterns):
    files = (file for pattern in patterns for file in ROOT.glob(pattern) if file.is_file())
    return "".join(file.read_text(encoding="utf-8") for file in files)


class ShellTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.commands = [words for block in blocks_of("sh") for words in commands(block)]

    def test_syntax(self):
        for block in blocks_of("sh"):
            with self.subTest(block.key):
                self.run_program("bash", "-n", "-c", block.text)

    def test_scripts_exist(self):
        for program, *_ in self.commands:
            if program not in SYSTEM_PROGRAMS | RUN_ELSEWHERE and not program.startswith("build/"):
                self.assertTrue(os.access(ROOT / program, os.X_OK), f"{program} is no script of this project")

    def test_targets_exist(self):
        if "PLAIT_TARGETS" not in os.environ:
            self.skipTest("this build leaves out examples or benchmarks")
        named = set()
        for program, *arguments in self.commands:
            if program.startswith("build/"):
                named.add(program.removeprefix("build/"))
            if program == "cmake" and "--target" in arguments:
                named.update(arguments[arguments.index("--target") + 1 :])
        self.assertEqual(named - set(os.environ["PLAIT_TARGETS"].split()), set())

    def test_options_exist(self):
        for program, *arguments in self.commands:
            if program in SYSTEM_PROGRAMS | RUN_ELSEWHERE:
                continue
            for option, _, value in (each.partition("=") for each in arguments if each.startswith("-")):
                if option == "--gtest_filter":
                    source = text_of(f"tests/{program.removeprefix('build/').removesuffix('_tests')}/*.cc")
                    wanted = rf"TEST\w*\({value.partition('.')[0]},"
                else:
                    source, wanted = text_of(SOURCES.get(program, program)), rf"(?<![\w-]){option}(?![\w-])"
                self.assertTrue(re.search(wanted, source), f"{program}: nothing defines {option} {value}")

    def test_variables_exist(self):
        readers = text_of("runtime/settings.cc", "tools/*", "tests/random/*", "cmake/*.cmake")
        named = set(re.findall(r"PLAIT_\w+", "".join(block.text for block in blocks_of("sh"))))
        self.assertEqual(named - set(re.findall(r"PLAIT_\w+", readers)), set())


if __name__ == "__main__":
    unittest.main()
