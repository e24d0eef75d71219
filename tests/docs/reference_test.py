"""Holds the reference, the public headers and the libraries against each other.

Declarations are read here with no help from the reference's generator, so that a fault of that shows.
"""

import os
import re
import subprocess
import sys
import unittest
from collections import Counter
from typing import NamedTuple

from pages import PAGES, ROOT

REFERENCE = ROOT / "docs/reference.md"
FUNCTION = re.compile(r"(operator(?:\(\)| bool|[^\w(]+)|[\w~]+)\((.*)\)")


class Declaration(NamedTuple):
    identity: tuple[str, int]  # the qualified name, and the number of parameters other than a last Caller
    is_public: bool
    needs_symbol: bool


def identity(scopes, name, parameters):
    count = 1
    while count:
        parameters, count = re.subn(r"<[^<>]*>|\([^()]*\)", "", parameters)
    listed = [each for each in parameters.split(",") if each]
    if listed and re.search(r"\b(Caller|NoList)\b", listed[-1]):
        listed.pop()
    return "::".join([*scopes, name]), len(listed)


def declarations(code):
    code = re.sub(r"(?s)\bconcept \w+ =.*?;\n", ";", code)  # whose requirements look like declarations
    code = re.sub(r'(?m)//.*|^#.*|".*"|(= |\b)\{[-\d, ]*\}|requires\(.*?\)', "", code)
    scopes = []  # for each open brace: a name, or None in a body; and whether what follows is public
    for text, end in re.findall(r"([^;{}]*)([;{}])", code):
        *labels, text = re.split(r"\b(public|private):", " ".join(text.split()))
        if labels:
            scopes[-1][1] = labels[-1] == "public"
        names = [name for name, _ in scopes]
        function = FUNCTION.search(text.partition(" : ")[0])
        # Neither an alias nor the definition of a method that its class has declared.
        is_new = function and not re.search(r"^\s*using |::$", text[: function.start()])
        if is_new and None not in names:
            outer = names[:-1] if text.strip().startswith("friend") else names
            is_public = all(is_open for _, is_open in scopes) and "detail" not in "".join(names)
            needs_symbol = end == ";" and not re.search(r"\b(template|inline)\b|= (default|delete)$", text)
            yield Declaration(identity(outer, *function.groups()), is_public, needs_symbol)
        if end == "{":
            opened = None if function else re.search(r".*\b(namespace|class|struct) ([\w:]+)", text)
            scopes.append([opened[2], opened[1] != "class"] if opened else [None, False])
        elif end == "}":
            scopes.pop()


def exported():
    libraries = [os.environ["PLAIT_LIBRARY"], os.environ["PLAIT_ONNX_LIBRARY"]]
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", *libraries], text=True)
    # Weak symbols are instances of inline functions and templates, which a caller compiles for itself.
    for symbol in set(re.findall(r"^\w+ T (plait::.*)", re.sub(r"\[abi:\w+\]", "", listing), re.M)):
        function = FUNCTION.search(symbol)
        yield identity(symbol[: function.start()].split("::")[:-1], *function.groups())


class ReferenceTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        headers = (ROOT / "frontend/include/plait").glob("*.h")
        cls.declared = [each for file in headers for each in declarations(file.read_text(encoding="utf-8"))]
        blocks = "".join(block.text for block in PAGES[REFERENCE].blocks)
        cls.listed = Counter(each.identity for each in declarations(f"namespace plait {{\n{blocks}}}"))
        cls.exported = Counter(exported())

    def test_it_is_up_to_date(self):
        fresh = subprocess.check_output([sys.executable, ROOT / "tools/make_reference.py"])
        self.assertTrue(fresh == REFERENCE.read_bytes(), "run: tools/make_reference.py > docs/reference.md")

    def test_it_has_every_exported_function(self):
        # Inline code calls these, so they are exported though they are not for users.
        internal = Counter(
            each.identity for each in self.declared if each.needs_symbol and not each.is_public
        )
        self.assertEqual(self.exported - internal - self.listed, Counter())

    def test_it_has_every_public_function_of_the_headers(self):
        self.assertEqual(
            {each.identity for each in self.declared if each.is_public} - set(self.listed), set()
        )

    def test_every_declared_function_is_exported(self):
        wanted = Counter(each.identity for each in self.declared if each.needs_symbol)
        self.assertEqual(
            wanted - self.exported, Counter(), "does the file that defines it include its header?"
        )
        self.assertEqual(self.exported - wanted, Counter(), "no public header declares these")


if __name__ == "__main__":
    unittest.main()
