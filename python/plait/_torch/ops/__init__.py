"""The entries of the table, by topic. Importing this package fills it."""

from plait._torch.ops import (  # noqa: F401
    attention,
    control_flow,
    convolution,
    creation,
    elementwise,
    indexing,
    layers,
    products,
    random,
    recurrent,
    reductions,
    views,
)
