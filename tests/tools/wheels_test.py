"""Loads NVRTC and cuBLASLt from folders that are laid out as NVIDIA's wheels are.

The fake driver, which PLAIT_FAKE_CUDA names, is both libraries. It runs only what its own NVRTC compiled.
PLAIT_CONTENDER names the benchmark's program, and PLAIT_PYTHON an interpreter that can import plait.
"""

import os
import shutil
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path
from unittest import mock

from comparison.lineup import Lineup

FAKE = Path(os.environ["PLAIT_FAKE_CUDA"])
CONTENDER = Path(os.environ["PLAIT_CONTENDER"])
PACKAGES = "venv/lib/python3.12/site-packages"

# Prints the files that are loaded once plait has looked for NVRTC.
PYTHON_PROGRAM = """
import contextlib, os, sys
sys.path[:0] = [os.getcwd(), *sys.argv[1:]]
import plait as pl
with contextlib.suppress(RuntimeError):
    pl.dump(pl.ones(2) * 2, stage="ptx")
print(open("/proc/self/maps").read())
"""


class WheelsTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()
        self.place("driver/libcuda.so.1").symlink_to(FAKE)
        self.variables = {
            "PLAIT_NVRTC": "",
            "PLAIT_CUBLASLT": "",
            "LD_LIBRARY_PATH": str(self.root / "driver"),
        }

    def place(self, name: str) -> Path:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def start_benchmark(self, *files: str, **variables: str) -> subprocess.CompletedProcess[str]:
        for file in files:
            self.place(f"{PACKAGES}/nvidia/{file}").symlink_to(FAKE)
        self.variables |= {"VIRTUAL_ENV": str(self.root / "venv"), **variables}
        result = subprocess.run(
            [CONTENDER, "cuda"], input="", capture_output=True, text=True, env=os.environ | self.variables
        )
        if "the real NVRTC, or its absence" in result.stderr and "PLAIT_TEST_REQUIRE_CUDA" not in os.environ:
            self.skipTest("there is no NVRTC")
        return result

    def test_a_cpp_program_finds_both(self) -> None:
        result = self.start_benchmark("cu13/lib/libnvrtc.so.13", "cu13/lib/libcublasLt.so.13")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertIn("and cuBLASLt", result.stdout)

    def test_the_comparison_passes_on_the_choice_of_libraries(self) -> None:
        result = self.start_benchmark(PLAIT_NVRTC=str(FAKE), PLAIT_CUBLASLT="0")
        self.assertIn("and no cuBLASLt", result.stdout)
        with (
            mock.patch.dict(os.environ, self.variables),
            closing(Lineup(CONTENDER, "cuda", self.root)) as lineup,
        ):
            self.assertEqual(lineup.describe("plait"), result.stdout.strip())

    @unittest.skipUnless("PLAIT_PYTHON" in os.environ, "the Python module is not built")
    def test_python_searches_its_packages_but_not_the_current_directory(self) -> None:
        def loaded(*folders: Path) -> str:
            command = [os.environ["PLAIT_PYTHON"], "-c", PYTHON_PROGRAM, *folders]
            return subprocess.check_output(command, cwd=self.root, text=True, env=os.environ | self.variables)

        for name in ("libnvrtc.so.13", "nvidia/cu13/lib/libnvrtc.so.13"):
            shutil.copy(FAKE, self.place(name))
        wheel = shutil.copy(FAKE, self.place(f"{PACKAGES}/nvidia/cu13/lib/libnvrtc.so.13"))
        self.assertNotIn(str(self.root), loaded())
        self.assertIn(str(wheel), loaded(self.root / PACKAGES))


if __name__ == "__main__":
    unittest.main()
