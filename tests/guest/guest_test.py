"""Runs the program that PLAIT_GUEST names, for what only a whole process shows: disk cache, start, exit."""

import os
import shutil
import stat
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GUEST = Path(os.environ["PLAIT_GUEST"])

# The result, the kernels compiled, and those read from disk.
COLD = [1065, 3, 0]
WARM = [1065, 0, 3]


class GuestTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.cache = self.home / ".cache" / "plait"

    def run_guest(self, *arguments: str, **variables: str) -> list[int]:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("PLAIT_", "XDG_"))
        }
        environment = {**inherited, "HOME": str(self.home), **variables}
        result = subprocess.run(
            [GUEST, *arguments], capture_output=True, text=True, env=environment, timeout=300
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return [int(word) for word in result.stdout.split()]

    def test_a_second_run_compiles_nothing(self) -> None:
        self.assertEqual([self.run_guest(), self.run_guest()], [COLD, WARM])
        self.assertEqual(stat.S_IMODE(self.cache.stat().st_mode), 0o700)
        self.assertEqual({stat.S_IMODE(file.stat().st_mode) for file in self.cache.iterdir()}, {0o600})
        shutil.rmtree(self.cache)
        self.assertEqual(self.run_guest(), COLD)

    def test_perf_is_given_the_names_of_kernels_if_asked(self) -> None:
        def names(**variables: str) -> list[str]:
            environment = {**os.environ, "HOME": str(self.home), **variables}
            with subprocess.Popen([GUEST], stdout=subprocess.DEVNULL, env=environment) as guest:
                self.assertEqual(guest.wait(), 0)
            path = Path(f"/tmp/perf-{guest.pid}.map")
            if not path.exists():
                return []
            self.addCleanup(path.unlink)
            return path.read_text().splitlines()

        self.assertEqual(names(), [])
        lines = names(PLAIT_PERF_MAP="1")
        self.assertEqual(len(lines), 3)
        for line in lines:
            self.assertRegex(line, r"^[0-9a-f]+ [1-9a-f][0-9a-f]* plait_\w*(sum|max)_f32_[0-9a-f]{4}$")

    def test_the_cache_can_be_turned_off(self) -> None:
        self.assertEqual(self.run_guest(PLAIT_CACHE="0"), COLD)
        self.assertEqual(list(self.home.iterdir()), [])
        self.run_guest()
        self.assertEqual(self.run_guest(PLAIT_CACHE="0"), COLD)

    @unittest.skipUnless(os.uname().machine == "x86_64", "names x86 processors")
    def test_another_target_has_entries_of_its_own(self) -> None:
        runs = [self.run_guest(PLAIT_CPU=cpu) for cpu in ("x86-64", "x86-64-v2", "x86-64")]
        self.assertEqual(runs, [COLD, COLD, WARM])

    def test_damaged_and_swapped_entries_are_replaced(self) -> None:
        self.run_guest()
        first, second, third = self.cache.glob("*.kernel")
        first.write_bytes(second.read_bytes())
        second.write_bytes(second.read_bytes()[:-1])
        third.write_bytes(third.read_bytes().replace(b"plait_", b"plaiT_"))
        self.assertEqual([self.run_guest(), self.run_guest()], [COLD, WARM])

    def test_a_folder_that_cannot_be_made_only_costs_time(self) -> None:
        (self.home / ".cache").touch()
        self.assertEqual([self.run_guest(), self.run_guest()], [COLD, COLD])

    def test_processes_share_a_new_folder(self) -> None:
        with ThreadPoolExecutor(6) as pool:
            for result, compiled, read in pool.map(lambda _: self.run_guest(), range(6)):
                self.assertEqual((result, compiled + read), (1065, 3))
        self.assertEqual(self.run_guest(), WARM)
        self.assertEqual(len(list(self.cache.iterdir())), 4)

    def test_static_destructors_evaluate(self) -> None:
        self.assertEqual(self.run_guest("late-only", PLAIT_CACHE="0"), [1065, 4])
        self.assertEqual(self.run_guest("late"), [*COLD, 1065, 4])
        self.assertEqual(self.run_guest("late"), [*WARM, 1065, 4])

    def test_children_that_are_forked_during_the_first_use_work(self) -> None:
        for cache in "011":
            self.assertEqual(self.run_guest("fork", PLAIT_CACHE=cache, PLAIT_THREADS="1"), [])


if __name__ == "__main__":
    unittest.main()
