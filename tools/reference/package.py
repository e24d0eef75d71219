"""The public names of the Python package, read from its sources and its stub, with nothing built."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

SHORT_NAMES = {
    "Shape": "int | Extent | Sequence[int | str | Extent]",
    "Axes": "int | Sequence[int]",
    "Operand": "Tensor | float | Extent",
}
ABOUT_DTYPES = (
    "- `DTypeLike` is a `DType`, NumPy's dtype, a name like `'int8'`, or `bool`, `int` or `float`\n"
)
LEAST_GROUP = 4  # of functions that share a line because they share a signature

Definitions = list[tuple[str, ast.stmt]]


def is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def definitions(body: list[ast.stmt]) -> Definitions:
    found: Definitions = []
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.append((node.name, node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found += [(each.id, node) for each in ast.walk(target) if isinstance(each, ast.Name)]
    return [(name, node) for name, node in found if is_public(name)]


def module(folder: Path, name: str) -> list[ast.stmt]:
    (file,) = folder.glob(f"{name}.py*")
    return ast.parse(file.read_text(encoding="utf-8")).body


def exported(folder: Path) -> tuple[Definitions, Definitions]:
    """What the package has, and the other classes that its functions return."""
    top = module(folder, "__init__")
    found = definitions(top)
    others: dict[str, ast.ClassDef] = {}
    for node in top:
        if not isinstance(node, ast.ImportFrom) or not node.module or node.module == "plait":
            continue
        offered = definitions(module(folder, node.module.removeprefix("plait.")))
        names = [alias.name for alias in node.names]
        if names == ["*"]:
            listed = dict(offered).get("__all__")
            names = ast.literal_eval(listed.value) if isinstance(listed, ast.Assign) else list(dict(offered))
        found += [(name, each) for name, each in offered if name in names]
        others |= {name: each for name, each in offered if isinstance(each, ast.ClassDef)}
    results = {
        ast.unparse(each.returns) for _, each in found if isinstance(each, ast.FunctionDef) and each.returns
    }
    hidden = (results & others.keys()) - dict(found).keys()
    return sorted(found, key=lambda each: each[0]), [(name, others[name]) for name in sorted(hidden)]


def submodules(folder: Path) -> list[str]:
    top = module(folder, "__init__")
    imports = [node for node in top if isinstance(node, ast.ImportFrom) and node.module == "plait"]
    return [alias.name for node in imports for alias in node.names]


def description(node: ast.FunctionDef | ast.ClassDef) -> str:
    text = " ".join((ast.get_docstring(node) or "").split())
    return re.sub(r"([*<])", r"\\\1", text)


def signature(function: ast.FunctionDef) -> str:
    decorators = [ast.unparse(each) for each in function.decorator_list]
    result = ast.unparse(function.returns) if function.returns else "Any"
    parameters = re.sub(r"^self(, /)?(, |$)", "", ast.unparse(function.args))
    text = f": {result}" if "property" in decorators else f"({parameters}) -> {result}"
    for short, full in SHORT_NAMES.items():
        text = text.replace(full, short)
    return (
        text.replace("=", " = ").replace("builtins.", "").replace("DType.", "").replace("plait._dtypes.", "")
    )


def listed(members: Definitions, owner: str = "") -> Iterator[str]:
    """A Markdown list of the values and the functions."""
    if values := [name for name, node in members if isinstance(node, ast.Assign | ast.AnnAssign)]:
        yield "- " + ", ".join(f"`{name}`" for name in values)
    groups: dict[tuple[str, str], list[str]] = {}
    functions = []
    for name, node in members:
        # An overload that takes NoReturn is only there to refuse other libraries' arrays.
        if isinstance(node, ast.FunctionDef) and "NoReturn" not in ast.unparse(node.args):
            is_static = "staticmethod" in map(ast.unparse, node.decorator_list)
            functions.append((f"{owner}.{name}" if is_static else name, signature(node), description(node)))
            groups.setdefault(functions[-1][1:], []).append(functions[-1][0])
    for name, rest, about in functions:
        group = groups[rest, about]
        ending = f": {about}" if about else ""
        if len(group) < LEAST_GROUP or rest.startswith(":"):
            yield f"- `{name}{rest}`{ending}"
        elif name == group[0]:
            yield "- " + ", ".join(f"`{each}`" for each in group) + f", each `{rest}`{ending}"


def sections(folder: Path) -> Iterator[str]:
    names, results = exported(folder)
    yield "".join(f"- `{short}` is `{full}`\n" for short, full in SHORT_NAMES.items()) + ABOUT_DTYPES
    classes = {
        name: f"### class {name}\n\n{description(node)}\n\n"
        + "\n".join(listed(definitions(node.body), name))
        + "\n"
        for name, node in names
        if isinstance(node, ast.ClassDef)
    }
    yield classes.pop("Tensor")
    yield "### Values and functions\n\n" + "\n".join(listed(names)) + "\n"
    yield from classes.values()
    for name in submodules(folder):
        members = definitions(module(folder, name))
        functions = [each for each in members if isinstance(each[1], ast.FunctionDef)]
        results += [each for each in members if isinstance(each[1], ast.ClassDef)]
        yield f"### plait.{name}\n\n" + "\n".join(listed(functions)) + "\n"
    yield "### Results\n\nThe functions above return these classes, which have no name in `plait`.\n"
    lines = []
    for name, node in results:
        assert isinstance(node, ast.ClassDef)
        lines += [f"- `{name}`", *(f"  {line}" for line in listed(definitions(node.body), name))]
    yield "\n".join(lines) + "\n"
