"""`covey setup`: make, extend, check and import the powers of tau that proofs rest on."""

import json
from pathlib import Path

import click
from rich.console import Console

from covey.client.cli.options import EXISTING_FILE, FILE, json_option
from covey.client.run.setups import new_setup, protect_setup, save_contribution
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.ptau import DEFAULT_POWER, read_ptau
from covey.prover.kzg.srs import MAX_POWER, InvalidSetup
from covey.prover.kzg.srs_file import load_ceremony, save_ceremony
from covey.prover.kzg.trust import describe_trust

_POWER = click.IntRange(1, MAX_POWER)

_file_argument = click.argument("file", type=EXISTING_FILE)
_output_option = click.option(
    "--output", "-o", required=True, type=FILE, help="The set-up file to write."
)
_force_option = click.option("--force", is_flag=True, help="Replace the output if it exists.")


@click.group("setup")
def command() -> None:
    """Make, extend, check or import a set-up (the powers of tau)."""


@command.command()
@click.option("--power", type=_POWER, required=True, help="Make 2^POWER powers.")
@_output_option
@_force_option
@json_option
def new(power: int, output: Path, force: bool, as_json: bool) -> None:
    """Start a ceremony, with your own contribution in it.

    Until others contribute, whoever uses the file trusts you alone.
    """
    with Console(stderr=True).status(f"Computing {1 << power:,} powers"):
        ceremony = new_setup(output, power, force=force)
    _report_contribution(ceremony, output, as_json)


@command.command()
@_file_argument
@_output_option
@_force_option
@json_option
def contribute(file: Path, output: Path, force: bool, as_json: bool) -> None:
    """Check FILE, and mix a secret of your own into it.

    The secret comes from the operating system and is never stored. Keep the receipt.
    """
    protect_setup(output, force)
    with Console(stderr=True).status("Checking and contributing"):
        ceremony = save_contribution(load_ceremony(file).contribute(), output)
    _report_contribution(ceremony, output, as_json)


@command.command()
@_file_argument
@click.option(
    "--receipt", "receipts", multiple=True, help="Fail unless this contribution is in the file."
)
@json_option
def verify(file: Path, receipts: tuple[str, ...], as_json: bool) -> None:
    """Check every power and every contribution in FILE."""
    with Console(stderr=True).status("Checking"):
        ceremony = load_ceremony(file, check_again=True)
    found = {receipt.hex() for receipt in ceremony.receipts}
    for receipt in receipts:
        if receipt.strip().lower().removeprefix("0x") not in found:
            raise InvalidSetup(f"{file} does not hold the contribution with receipt {receipt}")
    advice = "Every receipt that you gave is in it." if receipts else describe_trust(ceremony)
    _report(ceremony, file, as_json, advice, valid=True)


@command.command("import")
@_file_argument
@click.option(
    "--power",
    type=_POWER,
    help=f"Take 2^POWER powers. [default: all, up to 2^{DEFAULT_POWER}]",
)
@_output_option
@_force_option
@json_option
def import_ptau(file: Path, power: int | None, output: Path, force: bool, as_json: bool) -> None:
    """Take the powers from FILE, a snarkjs .ptau file, and check them."""
    protect_setup(output, force)
    with Console(stderr=True).status("Reading and checking"):
        ceremony = Ceremony.adopt(read_ptau(file, power))
    save_ceremony(ceremony, output)
    advice = "Compare the .ptau file's hash with the published one, or add your own contribution."
    _report(ceremony, output, as_json, advice)


def _report_contribution(ceremony: Ceremony, output: Path, as_json: bool) -> None:
    receipt = ceremony.receipts[-1].hex()
    advice = (
        "The last receipt is yours. Keep it, and check the ceremony's final file with:\n"
        f"  covey setup verify FILE --receipt {receipt}"
    )
    _report(ceremony, output, as_json, advice, receipt=receipt)


def _report(ceremony: Ceremony, file: Path, as_json: bool, advice: str, **extra: object) -> None:
    size, receipts = ceremony.srs.size, [receipt.hex() for receipt in ceremony.receipts]
    power = size.bit_length() - 1
    if as_json:
        facts = {
            "file": str(file),
            "power": power,
            "size": size,
            "imported": ceremony.is_adopted,
            "receipts": receipts,
            "tau_g2": ceremony.srs.tau_g2.hex(),
        }
        click.echo(json.dumps(facts | extra))
        return
    click.echo(f"{file}: a valid set-up of power {power} ({size:,} powers of tau)")
    if ceremony.is_adopted:
        click.echo("It starts from imported powers, whose own history Covey does not check.")
    for number, receipt in enumerate(receipts, 1):
        click.echo(f"Contribution {number}: receipt {receipt}")
    click.echo(advice)
