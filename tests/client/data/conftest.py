import pytest


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def table_of(saved):
    """Writes columns to a file, with the label column `y`."""

    def write(columns, name="data.csv"):
        rows = enumerate(zip(*columns.values(), strict=True))
        lines = [",".join([*map(str, row), "ab"[place % 2]]) for place, row in rows]
        return saved("\n".join([",".join([*columns, "y"]), *lines]), name)

    return write
