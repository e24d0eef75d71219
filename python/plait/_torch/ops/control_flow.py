"""Branches, loops and assertions."""

from collections.abc import Sequence
from typing import Any

import sympy

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import as_tensor, fitted, symbols_in
from plait._torch.table import UnsupportedError, lowers
from plait._torch.tensors import cast

Tensor = pl.Tensor
Values = Sequence[Any]


def truth_of(value: Any) -> Tensor:
    return cast(value, pl.DType.bool).reshape(())


def require_no_mutation(indices: str) -> None:
    if indices:
        raise UnsupportedError("its body changes an operand in place")


def like(state: Sequence[Tensor], values: Values) -> list[Tensor]:
    return [fitted(cast(x, model.dtype), model.shape) for model, x in zip(state, values, strict=False)]


@lowers("higher_order::cond")
def cond(op: Op, predicate: Any, if_true: Any, if_false: Any, operands: Values) -> Values:
    if isinstance(predicate, int):
        return op.call(if_true if predicate else if_false, operands)
    if not all(
        each in op.recorder.sizes.values for x in op.examples for each in symbols_in(getattr(x, "shape", ()))
    ):
        raise UnsupportedError("the shapes of its results depend on the branch")

    def branch(module: Any) -> list[Any]:
        results = zip(op.call(module, operands), op.examples, strict=True)
        return [
            fitted(x, op.shape_of(k)) if hasattr(example, "shape") else x if x is None else as_tensor(x)
            for k, (x, example) in enumerate(results)
        ]

    return pl.cond(truth_of(predicate), lambda: branch(if_true), lambda: branch(if_false))


@lowers("higher_order::while_loop")
def while_loop(
    op: Op, condition: Any, body: Any, state: Values, others: Values, mutated_arg_indices: str = ""
) -> Values:
    require_no_mutation(mutated_arg_indices)
    return pl.while_loop(
        lambda state: truth_of(op.call(condition, [*state, *others])[0]),
        lambda state: like(state, op.call(body, [*state, *others])),
        list(map(as_tensor, state)),
    )


@lowers("higher_order::scan")
def scan(
    op: Op, body: Any, state: Values, xs: Values, others: Values, mutated_arg_indices: str = ""
) -> Values:
    require_no_mutation(mutated_arg_indices)

    def step(state: list[Tensor], slices: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = op.call(body, [*state, *slices, *others])
        return like(state, results), results[len(state) :]

    last, ys = pl.scan(step, list(state), list(xs))
    return [*last, *ys]


@lowers("higher_order::map_impl")
def mapped(op: Op, body: Any, xs: Values, others: Values, mutated_arg_indices: str = "") -> Values:
    return scan(op, body, [], xs, others, mutated_arg_indices)


@lowers("higher_order::invoke_subgraph")
def invoke(op: Op, body: Any, name: str, *operands: Any) -> Values:
    return op.call(body, operands)


@lowers("_assert_scalar")
def assert_number(op: Op, condition: Any, message: str) -> None:
    example = op.argument_example(0)
    op.recorder.sizes.require(
        sympy.sympify(example if isinstance(example, int) else example.node.expr), message
    )


@lowers("_assert_async")
def assert_tensor(op: Op, condition: Any, message: str = "an assertion of the model fails") -> None:
    pl.require_at_least(pl.as_extents(cast(truth_of(condition), pl.DType.int64).reshape(1))[0], 1, message)


@lowers("_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")
def checked_already(op: Op, *arguments: Any, **keywords: Any) -> None:
    """The first holds for every call, and PyTorch follows each of the others with an assertion."""
