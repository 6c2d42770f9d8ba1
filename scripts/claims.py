"""How the long checks report what they find."""

import click


def require(holds: object, claim: str) -> None:
    if not holds:
        raise click.ClickException(f"not so: {claim}")
    click.echo(f"ok: {claim}")
