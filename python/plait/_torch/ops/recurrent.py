"""Recurrent layers, as loops in the graph. PyTorch's decompositions would unroll them."""

from collections.abc import Callable, Sequence
from typing import Any

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted
from plait._torch.table import UnsupportedError, lowers

Tensor = pl.Tensor
# It takes the projections of a step's input and of the hidden state, and the state, and gives the next state.
Cell = Callable[[Tensor, Tensor, list[Tensor]], list[Tensor]]


def lstm_cell(by_input: Tensor, by_hidden: Tensor, state: list[Tensor]) -> list[Tensor]:
    write, keep, candidate, read = pl.split(by_input + by_hidden, 4, -1)
    memory = pl.sigmoid(keep) * state[1] + pl.sigmoid(write) * pl.tanh(candidate)
    return [pl.sigmoid(read) * pl.tanh(memory), memory]


def gru_cell(by_input: Tensor, by_hidden: Tensor, state: list[Tensor]) -> list[Tensor]:
    a, b = pl.split(by_input, 3, -1), pl.split(by_hidden, 3, -1)
    candidate = pl.tanh(a[2] + pl.sigmoid(a[0] + b[0]) * b[2])
    return [candidate + pl.sigmoid(a[1] + b[1]) * (state[0] - candidate)]


def layer(
    cell: Cell, x: Tensor, state: list[Tensor], weights: Sequence[Tensor], has_biases: bool, reverse: bool
) -> tuple[list[Tensor], Tensor]:
    """The weights are those of the input and the state, then any biases of those, then any projection."""
    input_bias, hidden_bias = weights[2:4] if has_biases else (None, None)

    def step(state: list[Tensor], by_input: Tensor) -> tuple[list[Tensor], Tensor]:
        state = cell(by_input, pl.linear(state[0], weights[1], hidden_bias), state)
        if len(weights) % 2:
            state[0] = pl.linear(state[0], weights[-1])
        return state, state[0]

    state = [fitted(each, (x.shape[1], each.shape[1])) for each in state]
    return pl.scan(step, state, pl.linear(x, weights[0], input_bias), reverse=reverse)


def enter_network(name: str, cell: Cell) -> None:
    @lowers(f"{name}.input")
    def network(
        op: Op,
        x: Tensor,
        initial: Any,
        weights: Sequence[Tensor],
        has_biases: bool,
        layers: int,
        dropout: float,
        is_training: bool,
        is_bidirectional: bool,
        is_batch_first: bool,
    ) -> list[Tensor]:
        if is_training and dropout:
            raise UnsupportedError("plait has no dropout between recurrent layers")
        initial = [initial] if isinstance(initial, Tensor) else initial
        x = x.swapaxes(0, 1) if is_batch_first else x
        directions = 1 + is_bidirectional
        share, states = len(weights) // (layers * directions), []
        for first in range(0, layers * directions, directions):
            results = [
                layer(
                    cell,
                    x,
                    [each[k] for each in initial],
                    weights[k * share :][:share],
                    has_biases,
                    k > first,
                )
                for k in range(first, first + directions)
            ]
            states += [state for state, _ in results]
            x = pl.concat([outputs for _, outputs in results], -1)
        return [x.swapaxes(0, 1) if is_batch_first else x, *map(pl.stack, zip(*states, strict=True))]


enter_network("lstm", lstm_cell)
enter_network("gru", gru_cell)
enter_network("rnn_tanh", lambda by_input, by_hidden, state: [pl.tanh(by_input + by_hidden)])
enter_network("rnn_relu", lambda by_input, by_hidden, state: [pl.relu(by_input + by_hidden)])


@lowers("mkldnn_rnn_layer")
def lstm_layer(op: Op, x: Tensor, *arguments: Any) -> list[Tensor | None]:
    """One direction of one layer. Its last result is the memory that oneDNN's backward op needs."""
    weights, state, (reverse, lengths, mode, _, _, has_biases) = (
        arguments[:4],
        arguments[4:6],
        arguments[6:12],
    )
    if op.is_used(3) or lengths or mode != 2:
        raise UnsupportedError("plait takes only the forward pass of an LSTM over sequences of one length")
    last, outputs = layer(
        lstm_cell, x, [each.reshape(each.shape[-2:]) for each in state], weights, has_biases, reverse
    )
    return [outputs, last[0].reshape(op.shape_of(1)), last[1].reshape(op.shape_of(2)), None]
