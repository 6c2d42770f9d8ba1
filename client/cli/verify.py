"""`covey verify`: check a proof against the data and a set-up of your own."""

import json
import os
from pathlib import Path
from typing import Any

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import ENGINE, EXISTING_FILE, json_option
from covey.client.standalone.description import describe_layers
from covey.client.standalone.proof import Proof
from covey.client.standalone.verifying import Verified, verify
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs_file import load_ceremony
from covey.prover.kzg.trust import describe_makers, describe_trust, holds_own_contribution


@click.command("verify")
@click.argument("proof_file", metavar="PROOF", type=EXISTING_FILE)
@shared.data_argument
@shared.srs_option
@click.option("--commitment", help="Accept only a proof of the model with this commitment.")
@click.option("--on-chain", is_flag=True, help="Also send the proof to the verifier contract.")
@click.option("--chain", "engine", type=ENGINE, default="anvil", help="The throw-away chain.")
@click.option("--url", help="A JSON-RPC URL, in place of a throw-away chain; or COVEY_URL.")
@click.option("--key", type=EXISTING_FILE, help="The keystore that pays, with --url.")
@click.option("--verifier", help="The address of a deployed verifier, with --url.")
@shared.label_option
@shared.scaled_option
@json_option
def command(
    proof_file: Path,
    data: Path,
    srs_file: Path,
    commitment: str | None,
    on_chain: bool,
    engine: str,
    url: str | None,
    key: Path | None,
    verifier: str | None,
    label: str | None,
    scaled: bool | None,
    as_json: bool,
) -> None:
    """Exit with 0 only if PROOF is a valid proof of DATA.

    Without --commitment, that shows only that some model gives these predictions.
    """
    if key and url is None:  # a hosted node's URL is a secret, which a command line would show
        url = os.environ.get("COVEY_URL")
    if (url is None) != (key is None) or (verifier and not url):
        raise click.UsageError("--url and --key go together, and --verifier needs both")
    try:
        proof = Proof.load(proof_file)
        x = proof.model.input_format.read(data, label, scaled)
        ceremony = load_ceremony(srs_file)
        if proof.version > 1:
            shared.note_scaling(x)
        verified = verify(proof, x, ceremony.srs, commitment)
        gas = _gas(verified, engine, url, key, verifier) if on_chain or url else None
    except CoveyError as error:
        if as_json:
            refusal = {"valid": False, "predictions": None, "commitment": None, "error": str(error)}
            click.echo(json.dumps(refusal))
        raise
    if commitment is None:
        shared.warn("without --commitment, this shows only that some model gives these predictions")
    if verified.clipped_inputs:
        shared.warn(
            f"{verified.clipped_inputs} of {len(x)} inputs lie outside the range that the model "
            "was committed for, and were clipped to it"
        )
    trust = f"{describe_makers(ceremony)} {describe_trust(ceremony, 'this proof')}"
    if as_json:
        result: dict[str, Any] = {
            "valid": True,
            "predictions": verified.predictions,
            "commitment": verified.commitment,
            "clipped_inputs": verified.clipped_inputs,
            "format_version": proof.version,
            "unbound": verified.unbound,
            "setup": {
                "imported": ceremony.is_adopted,
                "receipts": [receipt.hex() for receipt in ceremony.receipts],
                "own_contribution": holds_own_contribution(ceremony),
                "trust": trust,
            },
            "architecture": shared.proof_architecture(proof),
        }
        click.echo(json.dumps(result if gas is None else result | {"gas": gas}))
        return
    schema = proof.model.input_format.schema
    shared.echo_layers(proof.model.input_format.shape, describe_layers(proof.model.architecture))
    shared.echo_predictions(verified.predictions, schema.classes if schema else None)
    click.echo(f"Commitment: {verified.commitment}")
    click.echo(trust)
    rules = " by the weaker rules of format version 1" if verified.unbound else ""
    click.echo(f"The proof is valid{rules}" + ("." if gas is None else f": {gas:,} gas."))


def _gas(
    verified: Verified, engine: str, url: str | None, key: Path | None, verifier: str | None
) -> int:
    # web3 takes longer to import than a proof to verify.
    from covey.client.base.keys import parse_address
    from covey.client.chain.connection import Chain
    from covey.client.chain.transactions import Sender
    from covey.client.cli.passphrase import load_key
    from covey.client.standalone.on_chain import verify_on_chain, verify_on_local_chain

    if url is None or key is None:
        return verify_on_local_chain(verified, engine)
    address = parse_address(verifier) if verifier else None
    return verify_on_chain(verified, Sender(Chain(url), load_key(key)), address)
