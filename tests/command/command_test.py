"""Runs the plait command, which PLAIT_COMMAND names, as a user would."""

import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

SOFTMAX = str(Path(__file__).parents[1] / "text/files/softmax.plait")
LOOPS = str(Path(__file__).parents[1] / "text/files/version_2.plait")
MEASURED = str(Path(__file__).parents[1] / "text/files/slices_in_loops.plait")

SHIFT = """plait 1
size n
size at typical 1
%x: f32[n] = input
%scale: f32[] = input
%part: f32[2] = view %x[i0 + at]
%y = mul %part, %scale
%total = reduce sum %x axes [0]
output %y
output %total
"""

WASTEFUL = """plait 1
%x: f32[2, 3] = input
%unused: f32[] = input
%t: f32[3, 2] = view %x[i1, i0]
%back: f32[2, 3] = view %t[i1, i0]
%a = neg %back
%b = neg %back
%sum = add %a, %b
%flat: f32[6] = view %sum[i0/3, i0%3]
output %flat
"""

# As PLAIT_CHECK writes one: every input has data.
REPLAY = """plait 1
size n0 typical 4
size n1 typical 2
%0: i32[n0] = input 0 expendable data [1, 2, 3, 4]
%1: i32[2] = input 1 strides [-n1] align 4 offset 2 data [7, 0, 9]
%2: i32[] = scalar 0 value 10
%3: i32[2] = mul %1, %2
%4: i32[n0] = update %0, %3 at [i0 + 1]
output %4
"""


def npy(shape: tuple[int, ...], *values: float) -> bytes:
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return (
        b"\x93NUMPY\x01\x00"
        + struct.pack("<H", 118)
        + header.encode()
        + struct.pack(f"<{len(values)}f", *values)
    )


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "shift.plait").write_text(SHIFT)
        (self.folder / "x.npy").write_bytes(npy((4,), 1, 2, 3, 4))
        (self.folder / "ten.npy").write_bytes(npy((), 10))

    def start(self, *words: str, stdin: str = "", **settings: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [os.environ["PLAIT_COMMAND"], *words],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.folder,
            env={**os.environ, "PLAIT_CACHE": "0", **settings},
        )

    def plait(self, *words: str, stdin: str = "", **settings: str) -> str:
        result = self.start(*words, stdin=stdin, **settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def floats_in(self, name: str, count: int) -> tuple[float, ...]:
        return struct.unpack(f"<{count}f", (self.folder / name).read_bytes()[-4 * count :])

    def test_every_command_has_help(self) -> None:
        for command in ("opt", "run", "explain", "view", "export", "cache"):
            self.assertIn(f"\n  {command} ", self.plait("--help"))
            self.assertIn(f"usage: plait {command} ", self.plait(command, "--help"))
        self.assertRegex(self.plait("--version"), r"^plait \d+\.\d+\.\d+ ")

    def test_opt_runs_only_the_chosen_passes(self) -> None:
        def ops(*passes: str) -> list[str]:
            text = self.plait("opt", "-", *passes, stdin=WASTEFUL)
            self.assertEqual(self.plait("opt", "-", stdin=text), text)
            return sorted(line.split(" = ")[1].split()[0] for line in text.splitlines() if " = " in line)

        self.assertEqual(ops(), ["add", "input", "input", "neg", "neg", "view", "view", "view"])
        self.assertEqual(
            ops("--passes=merge_common_nodes"), ["add", "input", "input", "neg", "view", "view", "view"]
        )
        self.assertEqual(ops("--passes", "all"), ["add", "input", "input", "neg", "view"])

    def test_opt_prints_a_stage_for_another_target(self) -> None:
        self.assertIn("launch", self.plait("opt", SOFTMAX, "--stage", "plan", "--size", "rows=64"))
        self.plait("opt", SOFTMAX, "--stage", "cuda", "--target", "sm_80", "-o", "softmax.cu")
        self.assertIn("__global__", (self.folder / "softmax.cu").read_text())

    def test_run_prints_or_saves_the_results(self) -> None:
        self.assertIn("result 0: f32[2]\n[20. 30.]\n", self.plait("run", "shift.plait", "x.npy", "ten.npy"))
        self.plait(
            "run", "shift.plait", "scale=ten.npy", "x.npy", "--size", "at=2", "-o", "y.npy", "-o", "total.npy"
        )
        self.assertEqual(self.floats_in("y.npy", 2) + self.floats_in("total.npy", 1), (30, 40, 10))

    def test_an_input_overrides_a_typical_size(self) -> None:
        (self.folder / "row.npy").write_bytes(npy((1, 2), 5, 5))
        self.plait("run", SOFTMAX, "row.npy", "-o", "y.npy")
        self.assertEqual(self.floats_in("y.npy", 2), (0.5, 0.5))

    def test_run_replays_in_place_as_the_evaluation_did(self) -> None:
        for check in "01":
            result = self.start("run", "-", stdin=REPLAY, PLAIT_CHECK=check, PLAIT_DUMP="plan")
            self.assertEqual(result.stdout, "result 0: i32[4]\n[ 1 90 70  4]\n", result.stderr)
            self.assertEqual(result.stderr.count(" launch "), 1, result.stderr)

    def test_run_reports_a_bad_index(self) -> None:
        graph = """plait 1
            %x: f32[4] = input {}
            %k: i64[2] = input data [1, 4]
            %at: i64[2] = check_index %k extent 4
            %y: f32[2] = gather %x, %at at [i1] below [4]
            output %y"""
        for data, files in (("", ["x.npy"]), ("data [1, 2, 3, 4]", [])):
            result = self.start("run", "-", *files, "-o", "y.npy", stdin=graph.format(data))
            self.assertEqual(result.returncode, 1)
            self.assertIn("the index 4 is out of range for an axis of extent 4", result.stderr)
            self.assertFalse((self.folder / "y.npy").exists())

    def test_explain_cites_the_graph_file(self) -> None:
        self.assertIn("softmax.plait:", self.plait("explain", SOFTMAX))

    def test_every_command_takes_loops_and_branches(self) -> None:
        (self.folder / "rows.npy").write_bytes(npy((2, 2), 1, -9, 2, 1))
        self.plait("opt", LOOPS, "--passes", "all", "-o", "simpler.plait")
        for file in (LOOPS, "simpler.plait"):
            words = ("rows.npy", "ten.npy", "--size", "t0=0", "-o", "states.npy", "-o", "last.npy")
            self.plait("run", file, *words, PLAIT_CHECK="1")
            self.assertEqual(
                self.floats_in("states.npy", 4) + self.floats_in("last.npy", 1), (0, 0, 2, 1, 16)
            )
        self.assertIn("branch 0", self.plait("explain", LOOPS))
        self.plait("view", LOOPS, "-o", "loops.html")
        self.assertIn("branch 0", (self.folder / "loops.html").read_text())

    def test_a_measured_size_is_run_and_explained_but_not_exported(self) -> None:
        graph = Path(MEASURED).read_text().replace("%count: i64[] = input", "%count: i64[] = input data [2]")
        (self.folder / "a.npy").write_bytes(npy((3, 3), *range(9)))
        self.assertIn("f32[2]\n[0. 4.]", self.plait("run", "-", "a.npy", stdin=graph, PLAIT_CHECK="1"))
        self.assertIn("measure: reads the extent k", self.plait("explain", MEASURED))
        self.assertIn("the extent 'k' depends on", self.start("export", MEASURED).stderr)

    def test_view_writes_a_page(self) -> None:
        self.assertEqual(self.plait("view", "shift.plait"), "shift.html\n")
        self.assertIn("shift.plait", (self.folder / "shift.html").read_text())

    def test_view_keeps_another_page_unless_it_is_named(self) -> None:
        (self.folder / "shift.html").write_text("<p>Mine</p>")
        self.assertIn("is not a page that plait wrote", self.start("view", "shift.plait").stderr)
        self.assertEqual((self.folder / "shift.html").read_text(), "<p>Mine</p>")
        self.plait("view", "shift.plait", "-o", "shift.html")
        self.plait("view", "shift.plait")

    def test_an_output_is_replaced_whole_or_is_a_stream(self) -> None:
        os.link(self.folder / "shift.plait", self.folder / "before.plait")
        self.plait("opt", "shift.plait", "-o", "shift.plait")
        self.assertEqual((self.folder / "before.plait").read_text(), SHIFT)
        printed = self.plait("opt", "before.plait", "-o", "/dev/stdout")
        self.assertEqual(printed, (self.folder / "shift.plait").read_text())

    def test_a_read_only_output_stops_all_writing(self) -> None:
        (self.folder / "ten.npy").chmod(0o444)
        for line in ("opt shift.plait -o ten.npy", "run shift.plait x.npy ten.npy -o x.npy -o ten.npy"):
            self.assertIn("ten.npy: it is read-only", self.start(*line.split()).stderr)
        self.assertEqual(self.floats_in("x.npy", 4) + self.floats_in("ten.npy", 1), (1, 2, 3, 4, 10))

    def test_export_writes_a_library(self) -> None:
        self.plait("export", "shift.plait", "--no-shared", "-o", "out")
        self.assertEqual(
            sorted(path.name for path in (self.folder / "out").iterdir()), ["libshift.a", "shift.h"]
        )
        self.plait("export", "-", "--name", "other", "--target", "aarch64", "--no-shared", stdin=SHIFT)
        self.assertIn("int other(", (self.folder / "other.h").read_text())

    def test_export_joins_several_files_in_one_library(self) -> None:
        for name, op in (("plus", "add"), ("times", "mul")):
            (self.folder / f"{name}.plait").write_text(
                f"plait 1\n%x: f32[2] = input\n%w: f32[2] = input data [3, 4]\n%y = {op} %x, %w\noutput %y\n"
            )
        line = "export plus.plait times.plait shift.plait --name all --size n=8 --weights-file --no-shared"
        self.plait(*line.split(), "--target", "aarch64,neoverse-n1")
        header = (self.folder / "all.h").read_text()
        for function in ("plus", "times", "shift", "open_weights", "set_target"):
            self.assertIn(f"int all_{function}(", header)
        self.assertEqual(
            (self.folder / "all.weights.safetensors").read_bytes().count(struct.pack("<2f", 3, 4)), 1
        )

    def test_cache_is_measured_and_cleared(self) -> None:
        folder = self.folder / "cache"

        def cached(*words: str) -> str:
            return self.plait(*words, PLAIT_CACHE="1", PLAIT_CACHE_DIR=str(folder))

        self.assertIn(f"folder: {folder}\nkernels: 0\nbytes: 0\n", cached("cache"))
        cached("run", "shift.plait", "x.npy", "ten.npy")
        sizes = [path.stat().st_size for path in folder.glob("*.kernel")]
        self.assertTrue(sizes)
        self.assertIn(f"kernels: {len(sizes)}\nbytes: {sum(sizes)}\n", cached("cache"))
        (folder / "notes.txt").touch()
        self.assertIn("kernels: 0\n", cached("cache", "clear"))
        self.assertEqual([path.name for path in folder.iterdir()], ["notes.txt"])
        folder.chmod(0o777)
        self.assertIn("is not used", self.start("cache", PLAIT_CACHE="1", PLAIT_CACHE_DIR=str(folder)).stderr)
        self.assertIn("is off", self.plait("cache"))

    def test_says_what_is_wrong(self) -> None:
        (self.folder / "bad.plait").write_text("plait 1\n%x: f33[] = input\n")
        run = "run shift.plait x.npy ten.npy"
        for line, status, message in [
            ("", 2, "expected a command"),
            ("compile", 2, "no command 'compile'"),
            ("opt", 2, "expected a graph file"),
            ("opt shift.plait more", 2, "one argument too many"),
            ("opt shift.plait --fast", 2, "no option --fast"),
            ("opt shift.plait --stage", 2, "needs a value"),
            ("opt shift.plait --stage ir", 2, "There are graph, optimized"),
            ("opt shift.plait --passes inline", 2, "There are widen_halves"),
            ("opt shift.plait --size n=-1", 2, "as in rows=128"),
            ("export shift.plait bad.plait", 2, "need --name"),
            ("export shift.plait ./shift.plait --name two", 2, "an entry point the name shift"),
            ("export shift.plait - --name two", 2, "from standard input"),
            ("cache wipe", 2, "expected 'clear'"),
            ("opt shift.plait --size m=1", 1, "There are [n, at]"),
            ("opt shift.plait --stage llvm --target z80", 1, "z80"),
            ("opt shift.plait -o nowhere/out", 1, "cannot write nowhere/out"),
            ("opt missing.plait", 1, "cannot open missing.plait"),
            ("opt .", 1, "cannot read ."),
            ("opt x.npy", 1, "with which a graph file starts"),
            ("opt bad.plait", 1, "bad.plait: line 2, column 5: expected a dtype, found 'f33'\n  %x: f33"),
            ("run shift.plait x.npy", 1, "takes 2 .npy files, not 1\n  x: f32[n]\n  scale: f32[]"),
            ("run shift.plait x.npy y=x.npy", 1, "no parameter 'y'"),
            ("run shift.plait x.npy x.npy", 1, "argument 1 (scale) is f32[4]"),
            ("run shift.plait x.npy shift.plait", 1, "shift.plait: "),
            (f"{run} --size at=3", 1, "line 6 of the graph: the view reads outside"),
            (f"{run} -o y.npy", 1, "has 2 results"),
        ]:
            with self.subTest(line=line):
                result = self.start(*line.split())
                self.assertEqual((result.returncode, result.stdout), (status, ""))
                self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
