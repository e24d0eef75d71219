"""Holds the C program that PLAIT_AUDIO_FILTER names against the response that its filter should have."""

import array
import cmath
import math
import os
import random
import subprocess
import unittest

RATE = 48000
CUTOFF = 4000
ORDER = 8


def run(data: bytes, *arguments: object) -> subprocess.CompletedProcess[bytes]:
    command = [os.environ["PLAIT_AUDIO_FILTER"], *map(str, arguments)]
    return subprocess.run(command, input=data, capture_output=True)


def filtered(left: list[float], right: list[float]) -> tuple[list[float], list[float]]:
    samples = array.array("f", [sample for frame in zip(left, right, strict=True) for sample in frame])
    result = run(samples.tobytes(), CUTOFF, RATE)
    result.check_returncode()
    output = list(array.array("f", result.stdout))
    return output[0::2], output[1::2]


def expected(samples: list[float]) -> list[float]:
    """The same filter as a cascade of complex first-order sections, one for each pole."""
    warped = math.tan(math.pi * CUTOFF / RATE)
    signal = [complex(sample) for sample in samples]
    for number in range(ORDER):
        pole = warped * cmath.exp(1j * math.pi * (2 * number + ORDER + 1) / (2 * ORDER))
        before = last = 0j
        for index, sample in enumerate(signal):
            last = signal[index] = (warped * (sample + before) + (1 + pole) * last) / (1 - pole)
            before = sample
    return [sample.real for sample in signal]


def amplitude(samples: list[float]) -> float:
    return math.sqrt(2 * sum(sample * sample for sample in samples) / len(samples))


class AudioFilterTest(unittest.TestCase):
    def test_takes_any_length_and_keeps_its_state_between_blocks(self) -> None:
        for frames in (0, 1, 37, 4096, 10001):
            with self.subTest(frames=frames):
                noise = random.Random(frames)
                left, right = ([noise.uniform(-1, 1) for _ in range(frames)] for _ in range(2))
                got_left, got_right = filtered(left, right)
                pairs = zip(got_left + got_right, expected(left) + expected(right), strict=True)
                self.assertLess(max((abs(got - wanted) for got, wanted in pairs), default=0), 1e-5)

    def test_halves_the_power_at_the_cutoff_and_stops_a_higher_tone(self) -> None:
        left, right = (
            [math.sin(2 * math.pi * hertz * frame / RATE) for frame in range(9600)]
            for hertz in (CUTOFF, 16000)
        )
        at_cutoff, higher = filtered(left, right)
        self.assertAlmostEqual(amplitude(at_cutoff[4800:]), math.sqrt(0.5), places=4)
        self.assertLess(amplitude(higher[4800:]), 1e-5)

    def test_refuses_bad_input(self) -> None:
        for result, complaint in [
            (run(b"", 30000, RATE), b"below half"),
            (run(b"", "low", RATE), b"positive number"),
            (run(bytes(12), CUTOFF, RATE), b"inside a frame"),
            (run(b""), b"usage"),
        ]:
            self.assertEqual(result.returncode, 1)
            self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
