"""Loading, saving and exporting lose no data: not to other programs, to other saves, or to a kill."""

import ctypes
import itertools
import json
import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import traceback
import zipfile
from pathlib import Path

import numpy as np
import pytest

import plait as pl

INDEX = "model.safetensors.index.json"
NOBODY = 65534


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def filled(value, count=1):
    return {f"t{k}": pl.asarray(np.full(4, value, np.float32)) for k in range(count)}


def save_shards(value, count, index=INDEX):
    pl.save_safetensors(index, filled(value, count), max_shard_bytes=16)


def version_at(path):
    """The one value that all tensors hold, and their number."""
    tensors = pl.load_safetensors(path)
    (value,) = {np.asarray(x)[0] for x in tensors.values()}
    return value, len(tensors)


def usual_names(count):
    return [f"model-{k + 1:05}-of-{count:05}.safetensors" for k in range(count)] + [INDEX]


def listing(folder="."):
    return sorted(os.listdir(folder))


def snapshot():
    return {name: Path(name).read_bytes() for name in listing()}


def export_scaling(factor):
    pl.trace(lambda x: x * factor, [pl.Spec(pl.float32, (4,))]).export_to(".", "model", shared_library=False)


SAVES = {
    "a.npy": lambda value: pl.save_npy("a.npy", filled(value)["t0"]),
    "a.npz": lambda value: pl.save_npz("a.npz", filled(value)),
    "a.safetensors": lambda value: pl.save_safetensors("a.safetensors", filled(value)),
    INDEX: lambda value: save_shards(value, 2),
    "libmodel.a": export_scaling,
}
SINGLE_FILES = ["a.npy", "a.npz", "a.safetensors"]


def in_child(action, *arguments):
    """Gives the exit code of a forked process that runs the action."""
    if (child := os.fork()) == 0:
        try:
            action(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


# Loading


def test_tensors_outlive_what_happens_to_their_file():
    numbers = np.arange(1_500_001, dtype=np.float32)  # several threads read these
    pl.save_safetensors("w.safetensors", {"w": pl.asarray(numbers)})
    loaded = pl.load_safetensors("w.safetensors")["w"]
    os.truncate("w.safetensors", 0)
    np.testing.assert_array_equal(loaded, numbers)


def test_a_file_is_mapped_on_request():
    pl.save_safetensors("w.safetensors", filled(3))
    for names, maps in itertools.product((None, ["t0"]), (False, True)):
        loaded = pl.load_safetensors("w.safetensors", names, map=maps)
        assert (os.path.abspath("w.safetensors") in Path("/proc/self/maps").read_text()) == maps
        assert loaded.pop("t0").tolist() == [3] * 4


@pytest.mark.parametrize(
    "single, index", [("model", "model"), ("net", "net"), ("model", "net"), ("old", "new")]
)
def test_a_folder_with_a_file_and_an_index_is_refused(single, index):
    pl.save_safetensors(f"{single}.safetensors", filled(0))
    save_shards(1, 2, f"{index}.safetensors.index.json")
    for load in (pl.load_safetensors, pl.load_safetensors_metadata):
        with pytest.raises(OSError, match=f"both {single}.safetensors and {index}.safetensors.index.json"):
            load(".")


def test_an_index_may_have_the_single_file_as_its_shard_and_an_adapter_beside_it():
    pl.save_safetensors("model.safetensors", filled(1))
    pl.save_safetensors("adapter.safetensors", filled(2))
    Path(INDEX).write_text(json.dumps({"weight_map": {"t0": "model.safetensors"}}))
    assert version_at(".") == (1, 1)


@pytest.mark.parametrize("name", ["net.safetensors", "net.safetensors.index.json"])
def test_a_folder_from_a_mac_opens(name):
    pl.save_safetensors(name, filled(1))
    for each in listing():
        Path("._" + each).write_bytes(b"\0\5\26\7")
    for folder in ("__MACOSX", "older.safetensors"):
        os.mkdir(folder)
    assert version_at(".") == (1, 1)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_opens_whatever_else_it_holds():
    np.savez("a.npz", **{"x": np.arange(3), "._y": np.arange(2)})
    with zipfile.ZipFile("a.npz", "a") as archive:
        for name in (
            "__MACOSX/._x.npy",
            "in/._z.npy",
            ".DS_Store",
            "x",
            "notes.txt",
            "notes.txt",
            "data.pkl",
        ):
            archive.writestr(name, b"\0\5\26\7")
        archive.writestr("empty", b"")
        archive.writestr("meta.json", "{}", zipfile.ZIP_BZIP2)
    assert {name: x.tolist() for name, x in pl.load_npz("a.npz").items()} == {"x": [0, 1, 2], "._y": [0, 1]}


def test_a_refused_array_comes_with_the_names_of_the_readable_ones():
    np.savez("a.npz", a=np.zeros(1), label=np.array("cat"), when=np.zeros(1, "M8[D]"), z=np.zeros(1))
    with pytest.raises(OSError, match=r"the array 'label'.*their names: 'a', 'z'$"):
        pl.load_npz("a.npz")

    save_shards(1, 3)
    shard = Path(usual_names(3)[1])
    shard.write_bytes(shard.read_bytes().replace(b'"F32","shape":[4]', b'"C32","shape":[4]'))
    with pytest.raises(OSError, match=r"the tensor 't1'.*their names: 't0', 't2'$"):
        pl.load_safetensors(".")


# Saving


@pytest.mark.parametrize("name", [*SAVES, "model-00002-of-00002.safetensors", "model.h"])
def test_a_read_only_file_stays(name):
    save = SAVES.get(name, export_scaling if name == "model.h" else SAVES[INDEX])
    save(1)
    os.chmod(name, 0o444)
    before = snapshot()
    with pytest.raises(OSError, match=f"{name}: it is read-only"):
        save(2)
    assert snapshot() == before


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes two users")
def test_owners_are_respected():
    tensors = filled(2)

    def save_as_another_user():
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        with pytest.raises(OSError, match="it is read-only"):
            pl.save_safetensors(f"{folder}/roots", tensors)
        pl.save_safetensors(f"{folder}/theirs", tensors)

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        pl.save_safetensors(f"{folder}/roots", filled(1))
        assert in_child(save_as_another_user) == 0
        pl.save_safetensors(f"{folder}/theirs", filled(3))
        assert os.stat(f"{folder}/theirs").st_uid == NOBODY


@pytest.mark.parametrize("name", SAVES)
def test_permissions_are_kept(name):
    SAVES[name](1)
    for each in listing():
        os.chmod(each, 0o640)
    SAVES[name](2)
    if name == INDEX:
        save_shards(3, 5)
    assert {stat.S_IMODE(os.stat(each).st_mode) for each in listing()} == {0o640}


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_link_is_written_through_even_before_its_target_exists(name):
    os.mkdir("store")
    os.symlink("store/next", name)
    os.symlink("real", "store/next")
    contents = set()
    for value in (1, 2):
        SAVES[name](value)
        assert os.path.islink(name) and os.path.islink("store/next")
        contents.add(Path("store/real").read_bytes())
    assert len(contents) == 2


def test_shards_replace_those_of_the_old_version_only():
    bystanders = ["config.json", "other-00001-of-00002.safetensors"]
    for name in bystanders:
        Path(name).touch()
    for value, count in enumerate((3, 3, 2, 4)):
        save_shards(value, count)
        assert listing() == sorted(usual_names(count) + bystanders)
        assert sorted(json.loads(Path(INDEX).read_text())["weight_map"].values()) == usual_names(count)[:-1]
        assert version_at(".") == (value, count)


def test_a_renamed_index_keeps_its_shards():
    save_shards(1, 2)
    os.rename(INDEX, "best.safetensors.index.json")
    for value in (2, 3, 4):
        save_shards(value, 2)
        assert (version_at("best.safetensors.index.json"), version_at(INDEX)) == ((1, 2), (value, 2))
        assert len(listing()) == 6


def test_a_model_that_is_only_linked_to_stays_whole():
    os.mkdir("base")
    save_shards(1, 2, f"base/{INDEX}")
    for name in listing("base"):
        os.symlink(f"base/{name}", name)
    with pytest.raises(OSError, match="a link into another folder"):
        save_shards(2, 2)
    os.remove(INDEX)
    shutil.copy(f"base/{INDEX}", INDEX)
    save_shards(2, 2)
    assert (version_at("base"), version_at(".")) == ((1, 2), (2, 2))


def test_there_may_be_more_shards_than_open_files():
    def save():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        save_shards(1, 110)
        with pytest.raises(OSError, match="keeps the name"):  # in the last shard
            tensors = {name.upper(): x for name, x in filled(2, 70).items()}
            pl.save_safetensors(INDEX, {**tensors, "__metadata__": tensors["T0"]}, max_shard_bytes=16)

    assert in_child(save) == 0
    assert listing() == usual_names(110)
    assert version_at(".") == (1, 110)


def test_saves_and_loads_at_the_same_time_mix_nothing():
    save_shards(0, 8)
    savers = [
        threading.Thread(target=lambda value=value: [save_shards(value, 8) for _ in range(10)])
        for value in (1, 2)
    ]
    for saver in savers:
        saver.start()
    try:
        while any(saver.is_alive() for saver in savers):
            assert version_at(INDEX)[1] == 8
    finally:
        for saver in savers:
            saver.join()
    assert listing() == usual_names(8)


@pytest.mark.parametrize("name", [*SINGLE_FILES, INDEX])
def test_a_kill_while_writing_leaves_no_trace(name):
    def save_until_killed():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (70, 70))
        SAVES[name](2)

    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    SAVES[name](1)
    before = snapshot()
    assert in_child(save_until_killed) == -signal.SIGXFSZ
    assert snapshot() == before


@pytest.fixture(scope="module")
def run_watched(tmp_path_factory):
    """Runs a function of this file in a process into which file_calls.cpp is preloaded."""
    library = tmp_path_factory.mktemp("preload") / "file_calls.so"
    here = Path(__file__).parent
    compiler = os.environ.get("CXX", "c++")
    subprocess.run(
        [compiler, "-std=c++17", "-shared", "-fPIC", "-o", library, here / "file_calls.cpp", "-ldl"],
        check=True,
    )

    def run(function, *arguments):
        code = f"import sys; sys.path.insert(0, {str(here)!r}); import files_test as t"
        code += f"; t.{function.__name__}(*{arguments!r})"
        preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"
        subprocess.run(
            [sys.executable, "-B", "-c", code], env={**os.environ, "LD_PRELOAD": preloaded}, check=True
        )

    return run


def check_order_of_syncs():
    log = Path("../calls")
    for save in SAVES.values():
        save(1)
        os.environ["FILE_CALLS_LOG"] = str(log)
        save(2)
        del os.environ["FILE_CALLS_LOG"]
        calls = log.read_text().split()
        log.unlink()
        assert calls[0] == "sync_file" and calls[-1] == "sync_folder", calls
        assert "sync_file" not in calls[calls.index("rename") :], calls
        assert all(after == "sync_folder" for call, after in itertools.pairwise(calls) if call == "rename")


def test_a_file_is_synced_before_it_replaces_another_and_its_folder_after(run_watched):
    run_watched(check_order_of_syncs)


def check_kills_at_each_step(new_count, is_plain):
    def save_until_killed(step):
        os.environ["FILE_CALLS_KILL_AT"] = str(step)
        save_shards(1, new_count)

    if is_plain:
        os.environ["FILE_CALLS_PLAIN"] = "1"
    seen = set()
    for step in itertools.count(1):
        for name in listing():
            os.remove(name)
        save_shards(0, 3)
        if (status := in_child(save_until_killed, step)) == 0:
            break
        assert status == -signal.SIGKILL
        seen.add(version_at("."))
        # The next save clears away all that is left.
        save_shards(2, new_count)
        assert version_at(".") == (2, new_count)
        assert len(listing()) == new_count + 1, listing()
        assert is_plain or listing() == usual_names(new_count), listing()
    assert seen == {(0, 3), (1, new_count)}


@pytest.mark.parametrize("new_count, is_plain", [(3, False), (2, False), (3, True)])
def test_a_sharded_save_that_is_killed_leaves_the_old_version_or_the_new(run_watched, new_count, is_plain):
    run_watched(check_kills_at_each_step, new_count, is_plain)


# Exporting


@pytest.mark.parametrize(
    "name, text",
    [
        ("model.h", "struct model;\n"),
        ("model.h", ""),
        ("model.h", "// Exported by plait for x86_64 Linux.\n#ifndef PLAIT_EXPORTED_other_H\n"),
        ("libmodel.a", "!<arch>\n"),
        ("libmodel.so", "INPUT(libmodel.so.1)\n"),
    ],
)
def test_an_export_keeps_a_file_that_it_did_not_write(name, text):
    Path(name).write_text(text)
    with pytest.raises(OSError, match=f"{name}: no export of this name wrote it"):
        export_scaling(2)
    assert snapshot() == {name: text.encode()}


def test_an_export_replaces_a_header_of_an_earlier_release():
    start = b"// Exported by plait for x86_64 Linux (znver3). Link with -lmodel -lm.\r\n"
    Path("model.h").write_bytes(start + b"#ifndef PLAIT_EXPORTED_model_H\r\n")
    export_scaling(2)
    assert "int model(" in Path("model.h").read_text()


def test_the_workspace_of_a_batch_serves_smaller_batches():
    images = pl.Spec(pl.float32, ("batch", 3 * 224 * 224))
    pl.trace(lambda x: x.mean(1), [images]).export_to(".", "means")
    workspace_bytes = ctypes.CDLL("./libmeans.so").means_workspace_bytes
    workspace_bytes.argtypes, workspace_bytes.restype = [ctypes.c_int64], ctypes.c_size_t
    answers = [workspace_bytes(batch) for batch in range(300)]
    assert answers == sorted(answers)
    assert 0 < answers[-1] < 100_000
