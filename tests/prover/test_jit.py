import subprocess
import sys

CALLEE = """
from covey.prover.jit import subroutine
@subroutine
def inner():
    return {}
"""
CALLER = """
import sys
from callee import inner
from covey.prover.jit import kernel
@kernel
def outer():
    return inner()
print(outer(), sum(outer.stats.cache_hits.values()), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_loads_without_the_compiler_until_its_callee_is_edited(tmp_path):
    def run(value):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run(1), run(1), run(2)] == [["1", "0", "True"], ["1", "1", "False"], ["2", "0", "True"]]

    # A process that is killed between its index and its code leaves the code as it was.
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.nbc")}
    run(3)
    for path in tmp_path.rglob("*.nbc"):
        path.unlink()
    for path, code in before.items():
        path.write_bytes(code)
    assert run(3)[0] == "3"
