"""Builds small projects with cmake/unity.cmake, to see that a file means in a batch what it means alone."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

UNITY = Path(__file__).resolve().parents[2] / "cmake/unity.cmake"
CMAKE = os.environ.get("PLAIT_CMAKE", "cmake")
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(sample CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include([[{UNITY}]])
file(GLOB folders RELATIVE ${{PROJECT_SOURCE_DIR}} case*)
foreach(folder ${{folders}})
  add_executable(${{folder}}_program ${{folder}}/a.cc ${{folder}}/b.cc)
  target_include_directories(${{folder}}_program PRIVATE ${{PROJECT_SOURCE_DIR}})
  plait_batch_target(${{folder}}_program)
endforeach()
"""


def local(code: str) -> str:
    return f"namespace {{\n\n{code}\n\n}}  // namespace\n\n"


# The text of a.cc, b.cc and, if there is one, shared.h.
CLASHES = {
    "a function": (local("int f() { return 1; }"), local("int f() { return 2; }")),
    "an overload": (local("int f(int) { return 1; }"), local("int f(long) { return 2; }")),
    "a static function": ("static int f() { return 1; }\n", "static int f() { return 2; }\n"),
    "a constant outside the namespace": ("constexpr int kSize = 1;\n", local("const int kSize{2};")),
    "an array": (local("int table[2];"), local("alignas(16) int table[3];")),
    "a class": (local("class Builder final : Base {};"), local("struct Builder;")),
    "a template": (
        local("template <class T, int N = 1>\n[[nodiscard]] std::map<T, std::function<void(T)>>& f(T);"),
        local("const Long<A<B>>*\nf(int);"),
    ),
    "a pointer to a function": (local("int (*hook)(int) = nullptr;"), local("int hook = 1;")),
    "a second declarator": (local("constexpr int kRows = 1, kColumns = 2;"), local("int kColumns = 1;")),
    "an enumerator": (local("enum Side : int {\n  kLeft,\n  kRight,\n};"), local("int kRight = 1;")),
    "an alias": (local("using Kind = A::Kind;"), local("using Kind = B::Kind;")),
    "a using-declaration": (local("using a::x, a::y;"), "int g() { return y(); }\n"),
    "a using-directive": ("using namespace a;\n", ""),
    "a macro": ("#define SIZE 1\n", ""),
    "a second namespace": (local("int f();") + local("int g();"), local("int g();")),
    "a name after a quote": (local('char q = \'"\'; // "\nint f(const char* = "//");'), local("int f();")),
    "an overload of a header's function": (
        '#include "CASE/shared.h"\n' + local("int f(int) { return 1; }"),
        '#include "CASE/shared.h"\nint g() { return f(1); }\n',
        "int f(long);\n",
    ),
    "a function of the system": (local("int abs(int);"), "int g() { return abs(1); }\n"),
    "a name after a raw string": (
        local('auto text = R"(\n}  // namespace\n")";\nint f();'),
        local("int f();"),
    ),
    "a later header": (local("struct Tile {};"), '#include "CASE/shared.h"\n', "struct Tile {};\n"),
    "an earlier header": ('#include "CASE/shared.h"\n', local("struct Tile {};"), "struct Tile {};\n"),
}
FITS = {
    "other names": (local("int f() { return 1; }"), local("int g() { return 2; }")),
    "a member, a comment and a string": (local("int f();"), 'int g(A a) { return a.f("f"); }  // f\n'),
    "a variable in a function": (local("int rows();"), "int g(int rows) { return rows; }\n"),
    "a raw string": (local('auto text = R"c(\n#define A "\nint g();\n)c";'), local("int g();")),
    "the same using-declaration": (local("using a::x;"), local("using a::x;\nint g() { return x; }")),
    "a shared function": (
        '#include "CASE/shared.h"\nint f() { return 1; }\n',
        '#include "CASE/shared.h"\nint g() { return f(); }\n',
        "int f();\n",
    ),
}


class UnityTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        (self.root / "CMakeLists.txt").write_text(PROJECT)

    def write(self, case: str, texts: tuple[str, ...]) -> None:
        (self.root / case).mkdir(exist_ok=True)
        for name, text in zip(("a.cc", "b.cc", "shared.h"), texts, strict=False):
            (self.root / case / name).write_text(text.replace("CASE", case))

    def cmake(self, *arguments: str) -> None:
        result = subprocess.run([CMAKE, *arguments], cwd=self.root, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def units(self, case: str) -> int:
        entries = json.loads((self.root / "build/compile_commands.json").read_text())
        return sum(f"/{case}_program.dir/" in entry["command"] for entry in entries)

    def test_only_files_that_may_clash_are_kept_apart(self) -> None:
        cases = CLASHES | FITS
        for index, texts in enumerate(cases.values()):
            self.write(f"case{index}", texts)
        self.cmake("-B", "build")
        for index, name in enumerate(cases):
            with self.subTest(name):
                self.assertEqual(self.units(f"case{index}"), 2 if name in CLASHES else 1)

    def test_an_edit_that_adds_an_overload_splits_the_batch(self) -> None:
        second = local("int f(long) { return 2; }") + "int main() { return f(0); }\n"
        self.write("case", (local("int other(int) { return 1; }"), second))
        self.cmake("-B", "build")
        self.cmake("--build", "build")
        self.assertEqual(self.units("case"), 1)

        self.write("case", (local("int f(int) { return 1; }"), second))
        self.cmake("--build", "build")
        self.assertEqual(self.units("case"), 2)
        self.assertEqual(subprocess.run([self.root / "build/case_program"]).returncode, 2)


if __name__ == "__main__":
    unittest.main()
