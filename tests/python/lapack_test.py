"""How LAPACK is found, tested and shared. Each case has a process of its own."""

import os
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

PRELUDE = """
import ctypes, os, sys, threading
import numpy as np
import plait as pl
from plait import linalg

def matrices(*shape):
    return pl.asarray(np.random.default_rng(0).standard_normal(shape))

def check_inverse(a):
    assert abs(linalg.inv(a) @ a - pl.eye(a.shape[-1])).max().item() < 1e-8
"""


def run(code, **variables):
    program = PRELUDE + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(folder, source):
    """A library that has the system's LAPACK, but for the functions in the source."""
    (folder / "lapack.cc").write_text(source)
    command = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "lapack.cc", "-o", "lapack.so"]
    subprocess.run([*command, "-Wl,--no-as-needed", "-l:libopenblas.so.0"], cwd=folder, check=True)
    return str(folder / "lapack.so")


REFUSED = """
    assert (pl.ones(3) + 1).sum().item() == 6
    try:
        linalg.svdvals(matrices(3, 3)).tolist()
    except RuntimeError as error:
        print(error)
"""


def test_without_lapack_only_its_routines_fail_and_the_error_names_the_remedy():
    message = run(REFUSED, PLAIT_LAPACK="/nowhere/liblapack.so")
    assert "linalg needs LAPACK" in message
    assert "/nowhere/liblapack.so" in message
    assert "pip install scipy-openblas32" in message
    assert "no complete LAPACK" in run(REFUSED, PLAIT_LAPACK="libm.so.6")


def test_the_wheels_library_is_found_among_the_packages(tmp_path):
    # SciPy's own copy has the same prefix before its names.
    (prefixed,) = (Path(find_spec("scipy").origin).parents[1] / "scipy.libs").glob("libscipy_openblas*")
    (tmp_path / "scipy_openblas32/lib").mkdir(parents=True)
    (tmp_path / "scipy_openblas32/lib/libscipy_openblas.so").symlink_to(prefixed)
    code = """
        import scipy.linalg
        check_inverse(matrices(20, 20))
        print(open("/proc/self/maps").read())
    """
    assert "/libopenblas" not in run(code, PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")


def test_a_library_that_computes_wrongly_is_refused(tmp_path):
    solves_nothing = build(tmp_path, 'extern "C" void zgetrs_() {}')
    assert "computes wrong results on this CPU" in run(REFUSED, PLAIT_LAPACK=solves_nothing)


def test_a_library_with_wide_integers_is_refused(tmp_path):
    library = build(tmp_path, 'extern "C" const char* openblas_get_config() { return "USE64BITINT"; }')
    assert "with 32-bit integers" in run(REFUSED, PLAIT_LAPACK=library)


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="the CPU has no AVX2")
def test_a_library_that_mistakes_the_cpu_is_loaded_again_with_other_kernels(tmp_path):
    source = """
        #include <cstdio>
        #include <unistd.h>
        extern "C" const char* openblas_get_corename() { return "Prescott"; }
        [[gnu::constructor]] static void show_last_setting() {
          char** entry = environ;
          while (entry[1] != nullptr) ++entry;
          puts(*entry);
          fflush(stdout);
        }
    """
    code = """
        check_inverse(matrices(20, 20))
        getenv = ctypes.CDLL(None).getenv
        assert getenv(b"OPENBLAS_THREAD_TIMEOUT") == 0 or "OPENBLAS_THREAD_TIMEOUT" in os.environ
    """
    shown = run(code, PLAIT_LAPACK=build(tmp_path, source)).split()
    assert shown == ["OPENBLAS_THREAD_TIMEOUT=19", "OPENBLAS_CORETYPE=Haswell"]


def test_it_follows_plaits_thread_count_and_puts_the_librarys_back(tmp_path):
    source = """
        #include <cstdio>
        extern "C" int openblas_get_num_threads();
        extern "C" void dpotrf_(char*, int*, double*, int*, int* info) {
          printf("%d ", openblas_get_num_threads());
          *info = 0;
        }
    """
    code = """
        openblas = ctypes.CDLL("libopenblas.so.0")
        openblas.openblas_set_num_threads(5)
        for threads, shape in [(3, (256, 256)), (1, (256, 256)), (3, (255, 255)), (2, (2, 256, 256))]:
            pl.set_num_threads(threads)
            linalg.cholesky(matrices(*shape))
            assert openblas.openblas_get_num_threads() == 5
    """
    assert run(code, PLAIT_LAPACK=build(tmp_path, source)).split() == ["3", "1", "1", "1", "1"]


def test_smaller_matrices_give_the_same_bits_on_any_number_of_threads():
    run("""
        def results(threads, a):
            pl.set_num_threads(threads)
            found = [linalg.solve(a, a.mT), *linalg.eigh(a), *linalg.svd(a), *linalg.qr(a)]
            return [x.tobytes() for x in found]

        for a in [matrices(200, 200), matrices(37, 20, 20)]:
            assert results(1, a) == results(3, a)
    """)


def test_threads_and_forks_share_the_library():
    run("""
        pl.set_num_threads(2)
        inputs = [matrices(300, 300), matrices(40, 12, 12), matrices(30, 30)]
        for a in inputs:
            check_inverse(a)
        finished = []

        def work(a):
            for _ in range(20):
                check_inverse(a)
            finished.append(a)

        threads = [threading.Thread(target=work, args=[a]) for a in inputs]
        for thread in threads:
            thread.start()
        for _ in range(3):
            if (child := os.fork()) == 0:
                check_inverse(inputs[0])
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        for thread in threads:
            thread.join()
        assert len(finished) == 3
    """)
