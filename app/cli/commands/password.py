"""forenote password"""

import json

import click


@click.command("password")
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["viewer", "analyst", "entry", "expert"]), default="viewer", show_default=True
)
@click.option("--match", multiple=True, metavar="LABEL=VALUE", help="The series of a login for entry. Repeatable.")
@click.password_option(help="Asked for if left out, which keeps it out of the shell's history.")
def command(name: str, role: str, match: tuple[str, ...], password: str) -> None:
    """Make a login for the web page.

    Prints the lines to add to forenote.toml. They hold a hash, not the password. Only an analyst can acknowledge,
    silence and approve.
    """
    from pydantic import ValidationError

    from forenote.core.errors import SettingsError
    from forenote.web.logins import hash_password
    from forenote.web_settings import Login

    if (role == "entry") != bool(match) or not all("=" in one for one in match):
        raise click.UsageError("--role entry and --match, as in --match post=North, go together.")
    labels: dict[str, list[str]] = {}
    for label, _, value in (one.partition("=") for one in match):
        labels.setdefault(label.strip(), []).append(value.strip())
    try:
        given = {"name": name, "role": role, "match": labels or None, "password_hash": hash_password(password)}
        login = Login.model_validate(given)
    except ValidationError:
        raise SettingsError("A name has up to 64 letters, digits, spaces and the signs . @ ' - _") from None
    click.echo("[[web.login]]")
    for key, value in login.model_dump(exclude_none=True, exclude={"match"}).items():
        click.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    for label, values in labels.items():
        click.echo(f"match.{json.dumps(label, ensure_ascii=False)} = {json.dumps(values, ensure_ascii=False)}")
