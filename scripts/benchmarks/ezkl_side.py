"""ezkl on one workload, with the fastest settings that we know for it."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import solcx

from covey.client.devnet.engines import ENGINES
from covey.client.devnet.process import running_engine
from scripts.benchmarks.meter import Cost, Limits, Unfinished, measure
from scripts.benchmarks.result import Result
from scripts.toolchain.environment import ROOT

VERSION = "23.0.5"
_ENVIRONMENT = ROOT / "build" / f"ezkl-{VERSION}"
_SCALE = 7
_MAX_LOG_ROWS = 18
# As in Covey, weights and inputs are committed, and the public inputs' range is not proved.
_SETTINGS = {
    "input_visibility": "polycommit",
    "param_visibility": "polycommit",
    "output_visibility": "public",
    "input_scale": _SCALE,
    "param_scale": _SCALE,
    "ignore_range_check_inputs_outputs": True,
}
_VERIFIER, _SENDER = "0x" + "ab" * 20, "0x" + "cd" * 20


def install() -> None:
    if not (_ENVIRONMENT / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        pip = _ENVIRONMENT / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", f"ezkl=={VERSION}"], check=True)
        (_ENVIRONMENT / "installed").touch()


def run(folder: Path, limits: Limits) -> Result:
    """The time limit is for all steps together. Raises `Unfinished`, naming the step."""
    deadline = time.monotonic() + limits.seconds

    def step(name: str, **arguments: Any) -> Cost:
        try:
            cost = measure(
                *(_ENVIRONMENT / "bin" / "python", Path(__file__).with_name("ezkl_step.py")),
                *(name, json.dumps(arguments)),
                limits=replace(limits, seconds=deadline - time.monotonic()),
                cwd=folder,
                variables={"HOME": str(folder)},
            )
        except Unfinished as error:
            raise Unfinished(f"{error} in {name}") from error
        return replace(cost, seconds=float(cost.output.split()[-1]))

    inputs = np.load(folder / "batch.npz")["x"].ravel().tolist()
    (folder / "input.json").write_text(json.dumps({"input_data": [inputs]}))
    step("gen_settings", model="model.onnx", output="settings.json", py_run_args=_SETTINGS)
    step(
        "calibrate_settings",
        data="input.json",
        model="model.onnx",
        settings="settings.json",
        target="resources",
        scales=[_SCALE],
        scale_rebase_multiplier=[1, 10],
        max_logrows=_MAX_LOG_ROWS,
    )
    log_rows = json.loads((folder / "settings.json").read_text())["run_args"]["logrows"]
    step("gen_srs", srs_path="kzg.srs", logrows=log_rows)
    step(
        "compile_circuit",
        model="model.onnx",
        compiled_circuit="circuit",
        settings_path="settings.json",
    )
    keys = {"model": "circuit", "srs_path": "kzg.srs"}
    setup = step("setup", vk_path="vk.key", pk_path="pk.key", **keys)
    witness = step(
        "gen_witness", data="input.json", output="witness.json", vk_path="vk.key", **keys
    )
    proving = step(
        "prove", witness="witness.json", pk_path="pk.key", proof_path="proof.json", **keys
    )

    # ezkl downloads a compiler unless it finds one here. It takes only the ABI from it.
    compiler = folder / ".svm" / "0.8.20" / "solc-0.8.20"
    compiler.parent.mkdir(parents=True)
    compiler.symlink_to(ROOT / "scripts" / "toolchain" / "solc-v0.8.30")
    deadline = time.monotonic() + limits.seconds
    step(
        "create_evm_verifier",
        vk_path="vk.key",
        settings_path="settings.json",
        sol_code_path="verifier.sol",
        abi_path="verifier.abi",
        srs_path="kzg.srs",
    )
    step("encode_evm_calldata", proof="proof.json", calldata="calldata")
    return Result(
        prove_seconds=witness.seconds + proving.seconds,
        memory=max(witness.memory, proving.memory),
        setup_seconds=setup.seconds,
        proof_bytes=len(json.loads((folder / "proof.json").read_text())["proof"]),
        gas=_gas((folder / "verifier.sol").read_text(), (folder / "calldata").read_bytes()),
    )


def _gas(source: str, calldata: bytes) -> int:
    """From a receipt. The code is put in place directly, since it may be too large to deploy."""
    built = solcx.compile_standard(
        {
            "language": "Solidity",
            "sources": {"verifier": {"content": source}},
            "settings": {
                "optimizer": {"enabled": True, "runs": 1},
                "outputSelection": {"*": {"*": ["evm.deployedBytecode.object"]}},
            },
        },
        solc_version="0.8.30",
    )
    code = built["contracts"]["verifier"]["Halo2Verifier"]["evm"]["deployedBytecode"]["object"]
    with running_engine(ENGINES["anvil"], 1337, int(time.time())) as rpc:
        rpc.ask("anvil_setCode", _VERIFIER, f"0x{code}")
        rpc.ask("anvil_setBalance", _SENDER, hex(10**24))
        rpc.ask("anvil_impersonateAccount", _SENDER)
        call = {"from": _SENDER, "to": _VERIFIER, "data": f"0x{calldata.hex()}"}
        if int(rpc.ask("eth_call", call, "latest"), 16) != 1:
            raise Unfinished("its contract refused its proof")
        return int(rpc.ask("eth_sendTransactionSync", call)["gasUsed"], 16)
