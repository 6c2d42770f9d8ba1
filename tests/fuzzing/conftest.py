import pytest

from covey.prover.kzg.srs_file import load_srs
from tests.stored.files import VERSION_1


@pytest.fixture(scope="session")
def stored_srs():
    return load_srs(VERSION_1 / "setup.srs")


@pytest.fixture
def through_file(tmp_path):
    """Turns a reader of paths into a reader of bytes."""

    def adapt(name, read):
        def read_bytes(data):
            (tmp_path / name).write_bytes(data)
            return read(tmp_path / name)

        return read_bytes

    return adapt
