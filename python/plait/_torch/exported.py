"""A program of torch.export as one Function."""

import copy
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental import _config as shape_config

import plait as pl
from plait._torch.assumptions import InputSizes, restore_guards
from plait._torch.decompositions import decompositions_for_export
from plait._torch.nodes import finding
from plait._torch.ops.random import has_draws
from plait._torch.recorder import Recorder
from plait._torch.report import listed
from plait._torch.sizes import as_tensor, fitted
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


def with_stopped_gradients(program: Any) -> Any:
    """Decomposing forgets the blocks of no_grad, so in a copy of the graph their results are detached."""
    module = copy.deepcopy(program.graph_module)
    for node, original in zip(module.graph.nodes, program.graph.nodes, strict=True):
        node.name = original.name  # A copy renames `input`, and the signature goes by names.
    target = torch.ops.higher_order.wrap_with_set_grad_enabled
    for block in module.graph.find_nodes(op="call_function", target=target):
        results = [] if block.args[0] else list(block.users)
        for result in (each for each in results if isinstance(each.meta.get("val"), torch.Tensor)):
            users = list(result.users)
            with module.graph.inserting_after(result):
                detached = module.graph.call_function(torch.ops.aten.detach.default, (result,))
            detached.meta.update(result.meta)
            result.name, detached.name = detached.name, result.name
            for user in users:
                user.replace_input_with(result, detached)
    module.recompile()
    return program._update(module, program.graph_signature)


def decomposed(program: Any) -> Any:
    # Unless it is oblivious, decomposing a loaded program assumes that no size is 1.
    with warnings.catch_warnings(), shape_config.patch(backed_size_oblivious=True):
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch warns of its own use of its tree classes
        restore_guards(program)
        return with_stopped_gradients(program).run_decompositions(decompositions_for_export())


def parameter_of(node: Node, sizes: InputSizes) -> pl.Spec | None:
    """Any input that is no tensor is compiled in, or is a named size."""
    example = node.meta.get("val")
    if not isinstance(example, torch.Tensor):
        return None
    try:
        require_plain(example)
    except UnsupportedError as error:
        raise NotImplementedError(f"from_torch(): the input {node.name}: {error}") from None
    return pl.Spec(dtype_of(example.dtype), sizes.parameter_shape(example), name=node.name)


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
    program = decomposed(program)
    module, signature = program.graph_module, program.graph_signature
    refuse_mutation(signature)

    placeholders = dict(zip(module.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    inputs = [node for node, spec in placeholders.items() if spec.kind == InputKind.USER_INPUT]
    input_sizes = InputSizes(inputs)
    sizes = input_sizes.sizes
    constants = constants_of(program, placeholders)
    positional, keywords = plain_tree(
        program.call_spec.in_spec, (parameter_of(each, input_sizes) for each in inputs)
    )
    parameters = [each for each in (*positional, *keywords.values()) if each is not None]
    key = [pl.Spec(pl.DType.uint64, (), name=RANDOM_KEY)] * has_draws(module)
    result_paths: list[tuple[Any, ...]] = []

    def body(*arguments: Any) -> Any:
        given = (leaf for _, leaf in entries_of(arguments))
        input_sizes.require_assumptions(program)
        values = dict(constants)
        for node in inputs:
            example = node.meta.get("val")
            is_tensor = isinstance(example, torch.Tensor)
            values[node] = fitted(next(given), sizes.shape(example)) if is_tensor else sizes.number(example)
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
