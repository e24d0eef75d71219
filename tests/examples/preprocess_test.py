"""Holds the C program that PLAIT_PREPROCESS names against the same pipeline in plain Python."""

import array
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

MEANS = (0.485, 0.456, 0.406)
DEVIATIONS = (0.229, 0.224, 0.225)
TAPS = {-1: 0.25, 0: 0.5, 1: 0.25}


def expected_planes(pixels: bytes, height: int, width: int) -> list[float]:
    rows = range(height // 8, height - height // 8)
    columns = range(width // 8, width - width // 8)

    def pixel(row: int, column: int, channel: int) -> int:
        row = min(max(row, rows[0]), rows[-1])
        column = min(max(column, columns[0]), columns[-1])
        return pixels[(row * width + column) * 3 + channel]

    def blurred(row: int, column: int, channel: int) -> float:
        return sum(TAPS[i] * TAPS[j] * pixel(row + i, column + j, channel) for i in TAPS for j in TAPS)

    return [
        (blurred(row, column, channel) / 255 - MEANS[channel]) / DEVIATIONS[channel]
        for channel in range(3)
        for row in rows
        for column in columns
    ]


def preprocess(picture: bytes) -> tuple[subprocess.CompletedProcess[str], list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        source, planes = Path(folder, "picture.ppm"), Path(folder, "planes.f32")
        source.write_bytes(picture)
        planes.touch()
        command = [os.environ["PLAIT_PREPROCESS"], str(source), str(planes)]
        result = subprocess.run(command, capture_output=True, text=True)
        return result, list(array.array("f", planes.read_bytes()))


class PreprocessTest(unittest.TestCase):
    def test_takes_any_height_and_width(self) -> None:
        for height, width in [(1, 1), (2, 9), (37, 53), (64, 64), (200, 301)]:
            with self.subTest(height=height, width=width):
                pixels = random.Random(height).randbytes(height * width * 3)
                result, planes = preprocess(f"P6\n{width} {height}\n255\n".encode() + pixels)
                self.assertEqual(result.returncode, 0, result.stderr)
                pairs = zip(planes, expected_planes(pixels, height, width), strict=True)
                self.assertLess(max(abs(got - wanted) for got, wanted in pairs), 1e-5)

    def test_refuses_other_files(self) -> None:
        for picture, complaint in [(b"GIF89a", "not a binary PPM"), (b"P6 4 4 255 abc", "truncated")]:
            result, _ = preprocess(picture)
            self.assertEqual(result.returncode, 1)
            self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
