"""The convolutions' keywords reach the right options. The C++ tests cover their values."""

import numpy as np
import pytest

import plait as pl


def test_same_padding_keeps_the_length():
    x, kernel = np.arange(7.0), np.array([1.0, 10, 100, 1000])
    signal, weight = pl.asarray(x[None]), pl.asarray(kernel[None, None])
    expected = np.correlate(np.pad(x, (1, 2)), kernel)
    assert pl.conv1d(signal, weight, padding="same").tolist() == [expected.tolist()]
    assert pl.conv1d(signal, weight, None, 2, "valid").shape == (1, 2)
    assert pl.conv3d(pl.zeros((1, 5, 6, 7)), pl.zeros((2, 1, 2, 3, 4)), padding="same").shape == (2, 5, 6, 7)
    with pytest.raises(ValueError, match="padding is one of 'valid', 'same', not 'full'"):
        pl.conv1d(signal, weight, padding="full")


def test_a_transposed_convolution_is_one_of_a_spaced_input():
    x, kernel = np.array([1.0, 2, 3]), np.array([1.0, 10, 100])
    spaced = np.kron(x, [1, 0, 0])
    expected = np.convolve(spaced, np.kron(kernel, [1, 0])[:-1])[1:-1] + 5
    result = pl.conv_transpose1d(
        pl.asarray(x[None]),
        pl.asarray(kernel[None, None]),
        pl.asarray([5.0]),
        stride=3,
        padding=1,
        output_padding=2,
        dilation=2,
    )
    assert result.tolist() == [expected.tolist()]


def test_transposed_shapes():
    x = pl.zeros((2, 4, 3, 5))
    assert pl.conv_transpose2d(x, pl.zeros((4, 3, 2, 2)), stride=(1, 2), groups=2).shape == (2, 6, 4, 10)
    assert pl.conv_transpose3d(x, pl.zeros((2, 1, 3, 3, 3)), stride=2, padding="same").shape == (1, 8, 6, 10)
