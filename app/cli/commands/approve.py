"""forenote approve"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("message", required=False)
@click.option("--decline", is_flag=True, help="Do not send it.")
@click.option("--reason", default="", help="Why it is declined.")
@author_option
def command(config_path: Path, message: str | None, decline: bool, reason: str, author: str | None) -> None:
    """Release a message that a route holds for approval. Without an id, show those that wait."""
    from forenote.config import load
    from forenote.core.errors import ForenoteError
    from forenote.service import assembly
    from forenote.store import messages, outbox

    with assembly.existing_store(load(config_path)) as store, store.write() as connection:
        if not message:
            texts = []
            for one in reversed(messages.held(connection)):
                targets = ", ".join(row.target for row in outbox.of_message(connection, one.id))
                texts.append(f"==== {one.id}, to {targets}\n{one.subject}\n\n{one.text}\n")
            if outdated := len(messages.outdated(connection)):
                texts.append(f"Out of date, and written anew in the next round of `forenote run`: {outdated}")
            said = "\n".join(texts) or "No message waits for approval."
        elif len(chosen := messages.starting_with(connection, message)) != 1:
            raise ForenoteError("No single message has that id. `forenote approve` shows those that wait.")
        elif decline:
            changed = messages.decline(connection, chosen[0].id, assembly.author_of(author), reason, assembly.utc_now())
            said = f"{'Declined' if changed else 'Declined already'}: {chosen[0].subject}"
        else:
            changed = messages.approve(connection, chosen[0].id, assembly.author_of(author), assembly.utc_now())
            said = f"{'Approved, for `forenote run` to send' if changed else 'Approved already'}: {chosen[0].subject}"
    click.echo(said)
