"""Opens the pages that PLAIT_PAGES writes in Chromium, and gives its graphs to Graphviz."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from browser import Browser

SKIPPED = 77

SOLVER = ["shared = x * 2;", "u = tanh(exp(shared));", "v = above + u + below;", "return sqrt(v - shared);"]
# As main.cc has it.
AWKWARD_PATH = b'</script>/<b>"q" \\N &amp; \xff.cc'
AWKWARD_NAME = '<b>"q" \\N &amp; \ufffd.cc'
AWKWARD_LINES = [
    b"exp(x); // </script><script>window.escaped = true</script>",
    b'<!-- <script> <img src=x onerror="window.escaped = true"> &lt;',
    b"\"\\u0041\\\" '\\' ${x} \xe2\x80\xa8 \xe2\x82\xac \xff\xc0",
]

folder = Path()


def find_program(*names: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return path
    reason = f"there is no {names[0]}: run tools/setup viewers"
    if os.environ.get("PLAIT_TEST_REQUIRE_VIEWERS"):
        raise AssertionError(reason)
    raise unittest.SkipTest(reason)


def write_pages() -> None:
    (folder / "solver.cc").write_text("\n".join(SOLVER))
    (folder / "loop.cc").write_text("step = cond(y.max() > 1, shrink, grow, y);\nfori_loop(0, 100, step, x);")
    awkward = folder / os.fsdecode(AWKWARD_PATH)
    awkward.parent.mkdir(parents=True)
    awkward.write_bytes(b"\r\n".join(AWKWARD_LINES))
    subprocess.run([os.environ["PLAIT_PAGES"]], cwd=folder, check=True)


class PageTest(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = Browser(find_program("chromium", "google-chrome"), folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def open(self, name: str) -> Browser:
        self.browser.open(folder / f"{name}.html")
        return self.browser

    def tearDown(self) -> None:
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(self.browser.seen("Log.entryAdded"), [])
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1, "the page alone")

    def chosen_nodes(self) -> list[str]:
        return self.browser.texts(".box.chosen text:first-of-type")

    def assert_current_launch(self, index: int) -> None:
        (title,) = self.browser.texts(".launch.current h3")
        self.assertTrue(title.startswith(f"launch {index}:"), title)

    def test_a_node_shows_its_line_and_its_code(self) -> None:
        page = self.open("stencil")
        self.assertIn("solver.cc:2 is stored: it is read by 3 shifted views", page.texts(".reason")[0])
        self.assertNotIn("sqrt", page.texts("#ir")[0] + page.texts("#code")[0])
        page.click(".box", "sqrt")
        self.assert_current_launch(1)
        self.assertEqual(page.texts("#source .chosen"), [SOLVER[3]])
        self.assertEqual(page.texts("#source .related"), [SOLVER[0], SOLVER[2], SOLVER[3]])
        self.assertIn("= sqrt(", page.texts("#ir .chosen")[0])
        self.assertIn("llvm.sqrt", page.texts("#code")[0])
        page.click(".box.port")
        self.assert_current_launch(0)
        self.assertEqual(self.chosen_nodes(), ["tanh"])

    def test_a_line_shows_its_nodes_in_each_launch(self) -> None:
        page = self.open("stencil")
        page.click("#source .row", "tanh")
        self.assertEqual(self.chosen_nodes(), ["exp", "tanh"])
        for launch in (0, 1, 0):
            page.click("#source .row", "x * 2")
            self.assert_current_launch(launch)
            self.assertEqual(len(self.chosen_nodes()), 2)

    def test_a_statement_shows_its_node_and_line(self) -> None:
        page = self.open("stencil")
        page.click("#ir .row", "= exp(")
        self.assertEqual(self.chosen_nodes(), ["exp"])
        self.assertEqual(page.texts("#source .chosen"), [SOLVER[1]])

    def test_a_value_shows_its_uses(self) -> None:
        page = self.open("stencil")
        page.click("#code .value", "%arguments")
        uses = page.texts("#code .chosen")
        self.assertGreater(len(uses), 1)
        self.assertEqual(set(uses), {"%arguments"})

    def test_names_and_source_stay_text(self) -> None:
        page = self.open("awkward")
        self.assertEqual(
            page.texts("#source .row"), [line.decode(errors="replace") for line in AWKWARD_LINES]
        )
        self.assertEqual(page.texts("#source h3"), [AWKWARD_NAME])
        self.assertEqual(
            page.evaluate("document.querySelector('#source h3').title"), f"</script>/{AWKWARD_NAME}"
        )
        page.click("#source .row")
        self.assertEqual(page.texts("#status"), [f"{AWKWARD_NAME}:1 is in launch 0"])
        self.assertEqual(page.texts("b, img"), [])
        self.assertIsNone(page.evaluate("window.escaped"))

    def test_two_thousand_nodes_whose_source_is_missing(self) -> None:
        page = self.open("chain")
        self.assertGreater(len(page.texts(".box:not(.port)")), 2100)
        self.assertIn("not found", page.texts("#source .note")[0])
        self.assertLess(page.evaluate("document.querySelectorAll('*').length"), 50000)
        overlaps = """[...document.querySelectorAll('.drawing')].some(drawing => {
            const all = [...drawing.querySelectorAll('rect')].map(e => e.getBoundingClientRect());
            return all.some(a => all.some(b =>
                a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
        })"""
        self.assertFalse(page.evaluate(overlaps))
        scrolls = "[...document.querySelectorAll('.drawing')].some(e => e.scrollWidth > e.clientWidth)"
        self.assertFalse(page.evaluate(scrolls))
        page.click("#source .row[data-number='2']")
        self.assert_current_launch(len(page.texts(".launch")) - 1)
        self.assertEqual(self.chosen_nodes(), ["floor"])
        self.assertTrue(page.is_visible(".box.chosen"))
        self.assertTrue(page.is_visible("#ir .chosen"))
        page.click("#previous")
        self.assert_current_launch(len(page.texts(".launch")) - 2)

    def test_a_gpu_page_has_gpu_code(self) -> None:
        page = self.open("gpu")
        self.assertIn("blocks of", page.texts(".launch dl")[0])
        is_ptx = page.texts("#language") == ["PTX"]
        self.assertIn(".entry" if is_ptx else "__global__", page.texts("#code")[0])

    def test_a_loop_holds_its_branch_and_their_launches(self) -> None:
        page = self.open("loop")
        self.assertEqual(page.texts("#graph > .step > h3"), ["loop 0: 100 iterationsloop.cc:2"])
        self.assertEqual(page.texts("#graph > .step > .step > h3"), ["branch 0loop.cc:1"])
        self.assertEqual(len(page.texts(".step .step .step > .launch")), 2)
        page.click("#source .row", "fori_loop")
        self.assertEqual(page.texts(".step .launch.related"), page.texts(".step .launch"))
        page.click(".box", "exp")
        self.assertTrue(any("= exp(" in statement for statement in page.texts("#ir .chosen")))
        page.click(".step > h3", "branch 0")
        self.assertIn("step = cond(", page.texts("#source .chosen")[0])

    def test_a_page_with_no_work(self) -> None:
        page = self.open("nothing")
        self.assertEqual(page.texts("#graph .note"), ["There is nothing to compute."])
        page.click("#next")


class DotTest(unittest.TestCase):
    def render(self, name: str) -> dict[str, list[list[str]]]:
        """The lines of text in each cluster, node and edge."""
        result = subprocess.run([find_program("dot"), "-Tsvg", folder / f"{name}.dot"], capture_output=True)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        found: dict[str, list[list[str]]] = {}
        for group in ElementTree.fromstring(result.stdout).iterfind(".//{*}g"):
            lines = [text.text or "" for text in group.iterfind("{*}text")]
            found.setdefault(group.attrib.get("class", ""), []).append(lines)
        return found

    def test_groups_by_launch(self) -> None:
        drawn = self.render("stencil")
        self.assertEqual(
            [lines[0] for lines in drawn["cluster"]],
            ["launch 0: kernel 0, solver.cc:1-2", "launch 1: kernel 1, solver.cc:1, 3-4"],
        )
        self.assertIn(["tanh", "f32[300, 300]", "solver.cc:2"], drawn["node"])
        self.assertNotIn("node", self.render("nothing"))

    def test_a_loop_and_a_branch_are_clusters(self) -> None:
        titles = [lines[0] for lines in self.render("loop")["cluster"]]
        self.assertIn("loop 0: 100 iterations, loop.cc:2", titles)
        self.assertIn("branch 0, loop.cc:1", titles)
        self.assertEqual(sum(title.startswith("if ") for title in titles), 2)

    def test_names_stay_text(self) -> None:
        self.assertIn(["exp", "f32[300, 300]", f"{AWKWARD_NAME}:1"], self.render("awkward")["node"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        write_pages()
        result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED if result.skipped else 0)
