import subprocess
import sys

CHECK = """
import sys
import numpy as np
from numba.extending import is_jitted
from covey.prover.kzg.srs import Srs
from covey.prover.proof.warm_up import warm_up
from tests.prover.networks import perceptron, random_batch, random_model
from tests.prover.proof.cheats import honest

def loaded():
    modules = [found for name, found in sys.modules.items() if name.startswith("covey.prover")]
    kernels = {found for module in modules for found in vars(module).values() if is_jitted(found)}
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

srs, rng, architecture = Srs.generate(12), np.random.default_rng(0), perceptron(300, 256, 3)
warm_up(srs)
before = loaded()
honest(srs, random_model(architecture, rng), random_batch(architecture, 32, rng), column_power=12)
print(sorted(name for name, _ in loaded() - before))
"""


def test_a_larger_proof_needs_no_kernel_that_the_warm_up_left_out(request):
    command = [sys.executable, "-c", CHECK]
    assert subprocess.check_output(command, cwd=request.config.rootpath, text=True) == "[]\n"
