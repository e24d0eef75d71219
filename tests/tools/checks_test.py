"""Tests of the layer check, and of how clang-tidy is run and its verdicts are cached."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from checks import layers, tidy


class TreeTest(unittest.TestCase):
    def make_tree(self, files: dict[str, str]) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        for name, text in files.items():
            path = Path(folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return Path(folder.name)


class LayersTest(TreeTest):
    HEADERS = {
        "ir/op.h": "",
        "passes/fuse.h": "",
        "codegen/llvm/compile.h": "",
        "codegen/llvm/emit.h": "#include <llvm/IR/Value.h>",
        "frontend/record.h": "",
        "frontend/include/plait/tensor.h": "",
    }

    def violations(self, file: str, header: str) -> list[str]:
        root = self.make_tree({**self.HEADERS, file: f"#include {header}\n"})
        return list(layers.violations(root, Path(file)))

    def test_accepts_includes_that_follow_the_layers(self) -> None:
        for file, header in [
            ("passes/a.cc", '"ir/op.h"'),
            ("passes/a.cc", "<absl/strings/str_cat.h>"),
            ("runtime/a.cc", '"codegen/llvm/compile.h"'),
            ("codegen/llvm/math/a.cc", '"codegen/llvm/emit.h"'),
            ("frontend/a.cc", "<plait/tensor.h>"),
            ("frontend/include/plait/a.h", "<string_view>"),
            ("bench/a.cc", "<plait/tensor.h>"),
        ]:
            with self.subTest(file=file, header=header):
                self.assertEqual(self.violations(file, header), [])

    def test_rejects_the_others(self) -> None:
        for file, header, reason in [
            ("ir/a.cc", '"passes/fuse.h"', "ir may include only ir"),
            ("ir/a.cc", '"../passes/fuse.h"', "ir may include only ir"),
            ("codegen/a.cc", '"passes/fuse.h"', "only codegen, ir"),
            ("frontend/a.cc", '"passes/fuse.h"', "only frontend, ir, runtime"),
            ("runtime/a.cc", "<plait/tensor.h>", "runtime may include only"),
            ("runtime/a.cc", "<llvm/IR/Value.h>", "LLVM's headers stay"),
            ("runtime/a.cc", '"codegen/llvm/emit.h"', "LLVM's headers stay"),
            ("frontend/include/plait/a.h", '"ir/op.h"', "only frontend/include"),
            ("frontend/include/plait/a.h", "<absl/types/span.h>", "the standard library"),
            ("examples/a.cc", '"frontend/record.h"', "only examples, frontend/include"),
            ("elsewhere/a.cc", "<vector>", "in no layer"),
        ]:
            with self.subTest(file=file, header=header):
                [violation] = self.violations(file, header)
                self.assertIn(reason, violation)

    def test_command_fails_and_names_the_line(self) -> None:
        root = self.make_tree({**self.HEADERS, "ir/a.cc": '\n#include "passes/fuse.h"\n'})
        command = [sys.executable, "-m", "checks.layers", "ir/op.h", "ir/a.cc"]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("ir/a.cc:2: includes passes/fuse.h", result.stderr)


class FingerprintTest(TreeTest):
    FILES = {
        ".clang-tidy": "",
        "ir/a.cc": '#include "ir/a.h"',
        "ir/a.h": '#include "ir/b.h"',
        "ir/b.h": '#include "ir/a.h"',
        "ir/unrelated.h": "",
    }

    def fingerprint(self, edited: str | None = None, settings: str = "-O2") -> str:
        edits = {edited: self.FILES.get(edited, "") + "\n// edited"} if edited else {}
        return tidy.fingerprint(self.make_tree(self.FILES | edits), (Path("ir/a.cc"),), settings)

    def test_ignores_the_folder_and_unrelated_files(self) -> None:
        self.assertEqual(self.fingerprint(), self.fingerprint("ir/unrelated.h"))

    def test_follows_whatever_decides_the_verdict(self) -> None:
        self.assertNotEqual(self.fingerprint(), self.fingerprint(settings="-O0"))
        for file in ("ir/a.cc", "ir/a.h", "ir/b.h", ".clang-tidy", "ir/.clang-tidy"):
            with self.subTest(file=file):
                self.assertNotEqual(self.fingerprint(), self.fingerprint(file))


@unittest.skipUnless(shutil.which(tidy.CLANG_TIDY[0]), "there is no clang-tidy")
class BatchTest(TreeTest):
    FILES = {
        ".clang-tidy": "Checks: -*,clang-diagnostic-*,readability-duplicate-include\nWarningsAsErrors: '*'",
        "build/plait_batches/a.cc": '#include "ir/a.cc"\n#include "ir/b.cc"\n',
        "ir/a.h": "",
        "ir/a.cc": '#include "ir/a.h"\n',
        "ir/b.cc": '#include "ir/a.h"\n',
    }

    def check(self, edits: dict[str, str], *files: str) -> subprocess.CompletedProcess[str]:
        root = self.make_tree(self.FILES | edits).resolve()
        batch = root / "build/plait_batches/a.cc"
        entry = {"file": str(batch), "command": f"c++ -I{root} -Wall -o a.o -c {batch}"}
        (root / "build/compile_commands.json").write_text(json.dumps([entry]))
        command = [sys.executable, "-m", "checks.tidy", "--build=build", "--cache=cache", "ir/a.cc", *files]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    def test_files_may_include_the_same_header(self) -> None:
        result = self.check({}, "ir/b.cc")
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_findings_name_their_own_file_and_line(self) -> None:
        result = self.check({"ir/b.cc": '#include "ir/a.h"\n#include "ir/a.h"\nconst int kUnused = 1;\n'})
        self.assertEqual(result.returncode, 1)
        self.assertIn("ir/b.cc:2:1: error: duplicate include", result.stderr)
        self.assertIn("ir/b.cc:3:11: error: unused variable", result.stderr)

    def test_no_file_goes_unchecked(self) -> None:
        self.assertIn("ir/c.cc: no target compiles it", self.check({"ir/c.cc": ""}, "ir/c.cc").stderr)


if __name__ == "__main__":
    unittest.main()
