"""forenote run"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.option("--once", is_flag=True, help="Poll each source, send what is due and end. For cron and Task Scheduler.")
def command(config_path: Path, once: bool) -> None:
    """Watch the sources, and tell the channels what changes.

    With --once, the exit code is 1 if a source failed, a release is held, or a message could not be delivered.
    """
    import logging
    import signal
    import threading

    from forenote.config import load
    from forenote.core.errors import ForenoteError
    from forenote.service.loop import Service

    config = load(config_path)
    if not config.sources and not config.kafka:
        raise ForenoteError(f"{config.path.name} has no [[source]] yet, so there is nothing to watch.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log = logging.getLogger("forenote")
    log.setLevel(logging.INFO)
    if not config.channels:
        log.warning(
            "%s has no [[channel]], so nobody is told. `forenote status` shows what is found.", config.path.name
        )
    with config.open_store() as store, Service(config, store) as service:

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second Ctrl+C ends it at once.
            threading.Thread(target=service.stop).start()  # This thread may hold the lock that stopping needs.

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        if once:
            if troubles := service.once():
                raise ForenoteError("\n".join(troubles))
            return
        from forenote.web.server import alongside

        with alongside(config, store, service.metrics, service.clock) as address:
            if address:
                log.info("The page is at %s", address)
            service.run()
    log.info("Stopped.")
