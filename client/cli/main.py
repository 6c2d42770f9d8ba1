"""The root command. A subcommand's module is imported only when it runs, so help is instant."""

import atexit
import errno
import gc
import importlib
import logging
import os
import signal
import sys
from typing import Any

import click

from covey.prover.errors import CoveyError

# Each name is a module of this package that defines `command`. The summaries are for `--help`.
COMMANDS = {
    "demo": "Run a whole federation on this machine.",
    "deploy": "Deploy a project's federation.",
    "describe": "Summarise a table, for an organizer to build the schema from.",
    "export": "Write a party's model as safetensors and ONNX.",
    "init": "Write a new project.",
    "organizer": "Run the organizer.",
    "party": "Run a party.",
    "check": "Check that this site is ready to join.",
    "predict": "Answer for raw data with an exported model.",
    "status": "Show the phase, its deadline and who is awaited.",
    "simulate": "Simulate a federation, without chain, network or proofs.",
    "sweep": "Simulate many settings and seeds.",
    "audit": "Verify every proof, score and partition again.",
    "report": "Write one HTML page about a federation.",
    "chain": "Run a local chain that is safe to share.",
    "meeting": "Run a meeting point for members that open no port.",
    "key": "Make, import or replace an account's key.",
    "members": "Admit, remove and list members, or pause or leave.",
    "rounds": "Add rounds, with every member's consent.",
    "commit": "Commit to a model once, to prove later batches.",
    "prove": "Prove how a model classifies a batch.",
    "seal": "Commit to labelled data that nobody else may see.",
    "evaluate": "Prove a model's metrics on sealed data.",
    "verify": "Check a proof, or a seal against its data.",
    "inspect": "Show a model's layers, and what a round with it costs.",
    "setup": "Make, extend, check or import a set-up (the powers of tau).",
}

INTERRUPTED = 128 + signal.SIGINT
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:  # noqa: ARG002
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:  # noqa: ARG002
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__package__}.{cmd_name}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, COMMANDS[name]) for name in self.list_commands(ctx)])

    def invoke(self, ctx: click.Context) -> Any:
        _tune_process()
        # A service manager's SIGTERM unwinds the same `with` blocks as Ctrl-C.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except CoveyError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None and error.errno != errno.ENOSPC:
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror}") from error
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(INTERRUPTED)
        finally:
            signal.signal(signal.SIGTERM, previous)


def _tune_process() -> None:
    # Imports make a great many objects that live to the end. Searching them for cycles, again
    # and again and once more at exit, would be a quarter of a `covey prove` process.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_spare_last_collection)
    # After each product, OpenBLAS's idle threads would spin on the cores that the prover needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")


def _spare_last_collection() -> None:
    # The native bindings of these two report what is left uncollected as leaks.
    if not {"onnx", "torch"} & sys.modules.keys():
        gc.freeze()


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="covey")
def main() -> None:
    """Federated learning for organisations that do not trust each other."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("covey").setLevel(logging.INFO)
