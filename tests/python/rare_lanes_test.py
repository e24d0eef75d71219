"""Huge angles and quotients go through functions of their own, which each target of an export needs."""

import ctypes
import platform

import numpy as np
import pytest

import plait as pl


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_export_takes_huge_angles_and_quotients(dtype, tmp_path):
    x = np.geomspace(1, 1e38, 999).astype(dtype)
    function = pl.trace(lambda v: (pl.sin(v), v % 0.75, v // 0.75), [pl.asarray(x)])
    targets = "x86-64-v2,x86-64-v3,x86-64-v4" if platform.machine() == "x86_64" else "aarch64,neoverse-n1"
    function.export_to(tmp_path, "rare", target=targets)
    library = ctypes.CDLL(str(tmp_path / "librare.so"))
    workspace = ctypes.create_string_buffer(library.rare_workspace_bytes())
    for target in targets.split(","):
        if library.rare_set_target(target.encode()) != 0:
            continue  # this CPU lacks its instructions
        results = [np.empty_like(x) for _ in range(3)]
        assert (
            library.rare(*(ctypes.c_void_p(each.ctypes.data) for each in (x, *results)), workspace, None) == 0
        )
        np.testing.assert_array_max_ulp(results[0], np.sin(x.astype(np.longdouble)).astype(dtype), 2)
        np.testing.assert_array_equal(results[1:], [x % 0.75, x // 0.75])
