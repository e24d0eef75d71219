"""Installs PLAIT_BUILD in a new home folder, and builds the manual's whole programs as it says to."""

import os
import re
import unittest

from pages import BLOCKS, ROOT, blocks_of, is_whole_program, output_of, without_times
from scratch import ScratchTest

from checks import readme_example

CMAKE = os.environ["PLAIT_CMAKE"]


class LinkingTest(ScratchTest):
    def install(self):
        prefix = self.folder / ".local"
        self.run_program(CMAKE, "--install", os.environ["PLAIT_BUILD"], "--prefix", prefix)
        return prefix

    def test_every_whole_program_with_find_package(self):
        prefix = self.install()
        self.write("CMakeLists.txt", BLOCKS["installing.md#linking:cmake"].text)
        self.write("my_program.cc", "")
        self.run_program(CMAKE, "-S", ".", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
        for block in filter(is_whole_program, blocks_of("cpp")):
            with self.subTest(block.key):
                self.write("my_program.cc", block.text)
                self.run_program(CMAKE, "--build", "built", "--clean-first")
                printed = self.run_program("built/my_program").stdout
                if block.path.name == "README.md":
                    readme_example.check(printed)
                else:
                    self.assertEqual(without_times(printed), output_of(block))

    def test_the_readme_with_pkg_config(self):
        if not (self.install() / "lib/pkgconfig").exists():
            self.skipTest("this build installs libraries elsewhere than in lib/")
        self.write("my_program.cc", readme_example.first_block("cpp"))
        self.run_shell(BLOCKS["installing.md#linking:sh"].text, HOME=str(self.folder))
        readme_example.check(self.run_program("./my_program").stdout)

    def test_fetch_content_is_as_in_the_package_test(self):  # which builds the whole library that way
        consumer = (ROOT / "tests/package/consumer/CMakeLists.txt").read_text(encoding="utf-8")
        shown = re.sub(r"<.*>", "${PLAIT_GIT_URL}", BLOCKS["installing.md#linking:cmake2"].text)
        shown = shown.replace("my_program", "consumer").splitlines()
        self.assertEqual(shown, [line for line in map(str.strip, consumer.splitlines()) if line in shown])


if __name__ == "__main__":
    unittest.main()
