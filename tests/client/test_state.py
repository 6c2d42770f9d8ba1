import errno
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from covey.client.base.state import StateError, StateFolder
from covey.prover.files import write_public

HOLDER = """
import sys
from covey.client.base.state import StateFolder
state = StateFolder(sys.argv[1])
state.once("salt", lambda: b"first")
print("held", flush=True)
sys.stdin.read()
"""


def test_one_process_holds_the_folder_until_it_dies(tmp_path):
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(StateError, match="another process"):
            StateFolder(tmp_path)
        holder.kill()
    with StateFolder(tmp_path) as state:
        assert state.once("salt", lambda: b"second") == b"first"


def test_everything_is_private_to_its_owner(tmp_path):
    tmp_path.chmod(0o755)
    with StateFolder(tmp_path) as state:
        state.write_json("rounds/1/budget", {"left": 3})
        assert state.read_json("rounds/1/budget") == {"left": 3}
        assert state.names("rounds") == ["1"]
        for path in [tmp_path, *tmp_path.rglob("*")]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_failed_write_leaves_the_old_content(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "disk full")

    with StateFolder(tmp_path) as state:
        state.write("models/current", b"old")
        monkeypatch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match=r"disk full.*models/current"):
            state.write("models/current", b"new")
        assert state.read("models/current") == b"old"
        assert len(list((tmp_path / "models").iterdir())) == 1


def test_a_public_file_follows_the_umask(tmp_path):
    (tmp_path / "usual").touch()
    write_public(tmp_path / "public", [b"a", memoryview(b"b")])
    assert (tmp_path / "public").read_bytes() == b"ab"
    assert (tmp_path / "public").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_racing_threads_get_one_secret(tmp_path):
    with StateFolder(tmp_path) as state, ThreadPoolExecutor(8) as pool:
        secrets = set(pool.map(lambda _: state.once("key", lambda: os.urandom(32)), range(32)))
        assert secrets == {state.read("key")}


def test_another_version_is_refused_by_name(tmp_path):
    (tmp_path / "covey-state.json").write_text('{"version": 9}')
    with pytest.raises(StateError, match="version 9"):
        StateFolder(tmp_path)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StateError, match="holds other files"):
        StateFolder(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["../outside", "a/../../outside"])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with StateFolder(tmp_path / "state") as state, pytest.raises(StateError, match="outside"):
        state.write(name, b"")
