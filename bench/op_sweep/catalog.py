"""All the cases. A case is an op on one variant."""

import re
from collections.abc import Sequence

from op_sweep import elementwise, indexing, movement, ordering, pairs, reductions
from op_sweep.op import Op, variants_of
from op_sweep.operands import Variant

OPS = [
    *(op for topic in (elementwise, reductions, ordering, indexing, movement, pairs) for op in topic.OPS),
    *reductions.PRODUCTS,
]


def cases(patterns: Sequence[str], *, is_exhaustive: bool) -> dict[str, tuple[Op, Variant]]:
    """Those whose names match all the patterns, by name."""
    named = (
        (f"{op.name} {each}", op, each) for op in OPS for each in variants_of(op, is_exhaustive=is_exhaustive)
    )
    return {name: (op, each) for name, op, each in named if all(re.search(one, name) for one in patterns)}
