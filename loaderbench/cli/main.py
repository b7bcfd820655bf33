"""The `loaderbench` command. Each subcommand imports what it needs, so that help is instant."""

import signal
import sys
from importlib import metadata
from typing import Annotated

import typer

from loaderbench.cli import info, measure, project, results, score
from loaderbench.cli.grouped_help import GroupedHelp
from loaderbench.errors import Interrupted, UsageError

app = typer.Typer(
    help="Which data loader reaches your accuracy soonest and cheapest, on your data and machine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=GroupedHelp)(measure.compare)
app.command()(measure.tune)
app.command()(measure.audit)
app.command()(results.report)
app.command()(results.check)
app.command()(results.export)
app.command()(score.score)
app.command()(project.project)
app.command("list")(info.list_plugins)
app.command()(info.doctor)
app.command()(info.cache)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"loaderbench {metadata.version('loaderbench')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="loaderbench")
    except (UsageError, Interrupted) as error:
        from loaderbench.run.privacy import without_secrets

        print(without_secrets(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
