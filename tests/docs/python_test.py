"""Runs every Python block, and holds the reference against the imported module."""

import inspect
import re
import sys
import unittest
from types import ModuleType

from pages import BLOCKS, ROOT, blocks_of, output_of, without_times
from scratch import ScratchTest

import plait
from checks import readme_example

# Python gives these to a module or a class, whatever its author wrote.
AUTOMATIC = {*vars(ModuleType("any")), "__file__", "__path__", "__cached__", "__builtins__"}
AUTOMATIC |= {*vars(object), "__module__", "__annotations__"}


class PythonTest(ScratchTest):
    def test_every_block_runs(self):
        # tools/check-peers runs those that need PyTorch.
        for block in (each for each in blocks_of("python") if each.path.name != "pytorch.md"):
            with self.subTest(block.key):
                self.use_new_folder()
                self.write("block.py", block.text)
                printed = self.run_program(sys.executable, "block.py").stdout
                if block is BLOCKS["README.md#plait:python"]:
                    readme_example.check(printed)
                elif block.path.name == "tutorial.md":
                    self.assertEqual(without_times(printed), output_of(block))

    def test_the_training_program_resumes(self):
        self.write("train.py", BLOCKS["training.md#training:python"].text)
        self.write(
            "stopped.py", BLOCKS["training.md#training:python"].text.replace("item(), 300)", "item(), 250)")
        )
        unbroken = self.run_program(sys.executable, "train.py").stdout.splitlines()
        (self.folder / "run.safetensors").unlink()
        self.run_program(sys.executable, "stopped.py")
        self.assertEqual(self.run_program(sys.executable, "train.py").stdout.splitlines(), unbroken[2:])

    def test_the_reference_has_every_public_name(self):
        reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8").partition("\n## Python\n")[2]
        sections = dict(re.findall(r"^### (.*)\n((?:(?!#).*\n)*)", reference, re.M))

        def missing(names, heading):
            entries = set(re.findall(r"(?:^- |`, )`(?:\w+\.)?(\w+)", sections.get(heading, ""), re.M))
            public = (name for name in names if not name.startswith("_") or name.endswith("__"))
            return {f"{heading}: {name}" for name in public if name not in entries}

        classes = {name for name, value in vars(plait).items() if inspect.isclass(value)}
        extensions = {"fft", "linalg"}
        absent = missing(vars(plait).keys() - classes - extensions - AUTOMATIC, "Values and functions")
        for name in extensions:
            functions = inspect.getmembers(getattr(plait, name), inspect.isfunction)
            own = (key for key, function in functions if function.__module__ == f"plait.{name}")
            absent |= missing(own, f"plait.{name}")
        for name in classes:
            kind = getattr(plait, name)
            absent |= missing(getattr(kind, "__members__", vars(kind).keys() - AUTOMATIC), f"class {name}")
        self.assertEqual(absent, set())


if __name__ == "__main__":
    unittest.main()
