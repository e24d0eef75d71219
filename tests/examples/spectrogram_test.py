"""Holds the C program that PLAIT_SPECTROGRAM names against the definition of a log-mel spectrogram."""

import array
import cmath
import math
import os
import random
import subprocess
import unittest

RATE, LENGTH, HOP, BANDS = 16000, 400, 160, 80
PEAKS = [700 * math.expm1(band * math.log1p(RATE / 2 / 700) / (BANDS + 1)) for band in range(BANDS + 2)]


def run(data: bytes, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([os.environ["PLAIT_SPECTROGRAM"], *arguments], input=data, capture_output=True)


def expected(samples: list[int], frame: int) -> list[float]:
    period = 2 * len(samples) - 2
    phases = [(frame * HOP + j - LENGTH // 2) % period for j in range(LENGTH)]
    windowed = [
        samples[min(phase, period - phase)] / 32768 * math.sin(math.pi * j / LENGTH) ** 2
        for j, phase in enumerate(phases)
    ]
    power = {
        k * RATE / LENGTH: abs(
            sum(x * cmath.exp(-2j * math.pi * j * k / LENGTH) for j, x in enumerate(windowed))
        )
        ** 2
        for k in range(LENGTH // 2 + 1)
    }
    return [
        math.log10(
            sum(
                each * max(min((hertz - low) / (peak - low), (high - hertz) / (high - peak)), 0)
                for hertz, each in power.items()
            )
        )
        for low, peak, high in zip(PEAKS, PEAKS[1:], PEAKS[2:], strict=False)
    ]


class SpectrogramTest(unittest.TestCase):
    def test_takes_any_length(self) -> None:
        for count in (90, 3333, 480000):
            noise = random.Random(count)
            samples = [noise.randrange(-20000, 20000) for _ in range(count)]
            result = run(array.array("h", samples).tobytes())
            result.check_returncode()
            levels = array.array("f", result.stdout)
            last, floor = count // HOP, max(levels) - 8
            self.assertEqual(len(levels), (last + 1) * BANDS)
            for frame in {0, last // 2, last}:
                with self.subTest(count=count, frame=frame):
                    wanted = [max(level, floor) for level in expected(samples, frame)]
                    pairs = zip(levels[frame * BANDS : (frame + 1) * BANDS], wanted, strict=True)
                    self.assertLess(max(abs(got - level) for got, level in pairs), 2e-3)

    def test_draws_a_tone_as_a_bright_row(self) -> None:
        tone = [round(9000 * math.sin(2 * math.pi * PEAKS[51] * j / RATE)) for j in range(3200)]
        result = run(array.array("h", tone).tobytes(), "--image")
        kind, size, _, pixels = result.stdout.split(b"\n", 3)
        self.assertEqual((kind, size, len(pixels)), (b"P5", b"21 80", 21 * BANDS))
        column = pixels[10::21]
        self.assertEqual(column.index(max(column)), BANDS - 1 - 50)
        self.assertEqual((min(column), max(column)), (0, 255))

    def test_refuses_bad_input(self) -> None:
        for result, complaint in [
            (run(b""), b"empty"),
            (run(bytes(5)), b"inside a sample"),
            (run(bytes(4), "--loud"), b"usage"),
        ]:
            self.assertEqual(result.returncode, 1)
            self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
