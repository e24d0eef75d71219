"""Tests of tools/gpu-check, with scripts in place of the programs that need a GPU."""

import os
import re
import subprocess
import tempfile
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "tools/gpu-check"
TESTS = ["ops", "contractions", "no-cublaslt", "tensor-cores", "ordering", "loops", "fft", "low-precision"]
TESTS += ["graphs", "models", "imports", "loops-2", "export"]
TESTS += [f"random-{seed}" for seed in (0, 1000, 2000, 3000, 1, 2, 3)]
TESTS += [f"spills-{shard}" for shard in range(4)]
TESTS += [f"{tool}-{part}" for tool in ("memcheck", "racecheck") for part in range(3)]
TESTERS = (
    "cuda_tests",
    "steps_tests",
    "random_tests",
    "export_tests",
    "workloads_tests",
    "compute-sanitizer",
)


class GpuCheckTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.log = self.folder / "log"
        for name in (*TESTERS, "plait_model_contender"):
            self.write(name, f'echo {name} "$@" with "$LD_LIBRARY_PATH"')
        self.write(
            "plait_contender", "echo plait with NVRTC /a/libnvrtc.so and cuBLASLt /b/lib/libcublasLt.so"
        )
        self.write_benchmark('echo benchmark "$@" in "$VIRTUAL_ENV"')

    def write(self, name: str, commands: str) -> None:
        (self.folder / name).write_text(f"#!/bin/sh\n{commands}\n")
        (self.folder / name).chmod(0o755)

    def write_benchmark(self, commands: str) -> None:
        self.write("python", f'if [ "$1" = -c ]; then echo /the/prefix; exit; fi\n{commands}')

    def check(self, *options: str) -> subprocess.CompletedProcess[str]:
        places = ["--prebuilt", self.folder, "--python", self.folder / "python", "--log", self.log]
        environment = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}
        return subprocess.run([SCRIPT, *places, *options], capture_output=True, text=True, env=environment)

    def verdicts(self, result: subprocess.CompletedProcess[str]) -> dict[str, str]:
        summary = result.stdout.partition("==== summary\n")[2]
        self.assertTrue(self.log.read_text().endswith(summary))
        return dict(line.split(maxsplit=1) for line in summary.splitlines())

    def test_runs_every_step_and_keeps_one_log(self) -> None:
        result = self.check()
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(list(self.verdicts(result)), ["libraries", *TESTS, "benchmark"])
        log = self.log.read_text()
        for name in TESTS:
            self.assertRegex(log, rf"==== {name}: passed in \d+ s\n.* --gtest_filter=")
        self.assertRegex(log, r"export_tests .* with /b/lib\b")
        self.assertRegex(result.stdout, r"benchmark -m comparison .* --time-limit 5\d\d in /the/prefix")

    def test_every_test_is_in_a_step_and_every_step_has_tests(self) -> None:
        sources = "".join(file.read_text() for file in SCRIPT.parents[1].glob("tests/cuda/*.cc"))
        tests = [".".join(names) for names in re.findall(r"TEST_[FP]\((\w+),\s*(\w+)\)", sources)]
        self.check()
        runs = re.findall(r"==== (\S+): .*\ncuda_tests .*--gtest_filter=(\S+)", self.log.read_text())
        covered = set()
        for name, patterns in runs:
            wanted, _, unwanted = patterns.partition("-")
            chosen = {
                test
                for test in tests
                if any(fnmatchcase(test, pattern) for pattern in (wanted or "*").split(":"))
                and not any(fnmatchcase(test, pattern) for pattern in unwanted.split(":"))
            }
            with self.subTest(name):
                self.assertTrue(chosen)
            covered |= chosen
        self.assertEqual(covered, set(tests))
        self.assertIn("CudaFft.RunsInSharedMemory", covered)

    def test_runs_the_chosen_steps(self) -> None:
        result = self.check("--steps", "graphs,benchmark", "--", "softmax", "--peers=xla")
        self.assertEqual(list(self.verdicts(result)), ["libraries", "graphs", "benchmark"])
        self.assertIn(" softmax --peers=xla in ", result.stdout)

    def test_cuts_off_a_test_and_goes_on(self) -> None:
        self.write("cuda_tests", "echo begun; exec sleep 100")
        result = self.check("--steps", "ops,benchmark", "--test-limit", "2")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(self.verdicts(result)["ops"], "FAILED: cut off after 2 s")
        self.assertIn("passed", self.verdicts(result)["benchmark"])
        self.assertIn("==== ops\nbegun", result.stdout)

    def test_starts_nothing_after_the_limit(self) -> None:
        self.write("cuda_tests", "exec sleep 100")
        verdicts = self.verdicts(self.check("--steps", "ops,benchmark", "--limit", "4"))
        self.assertEqual(verdicts["benchmark"], "NOT RUN: no time was left")

    def test_what_was_not_done_does_not_pass(self) -> None:
        self.write_benchmark("exit 3")
        self.write("compute-sanitizer", "echo Device not supported; exit 1")
        for run, verdict in (("benchmark", "INCOMPLETE"), ("memcheck-0", "NOT RUN")):
            result = self.check("--steps", run.removesuffix("-0"))
            self.assertEqual(result.returncode, 1)
            self.assertIn(verdict, self.verdicts(result)[run])

    def test_output_is_short_however_much_fails(self) -> None:
        flood = "seq 100000; exit 1"
        for name in TESTERS:
            self.write(name, flood)
        self.write_benchmark(flood)
        result = self.check()
        self.assertLess(len(result.stdout + result.stderr), 12_000)
        self.assertEqual(result.stdout.count("\n100000\n"), len(TESTS) + 1)
        self.assertEqual(self.log.read_text().count("\n1\n2\n"), len(TESTS) + 1)

    def test_stops_at_once_if_a_library_is_missing(self) -> None:
        self.write("plait_contender", "echo there is no working cuBLASLt >&2; exit 1")
        result = self.check()
        self.assertEqual(result.returncode, 1)
        self.assertIn("no working cuBLASLt", result.stderr)
        self.assertNotIn("cuda_tests", self.log.read_text())

    def test_refuses_bad_options(self) -> None:
        for options, complaint in [
            (["--steps", "ops,graph"], "no step 'graph'"),
            (["--steps"], "needs a value"),
            (["--limit", "0"], "number of seconds"),
            (["--test-limit", "1m"], "number of seconds"),
            (["--log", "/nowhere/log"], "cannot write"),
            (["--prebuilt", "/nowhere"], "no cuda_tests"),
            (["--python", "/nowhere/python"], "not a Python"),
        ]:
            with self.subTest(options):
                result = self.check(*options)
                self.assertEqual(result.returncode, 1)
                self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
