"""The command line: gathers the commands, and turns Forenote's errors into one message.

Heavy imports go inside each command's function, to keep `--help` quick.
"""

import io
import sys
from typing import Any

import click

from forenote.cli import actions, forecasts, history, records, service, watchlist, whatif
from forenote.core.errors import ForenoteError
from forenote.core.garbage import collect_garbage_rarely


class Commands(click.CommandCollection):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ForenoteError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from None


@click.group(
    cls=Commands,
    sources=[module.commands for module in (actions, forecasts, history, records, service, watchlist, whatif)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="forenote")
def main() -> None:
    """Early warning of trend breaks in aggregate asylum and border counts."""
    collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Redirected on Windows, it could not hold every label.
