import subprocess
import sys

CALLEE = """
from covey.prover.bn254.jit import subroutine
@subroutine
def inner():
    return {}
"""
CALLER = """
from callee import inner
from covey.prover.bn254.jit import kernel
@kernel
def outer():
    return inner()
print(outer(), sum(outer.stats.cache_hits.values()))
"""


def test_a_cached_kernel_notices_an_edit_in_another_file(tmp_path):
    def run(value):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
