"""The public declarations of C++ headers, with their comments. It relies on clang-format's spacing."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

WIDTH = 110
COMMENT = re.compile(r"//.*")
COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')
ACCESS = re.compile(r"(public|protected|private):")
AFTER_STATEMENT = re.compile(r";? *(//.*)?\n?")
CALLER = re.compile(r"(, )?(Caller( \w+)?|detail::NoList) = Caller::current\(\)")
# Forward declarations, friends that are types, inherited constructors, and definitions of declared methods.
SAYS_NOTHING = re.compile(r"(friend )?(class|struct) [\w:]+$|using \w+::\w+$|[^(=]* \w+::\w+\(")


@dataclass(frozen=True)
class Statement:
    above: list[str]  # comments and blank lines
    head: str  # on one line
    body: str | None  # between its braces
    beside: str  # the comment after it


def statement_ends(code: str, start: int) -> tuple[int, int]:
    """Where the head of the statement at `start` ends, and where its body does, if it has one."""
    if label := ACCESS.match(code, start):
        return label.end(), label.end()
    depth, body = 0, None
    for place in range(start, len(code)):
        sign = code[place]
        # The brace of an initializer follows a name or "= ".
        if depth == 0 and sign == "{" and code[place - 1] == " " and code[place - 2] != "=":
            body = place
        depth += (sign in "({") - (sign in ")}")
        if depth == 0 and body is not None:
            return body, place + 1
        if depth == 0 and sign == ";":
            return place, place
    raise ValueError(f"this statement has no end: {code[start : start + WIDTH]}")


def statements(text: str) -> Iterator[Statement]:
    code = COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), text)
    place = 0
    while code[place:].strip():
        start = len(code) - len(code[place:].lstrip())
        head_end, end = statement_ends(code, start)
        after = AFTER_STATEMENT.match(text, end)
        assert after
        yield Statement(
            above=[line.strip() for line in text[place:start].split("\n")[:-1]],
            head=" ".join(COMMENT.sub("", text[start:head_end]).split()),
            body=text[head_end + 1 : end - 1] if end > head_end else None,
            beside=f"  {after[1]}" if after[1] else "",
        )
        place = after.end()


def signature(head: str) -> str:
    head = CALLER.sub("", head.partition(" : ")[0])
    head = re.sub(r"detail::Located<([\w:]+)>", r"\1", head)
    return re.sub(r"\[\[nodiscard\]\] |\binline |\bdetail::|template <class = void> ", "", head)


def split_template(declaration: str) -> tuple[list[str], str]:
    """A long declaration has its template's parameters on a line of their own."""
    found = re.match(r"(template <(?:[^<>]|<[^<>]*>)*>) (.*)", declaration)
    return ([found[1]], found[2]) if found and len(declaration) >= WIDTH else ([], declaration)


def wrapped(declaration: str) -> list[str]:
    # No-break spaces keep each parameter whole.
    glued = re.sub(r"(?<!,) ", "\xa0", declaration)
    lines = textwrap.wrap(glued, WIDTH, subsequent_indent="    ", break_long_words=False)
    return [line.replace("\xa0", " ") for line in lines]


def described(statement: Statement) -> list[str]:
    """The lines of a public statement, or none if it is not for users."""
    head, body = statement.head, statement.body
    if body is not None and head.startswith("namespace"):
        if head.endswith("detail"):
            return []
        inner = public_lines(body)
        return inner if head == "namespace plait" else [f"{head.replace('plait::', '')} {{", *inner, "}"]
    if body is not None and head.startswith("enum"):
        return f"{head} {{{body}}};{statement.beside}".split("\n")
    if body is not None and head.startswith(("class", "struct")):
        members = public_lines(body, is_public=head.startswith("struct"))
        if not members:
            return [f"{head} {{}};"]
        label = [" public:"] if head.startswith("class") else []
        return [f"{head} {{", *label, *(f"  {line}".rstrip() for line in members), "};"]
    if SAYS_NOTHING.match(head):
        return []
    template, declaration = split_template(signature(head))
    *lines, last = wrapped(f"{declaration};")
    return [*template, *lines, last + statement.beside]


def public_lines(text: str, is_public: bool = True) -> list[str]:
    lines = []
    for statement in statements(text):
        if ACCESS.fullmatch(statement.head):
            is_public = statement.head == "public:"
        elif is_public and (own := described(statement)):
            lines += statement.above + own
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n").splitlines()


def code_of(header: Path) -> str:
    return re.sub(
        r"(?m)^#.*|^struct \w+;$", "", header.read_text(encoding="utf-8").split("#pragma once\n")[1]
    )


def sections(folder: Path) -> Iterator[str]:
    found = {}
    for header in sorted(folder.glob("*.h"), key=lambda each: (each.name != "tensor.h", each.name)):
        about = header.read_text(encoding="utf-8").split("#pragma once\n")[0]
        if lines := public_lines(code_of(header)):
            found[header.name] = about + "\n" + "\n".join(lines)
    yield ", ".join(f"[{name}](#{name.replace('.', '')})" for name in found) + "\n"
    for name, declarations in found.items():
        yield f"### {name}\n\n```cpp\n{declarations}\n```\n"
