"""The ops that PyTorch rewrites into others before plait sees a graph."""

from functools import cache
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

from plait._torch import ops  # noqa: F401
from plait._torch.table import LOWERINGS, lowering_of, name_of
from plait._torch.whole_ops import REWRITES

# These lead to ops of the table too, though they are not among the decompositions into Core ATen.
BEYOND_CORE = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional addmv
    as_strided_copy batch_norm_backward diag dist hinge_embedding_loss ldexp margin_ranking_loss narrow_copy
    new_empty_strided permute_copy special_ndtr tril_indices triu_indices unbind_copy view_copy
"""


@cache
def decompositions() -> dict[Any, Any]:
    """An op that the table has stays whole."""
    more = get_decompositions([getattr(torch.ops.aten, name) for name in BEYOND_CORE.split()])
    table = _core_aten_decompositions_post_autograd() | more
    return {op: rule for op, rule in table.items() if lowering_of(op) is None}


def decompositions_for_compile() -> dict[Any, Any]:
    return decompositions() | REWRITES


def decompositions_for_export() -> dict[Any, Any]:
    """An exported graph also has composite ops, such as linear. They stay whole if the table names them."""
    composites = torch.export.default_decompositions().materialize()
    kept = {op: rule for op, rule in composites.items() if not is_whole(op)}
    return kept | decompositions()


def is_whole(op: Any) -> bool:
    is_composite = op._can_decompose()
    return name_of(op) in LOWERINGS if is_composite else lowering_of(op) is not None
