"""`covey audit`: verify a federation again, from its chain."""

import json
from dataclasses import asdict

import click

from covey.client.cli.observer import federation_options
from covey.client.cli.options import json_option
from covey.client.run.observer import Observer


@click.command()
@federation_options
@json_option
def command(observer: Observer, as_json: bool) -> None:
    """Verify again what the contracts of the federation at ADDRESS decided. Needs no key.

    In a member's project it also checks the test batches. Exits with 1 if anything is wrong,
    naming the round and the cause.
    """
    audit = observer.audit()
    if as_json:
        facts = {"contract": observer.address, "clean": not audit.findings, **asdict(audit)}
        click.echo(json.dumps(facts))
    else:
        click.echo("\n".join([*map(str, audit.findings), audit.summary]))
    if audit.findings:
        raise SystemExit(1)
