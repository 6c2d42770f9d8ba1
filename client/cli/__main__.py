"""Lets `python -m covey.client.cli` stand in for `covey`."""

from covey.client.cli.main import main

main(prog_name="covey")
