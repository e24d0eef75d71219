"""Holds the program that PLAIT_SPECTRAL_SOLVER names against what is known of two-dimensional flows."""

import math
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [os.environ["PLAIT_SPECTRAL_SOLVER"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def totals(output: str, name: str) -> list[float]:
    return [float(number) for number in re.findall(rf"{name} (\S+)", output)]


class SpectralSolverTest(unittest.TestCase):
    def test_cells_decay_as_the_exact_solution_does(self) -> None:
        output = run("--flow", "cells", "--grid", 32, "--viscosity", 0.1, "--time", 2).stdout
        first, last = totals(output, "energy")
        self.assertAlmostEqual(first, 0.25, places=9)
        self.assertAlmostEqual(last, 0.25 * math.exp(-0.8), places=9)

    def test_two_vortices_circle_each_other_and_conserve_what_they_must(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "flow.ppm"
            output = run("--grid", 32, "--viscosity", 0, "--time", 2.5, "--image", path).stdout
            kind, size, _, pixels = path.read_bytes().split(b"\n", 3)
        for name in ("energy", "enstrophy"):
            first, last = totals(output, name)
            self.assertAlmostEqual(last / first, 1, delta=1e-4)
        # They began side by side, so the right one is now above the middle and the left one below it.
        picture = output.splitlines()[2:]
        self.assertEqual({len(row) for row in picture}, {64})
        cores = {
            (y < 16, x >= 32) for y, row in enumerate(picture) for x, shade in enumerate(row) if shade == "@"
        }
        self.assertEqual(cores, {(True, True), (False, False)})
        self.assertEqual((kind, size, len(pixels)), (b"P6", b"32 32", 3 * 32 * 32))
        self.assertIn(b"\xff\x00\x00", pixels)

    def test_refuses_bad_options(self) -> None:
        for arguments in (("--grid", 2), ("--flow", "jet"), ("--viscosity", -1), ("--time", "nan")):
            result = run(*arguments)
            self.assertEqual(result.returncode, 1)
            self.assertIn(arguments[0], result.stderr)


if __name__ == "__main__":
    unittest.main()
