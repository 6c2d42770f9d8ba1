"""`covey audit`: verify a federation again, from its chain alone."""

import json
from dataclasses import asdict

import click

from covey.client.chain.connection import Chain
from covey.client.cli.observer import federation_options
from covey.client.cli.options import json_option
from covey.client.run.protocols import audit_federation


@click.command()
@federation_options
@json_option
def command(chain: Chain, address: str, as_json: bool) -> None:
    """Verify again what the contracts of the federation at ADDRESS decided. Needs no key.

    Exits with 1 if anything is wrong, naming the round and the cause.
    """
    audit = audit_federation(chain, address)
    if as_json:
        click.echo(json.dumps({"contract": address, "clean": not audit.findings, **asdict(audit)}))
    else:
        click.echo("\n".join([*map(str, audit.findings), audit.summary]))
    if audit.findings:
        raise SystemExit(1)
