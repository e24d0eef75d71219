"""A program of torch.export as one Function."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

import plait as pl
from plait._torch.decompositions import decompositions_for_export
from plait._torch.nodes import finding
from plait._torch.ops.random import has_draws
from plait._torch.recorder import Recorder
from plait._torch.report import listed
from plait._torch.sizes import SYMBOLIC, Sizes, as_tensor, lone_symbol, symbols_in
from plait._torch.table import UnsupportedError
from plait._torch.tensors import copied, dtype_of, require_plain
from plait._trees import entries_of

# A call may leave out a last parameter of this name.
RANDOM_KEY = "plait_random_key"


def plain_tree(structure: Any, leaves: Iterator[Any]) -> Any:
    """PyTorch's containers as plait's. A class with named fields becomes a dict, and any other a tuple."""
    if structure.is_leaf():
        return next(leaves)
    branches = [plain_tree(each, leaves) for each in structure.children()]
    context = structure.context
    if isinstance(context, type) and issubclass(context, tuple) and hasattr(context, "_fields"):
        return context(*branches)
    # A dict's context lists its keys. That of a dataclass or a defaultdict has such a list among its items.
    for keys in (context, *(context if isinstance(context, list | tuple) else ())):
        if (
            isinstance(keys, list)
            and len(keys) == len(branches)
            and all(isinstance(x, str | int) for x in keys)
        ):
            return dict(zip(keys, branches, strict=True))
    return branches if structure.type is list else tuple(branches)


def given_names(size: Any) -> Iterator[str]:
    """The names of the Dims that a symbol came from. A program that was saved and loaded has lost them."""
    shapes = size.node.shape_env
    for source in shapes.var_to_sources.get(size.node.expr, ()):
        if (name := shapes.source_name_to_debug_name.get(source.name, "")).isidentifier():
            yield name


def size_names(inputs: list[Node]) -> dict[Any, str]:
    """A size that no Dim names is called after the input and the axis where it first appears."""
    places = [(node.name, node.meta.get("val")) for node in inputs]
    places += [
        (f"{name}_{axis}", size) for name, x in places for axis, size in enumerate(getattr(x, "shape", ()))
    ]
    sizes = [(name, size) for name, size in places if isinstance(size, SYMBOLIC)]
    given = [(name, size) for _, size in sizes if lone_symbol(size) is not None for name in given_names(size)]
    names: dict[Any, str] = {}
    for name, size in given + sorted(sizes, key=lambda each: lone_symbol(each[1]) is None):
        for symbol in (each for each in symbols_in(size) if each not in names):
            while name in names.values():
                name += "_"
            names[symbol] = name
    return names


def require_guards(program: Any, inputs: list[Node], sizes: Sizes, names: Mapping[Any, str]) -> None:
    """Makes each call check what the program assumes of its sizes. As in PyTorch, they may be 0 or 1."""
    for symbol, bounds in program.range_constraints.items():
        if symbol in names:
            name = names[symbol]
            if bounds.lower.is_Integer and bounds.lower > 2:
                pl.require_at_least(
                    sizes.values[symbol],
                    int(bounds.lower),
                    f"the program was exported for {name} >= {bounds.lower}",
                )
            if bounds.upper.is_Integer:
                pl.require_at_least(
                    int(bounds.upper),
                    sizes.values[symbol],
                    f"the program was exported for {name} <= {bounds.upper}",
                )
    examples = [each.meta.get("val") for each in inputs]
    symbolic = [x for each in examples for x in getattr(each, "shape", [each]) if isinstance(x, SYMBOLIC)]
    for guard in symbolic[0].node.shape_env.guards if symbolic else ():
        if guard.expr.free_symbols and guard.expr.free_symbols <= names.keys():
            text = re.sub(
                r"\w+",
                lambda word: {str(x): name for x, name in names.items()}.get(word[0], word[0]),
                str(guard.expr),
            )
            sizes.require(guard.expr, f"the program was exported for sizes with {text}")


def parameter_of(node: Node, sizes: Sizes) -> pl.Spec | None:
    """Any input that is no tensor is compiled in, or is a named size."""
    example = node.meta.get("val")
    if not isinstance(example, torch.Tensor):
        return None
    try:
        require_plain(example)
    except UnsupportedError as error:
        raise NotImplementedError(f"from_torch(): the input {node.name}: {error}") from None
    return pl.Spec(dtype_of(example.dtype), sizes.shape(example), name=node.name)


def constants_of(program: Any, placeholders: Mapping[Node, Any]) -> dict[Node, Any]:
    """Tied weights are copied once."""
    values = {**program.constants, **program.state_dict}
    constants: dict[Node, Any] = {}
    copies: dict[Any, pl.Tensor] = {}
    for node, spec in placeholders.items():
        value = values.get(spec.target)
        if spec.kind == InputKind.USER_INPUT or not node.users or not isinstance(value, torch.Tensor):
            continue
        try:
            require_plain(value)
        except UnsupportedError as error:
            raise NotImplementedError(f"from_torch(): the tensor {spec.target}: {error}") from None
        key = (value.data_ptr(), value.dtype, value.shape, value.stride(), value.is_conj(), value.is_neg())
        if key not in copies:
            copies[key] = copied(value)
        constants[node] = copies[key]
    return constants


def refuse_mutation(signature: Any) -> None:
    changed = [str(each.target) for each in signature.output_specs if each.kind.name.endswith("MUTATION")]
    if changed:
        raise NotImplementedError(
            f"from_torch(): the program changes {', '.join(changed)} in place, and a Function changes no "
            "tensor. Export the module after eval(), or let it take its state as an input and return the "
            "next state"
        )


def function_of(program: Any) -> pl.Function:
    if not isinstance(program, torch.export.ExportedProgram):
        raise TypeError(
            f"from_torch() takes what torch.export.export returns, not a {type(program).__name__}"
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch warns of its own use of its tree classes
        program = program.run_decompositions(decompositions_for_export())
    module, signature = program.graph_module, program.graph_signature
    refuse_mutation(signature)

    placeholders = dict(zip(module.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    inputs = [node for node, spec in placeholders.items() if spec.kind == InputKind.USER_INPUT]
    names = size_names(inputs)
    sizes = Sizes({symbol: pl.Extent(name) for symbol, name in names.items()})
    constants = constants_of(program, placeholders)
    positional, keywords = plain_tree(
        program.call_spec.in_spec, (parameter_of(each, sizes) for each in inputs)
    )
    parameters = [each for each in (*positional, *keywords.values()) if each is not None]
    key = [pl.Spec(pl.DType.uint64, (), name=RANDOM_KEY)] * has_draws(module)
    result_paths: list[tuple[Any, ...]] = []

    def body(*arguments: Any) -> Any:
        given = (leaf for _, leaf in entries_of(arguments))
        values = dict(constants)
        for node in inputs:
            example = node.meta.get("val")
            values[node] = next(given) if isinstance(example, torch.Tensor) else sizes.number(example)
        require_guards(program, inputs, sizes, names)
        recorder = Recorder(sizes, arguments[-1] if key else None)
        results = recorder.run(module, [values.get(each) for each in placeholders])
        if recorder.failures:
            lines = listed([finding(each.node, each.reason) for each in recorder.failures])
            raise NotImplementedError(f"from_torch(): plait cannot compute these ops:\n{lines}")
        own = (
            x
            for x, spec in zip(results, signature.output_specs, strict=True)
            if spec.kind == OutputKind.USER_OUTPUT
        )
        tree = plain_tree(program.call_spec.out_spec, (None if x is None else as_tensor(x) for x in own))
        result_paths.extend(path for path, _ in entries_of(tree))
        return tree

    function = pl.trace(body, [*parameters, *key])
    if any(isinstance(step, str) for path in result_paths for step in path):
        result_names = [re.sub(r"\W", "_", "_".join(map(str, path)), flags=re.ASCII) for path in result_paths]
        taken = {each.name for each in function.parameters} | set(function.size_names)
        if all(map(str.isidentifier, result_names)) and len(set(result_names) - taken) == len(result_names):
            return function.with_result_names(result_names)
    return function
