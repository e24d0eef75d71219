"""The manual's links lead somewhere, and each of its blocks has a test."""

import re
import unittest
from pathlib import Path

from pages import BLOCKS, PAGES, ROOT, is_whole_program

REFERENCE = (
    ROOT / "docs/reference.md"
)  # whose blocks are the headers' own declarations: see reference_test.py


def links(page):
    prose = re.sub(r"`[^`]*`", "", page.prose)
    return [link for link in re.findall(r"\]\(([^)]*)\)", prose) if not re.match(r"https?://", link)]


def needs_a_test_of_its_own(block):
    """Other blocks are found by their language."""
    if block.language == "sh":
        return re.search(r"^(cc|c\+\+) ", block.text, re.M) is not None
    if is_whole_program(block) or block.path.name == "tutorial.md":
        return False
    return block.language not in ("python", "plait") and block.path != REFERENCE


class PagesTest(unittest.TestCase):
    def test_links_resolve(self):
        for path, page in PAGES.items():
            for link in links(page):
                with self.subTest(page=path.name, link=link):
                    file, _, anchor = link.partition("#")
                    target = (path.parent / file).resolve() if file else path
                    self.assertTrue(target.exists(), "there is no such file")
                    if anchor:
                        self.assertIn(anchor, PAGES[target].anchors)

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*?\]\((.*?)\) \|", PAGES[ROOT / "README.md"].prose, re.M)
        self.assertCountEqual([ROOT / link for link in listed], list(PAGES)[1:])

    def test_every_task_is_shown_in_both_languages(self):
        table = PAGES[ROOT / "README.md"].prose.partition("| Tasks |")[2].partition("\n\n")[0]
        tasks = re.findall(r"\]\((.*?)\)", table)
        self.assertIn("docs/training.md", tasks)
        for task in tasks:
            self.assertLessEqual(
                {"python", "cpp"}, {block.language for block in PAGES[ROOT / task].blocks}, task
            )

    def test_every_block_has_a_test(self):
        here = Path(__file__).parent
        tests = "".join(
            file.read_text(encoding="utf-8") for file in [*here.glob("*.in"), *here.glob("*_test.py")]
        )
        named = set(re.findall(r'["@]([\w-]+\.md#[\w-]+:\w+)', tests))
        untested = [
            f"{block.path}:{block.line}: {key}"
            for key, block in BLOCKS.items()
            if needs_a_test_of_its_own(block) and key not in named
        ]
        if untested:
            self.fail("Name each of these in a template or a test of tests/docs/:\n" + "\n".join(untested))


if __name__ == "__main__":
    unittest.main()
