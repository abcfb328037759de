"""forenote check"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.option("--send", is_flag=True, help="Also send each channel a test message, and call the heartbeat.")
def command(config_path: Path, send: bool) -> None:
    """Try the settings, each source and each channel, and list the hosts used."""
    from forenote.config import load
    from forenote.core.errors import ForenoteError
    from forenote.reports.words import plain
    from forenote.service.assembly import utc_now
    from forenote.service.checkup import Checkup

    checkup, failed = Checkup(load(config_path), utc_now(), send), []
    for finding in checkup.findings():
        first, *rest = map(plain, finding.lines)
        click.echo("\n".join([f"{finding.verdict:7}{finding.subject}: {first}", *(f"{'':9}{line}" for line in rest)]))
        failed += [finding.subject] if finding.verdict == "FAILED" else []
    click.echo(f"\nHosts to allow: {', '.join(sorted(set(checkup.hosts))) or 'none'}")
    if failed:
        raise ForenoteError(f"Not working: {', '.join(failed)}.")
