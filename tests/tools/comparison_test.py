"""Tests the benchmark's time limit, with a made-up clock and made-up contenders."""

import io
import json
import unittest
from contextlib import redirect_stdout
from unittest import mock

from comparison import __main__ as comparison
from comparison.measurement import Measurement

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


if __name__ == "__main__":
    unittest.main()
