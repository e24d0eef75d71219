"""Views share their writes with their base, as NumPy's do."""

import copy
import math
import os
import random

import numpy as np
import pytest
from memory import growth_over_exchanges

import plait as pl


def assert_holds(x, wanted):
    np.testing.assert_array_equal(np.array(x), wanted)


def allocated_by(action):
    before = pl.counters()["bytes_allocated"]
    action()
    return pl.counters()["bytes_allocated"] - before


def test_a_write_reaches_the_base():
    x = pl.zeros((2, 3))
    x[1][0] = 4
    x.T[2] += 1
    x.reshape(6)[1::3] = [2, 3]
    for row in x:
        row *= 2
    assert_holds(x, [[0, 4, 2], [8, 6, 2]])


def test_a_view_sees_writes_and_an_earlier_result_does_not():
    x = pl.arange(4)
    tail, doubled, kept = x[1:], x[1:] * 2, copy.copy(x[1:])
    x += 10
    x[3] = 0
    assert_holds(tail, [11, 12, 0])
    assert_holds(doubled, [2, 4, 6])
    assert_holds(kept, [1, 2, 3])


def test_an_element_is_a_snapshot():
    x = pl.asarray([1, 2, 3])
    x[0], x[2] = x[2], x[0]
    first, (*_, last), unstacked = x[0], x, pl.unstack(x)
    first += 5
    x[...] = 0
    assert (int(first), int(last), int(unstacked[1])) == (8, 1, 2)
    assert_holds(x, [0, 0, 0])


def test_an_update_of_an_element_changes_no_other_name_for_it():
    x = pl.asarray([3, -5, 1])
    total, totals = x[0], []
    for element in x[1:]:
        totals.append(total)
        total += element
    assert [*map(int, totals), int(total)] == [3, -2, -1]


def test_an_integer_tensor_of_rank_0_takes_a_view():
    x = pl.asarray([[1, 2], [9, 4]])
    row = x[pl.argmax(x[:, 0])]
    row[1] = 7
    x[1, 0] = 8
    assert_holds(row, [8, 7])
    assert_holds(x, [[1, 2], [8, 7]])


def test_views_outlive_their_base():
    x = pl.zeros(4)
    left, right = x[:3], x[1:]
    del x
    left[2] = 1
    assert_holds(right, [0, 1, 0])
    del left
    right += 1
    assert_holds(right, [1, 2, 1])


def test_a_broadcast_sees_writes_and_takes_none():
    x = pl.zeros(2)
    wide = pl.broadcast_to(x, (2, 2))
    stretched, whole = pl.broadcast_arrays(x, pl.zeros((2, 2)))
    x[0] = 1
    whole[0] = 2
    for view in (wide, wide[0], stretched, pl.broadcast_to(pl.zeros(1), (3,))):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 5
        with pytest.raises(ValueError, match="read-only"):
            view += 5
    assert_holds(wide, [[1, 0], [1, 0]])


def test_a_refused_write_changes_nothing():
    x = pl.arange(6).reshape(2, 3)
    view = x.T[1:]
    for key, value, error in [(5, 0, IndexError), ([0, 5], 0, IndexError), (0, 0.5, TypeError)]:
        with pytest.raises(error):
            view[key] = value
    with pytest.raises(ValueError, match="broadcast"):
        view += pl.ones(5, dtype=pl.int64)
    assert_holds(x, [[0, 1, 2], [3, 4, 5]])
    assert_holds(view, [[1, 4], [2, 5]])


def test_reshape_without_a_copy_is_refused_where_numpy_would_copy():
    with pytest.raises(ValueError, match="takes a copy"):
        pl.reshape(pl.zeros((2, 3)).T, (6,), copy=False)


@pytest.mark.parametrize(
    "through", [lambda x: x, lambda x: x[1:], lambda x: x.T, lambda x: x.reshape(250, -1)]
)
def test_live_views_do_not_make_an_update_copy(through):
    x = pl.ones((500, 500)).eval()
    views = [x[3], x.T, x.reshape(-1), through(x)]

    def step():
        views[-1][2, 3:9] = 7
        views[-1][4] += 1
        x.eval()
        assert float(views[0].sum()) >= 500

    step()
    assert allocated_by(step) < 10_000


def test_a_long_chain_of_views_is_one_step():
    x = view = pl.zeros(100_001)
    for _ in range(100_000):
        view = view[1:]
    view += 1
    assert (float(x[-1]), float(x.sum())) == (1, 1)


def test_views_leak_nothing():
    x = pl.zeros((3, 4)).eval()
    assert growth_over_exchanges(lambda: (x[1:].T[0], (x + 1)[0])) < 200_000


def test_a_gradient_goes_through_a_write_to_a_view():
    def loss(w):
        x = pl.ones((2, 2))
        column = x.T[1]
        x[0][1] = w[0] * 3
        for row in x:
            row *= w[1]
        return column.sum()  # (3 w0 + 1) w1

    assert_holds(pl.grad(loss)(pl.asarray([2.0, 5.0])), [15, 7])


def test_a_write_to_a_view_is_traced():
    def body(x, position):
        y = x * 1
        flat = y.reshape(-1)
        y[1:][:, 0] = -1
        y[position][1] += 100
        y.T[1] *= 2
        return flat

    traced = pl.trace(body, [pl.Spec(pl.int64, ("rows", 2)), pl.Spec(pl.int64, ())])
    for rows in (1, 3, 40):
        x = np.arange(rows * 2).reshape(rows, 2)
        assert_holds(traced(pl.asarray(x), pl.asarray(rows - 1)), body(x, rows - 1))


class Twins:
    """The same random views and writes, on NumPy's arrays and on tensors."""

    def __init__(self, seed, shape):
        self.random = random.Random(seed)
        first = np.arange(math.prod(shape)).reshape(shape)
        self.pairs = [(first, pl.asarray(first))]
        self.results = []  # which no later write may change

    def basic_key(self, shape):
        key = []
        for extent in shape[: self.random.randint(0, len(shape))]:
            start, stop = (self.random.choice([None, self.random.randint(-extent, extent)]) for _ in range(2))
            position = self.random.randrange(-extent, extent) if extent else slice(None)
            stepped = slice(start, stop, self.random.choice([1, 1, 2, -1, -3]))
            key.append(self.random.choice([position, stepped, slice(None), slice(1, None)]))
            if self.random.random() < 0.1:
                key.append(None)
        return (*key, ...)

    def other_shape(self, size):
        shape = []
        while size > 1 and len(shape) < 3:
            shape.append(self.random.choice([n for n in range(1, size + 1) if size % n == 0]))
            size //= shape[-1]
        return (*shape, size)

    def take_view(self, a, x):
        axes = tuple(self.random.sample(range(a.ndim), a.ndim))
        key, shape = self.basic_key(a.shape), self.other_shape(a.size)
        takes = [
            lambda xp, v: v[key],
            lambda xp, v: v[key],
            lambda xp, v: xp.reshape(v, shape),
            lambda xp, v: xp.permute_dims(v, axes),
            lambda xp, v: xp.flip(v, axis=axes[:1]),
            lambda xp, v: xp.squeeze(xp.expand_dims(v, axis=0), axis=0),
        ]
        if a.ndim > 1 and a.size > 0:
            takes += [lambda xp, v: v.mT, lambda xp, v: list(v)[-1], lambda xp, v: xp.unstack(v, axis=1)[0]]
        take = self.random.choice(takes)
        if a.ndim < 6 and isinstance(take(np, a), np.ndarray):
            self.pairs.append((take(np, a), take(pl, x)))

    def value_for(self, shape):
        """Often a view of the same base, which may overlap the target."""
        fitting = [pair for pair in self.pairs if pair[0].shape == shape]
        if fitting and self.random.random() < 0.7:
            return self.random.choice(fitting)
        number = self.random.randint(-99, 99)
        values = np.asarray(np.arange(math.prod(shape)).reshape(shape) + number)
        return self.random.choice([(number, number), (values, pl.asarray(values))])

    def write(self, a, x):
        key = own_key = self.basic_key(a.shape)
        if a.ndim > 0 and a.size > 0 and self.random.random() < 0.3:
            key = self.random.choice([np.asarray(a % 2 == 0), np.array([len(a) - 1])])
            own_key = pl.asarray(key)
        b, y = self.value_for(a[key].shape)
        b = np.array(b)  # NumPy does not allow for every overlap
        if self.random.random() < 0.5:
            a[key], x[own_key] = b, y
        else:
            a[key] -= b
            x[own_key] -= y

    def update(self, a, x):
        b, y = self.value_for(a.shape)
        a += b
        x += y

    def record(self, a, x):
        self.results.append((a * 2, x * 2))

    def drop(self, a, x):
        if len(self.pairs) > 1:
            self.pairs = [pair for pair in self.pairs if pair[1] is not x]

    def run(self, steps):
        actions = [self.take_view] * 4 + [self.write] * 3 + [self.update, self.record, self.drop]
        actions += [lambda a, x: x.eval(), lambda a, x: assert_holds(x, a)]
        for _ in range(steps):
            self.random.choice(actions)(*self.random.choice(self.pairs))
        for a, x in self.pairs + self.results:
            np.testing.assert_array_equal(np.array(x), a, strict=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAIT_TEST_EXAMPLES", 20)) * 3))
def test_random_views_and_writes_agree_with_numpy(seed):
    Twins(seed, [(12,), (4, 6), (2, 3, 4), (48, 80)][seed % 4]).run(30)
