"""Tests the benchmark's time limit and its targets, with a made-up clock and made-up contenders."""

import io
import json
import unittest
from contextlib import redirect_stdout
from unittest import mock

from comparison import __main__ as comparison
from comparison.measurement import Measurement, Run
from comparison.workload import Workload

SECONDS = {"axpy_chain": 10, "adam": 30, "softmax": 10, "mse": 10}


class TimeLimitTest(unittest.TestCase):
    def compare(self, *options):
        """The exit status and the report."""
        clock = mock.Mock()
        clock.monotonic.return_value = 0

        def measure(workload, _lineup, _method):
            clock.monotonic.return_value += SECONDS[workload.name]
            measured = Measurement(
                workload, {"plait": 1, "xla": 1}, 1, 0, 1, 1, errors={"plait": 0, "xla": 0}
            )
            measured.turn_seconds = {"plait": [1], "xla": [2]}
            return measured

        lineup = mock.MagicMock()
        lineup.describe = str
        workloads = [{"name": name, "group": "fusion", "inputs": []} for name in SECONDS]
        lineup["plait"].ask.return_value = json.dumps(workloads)
        status = 0
        with (
            mock.patch.multiple(comparison, time=clock, measure=measure, Lineup=lambda *_: lineup),
            mock.patch("sys.argv", ["compare", "--plait=none", "--extras=none", "--peers=xla", *options]),
            redirect_stdout(io.StringIO()) as report,
        ):
            try:
                comparison.main()
            except SystemExit as stop:
                status = stop.code
        return status, report.getvalue()

    def test_stops_if_the_longest_workload_would_not_fit_again(self):
        status, report = self.compare("--time-limit=69")
        self.assertEqual(status, 3)
        self.assertIn("| fusion | 2 | 2.00 |", report.lower())
        self.assertTrue(report.endswith("There was no time for: softmax mse\n"), report)

    def test_measures_all_if_there_is_time(self):
        for options in (["--time-limit=80"], []):
            status, report = self.compare(*options)
            self.assertEqual(status, 0)
            self.assertIn("| fusion | 4 | 2.00 |", report.lower())


class GpuTargetsTest(unittest.TestCase):
    def failures(self, name, group, share=None, **peers):
        """Of a run of one workload, on which plait takes a second."""
        measured = Measurement(Workload(name, group, []), {}, 1, 0, 1, 1, share_of_copy_rate=share)
        measured.turn_seconds = {"plait": [1]} | {peer: [seconds] for peer, seconds in peers.items()}
        return comparison.failures(Run("", "cuda", 1, [measured]))

    def test_each_ratio_fails_just_under_its_target(self):
        for name, group, target in [
            ("nbody", "fusion", 1.25),
            ("attention_bf16", "libraries", 0.8),
            ("attention_backward_bf16", "libraries", 0.8),
            ("conv_bf16", "libraries", 0.7),
            ("sort", "libraries", 0.7),
            ("cumsum", "libraries", 0.7),
            ("scatter_add", "libraries", 0.7),
            ("gpt2_decoding", "decoding", 3),
        ]:
            with self.subTest(name):
                self.assertEqual(self.failures(name, group, share=0.1, eager=target + 0.01), [])
                self.assertEqual(len(self.failures(name, group, eager=target - 0.01)), 1)

    def test_memory_bound_work_is_held_to_the_copy_rate(self):
        self.assertEqual(self.failures("adam", "fusion", share=0.935, eager=2), [])
        self.assertIn("adam 92.5%", self.failures("adam", "fusion", share=0.925, eager=2)[0])

    def test_only_tensor_cores_are_judged_against_pytorch_alone(self):
        self.assertEqual(self.failures("conv_bf16", "libraries", eager=1, xla=0.5), [])
        self.assertEqual(len(self.failures("sort", "libraries", eager=1, xla=0.5)), 1)


if __name__ == "__main__":
    unittest.main()
