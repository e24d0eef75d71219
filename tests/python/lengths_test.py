"""Sequences that are too long to copy, as arguments."""

import itertools

import pytest

import plait as pl


class Endless:
    def __getitem__(self, position):
        return 0


class EndlessWithALength(Endless):
    def __len__(self):
        return 1


class EndlessList(list):
    def __iter__(self):
        return itertools.repeat(0)


class Unreadable(list):
    def __iter__(self):
        raise RuntimeError


X = pl.zeros((2, 2))
CALLS = {
    "axes": lambda items: X.sum(items),
    "required axes": lambda items: pl.permute_dims(X, items),
    "shape": pl.zeros,
    "reshape": X.reshape,
    "broadcast_shapes": pl.broadcast_shapes,
    "spec": lambda items: pl.Spec(pl.float32, items),
    "repetitions": lambda items: pl.tile(X, items),
    "stride": lambda items: pl.max_pool2d(X, 1, stride=items),
    "shifts": lambda items: pl.roll(X, items, axis=0),
    "pads": lambda items: pl.pad(X, items),
    "one pad": lambda items: pl.pad(X, [items, items]),
    "tensordot": lambda items: pl.tensordot(X, X, axes=(items, items)),
    "tensors": pl.concat,
    "parameters": lambda items: pl.trace(abs, items),
    "names": lambda items: pl.load_npz("none.npz", names=items),
    "version": lambda items: X.__dlpack__(max_version=items),
    "elements": pl.asarray,
    "nested elements": lambda items: pl.asarray([items]),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_sequence_that_is_too_long_is_refused(name):
    for items in (range(2**40), range(2**100), EndlessWithALength(), EndlessList()):
        with pytest.raises(ValueError, match="too long"):
            CALLS[name](items)
    for items in (Endless(), itertools.count(), Unreadable()):
        with pytest.raises((ValueError, TypeError, RuntimeError)):
            CALLS[name](items)


def test_the_limit_on_elements_counts_every_level():
    with pytest.raises(ValueError, match="too long"):
        pl.asarray([[0] * 10**5] * 10**5)
    with pytest.raises(ValueError, match="too long"):
        pl.zeros(3)[:] = range(2**40)


def test_endless_argnums_are_refused():
    with pytest.raises(ValueError, match="too long"):
        pl.grad(pl.sum, itertools.count())


def test_short_ranges_serve_as_sequences():
    assert pl.ones(range(2, 5)).sum(range(2)).tolist() == [6] * 4
    assert pl.roll(pl.eye(2), range(2), axis=range(2)).tolist() == [[0, 1], [1, 0]]
