"""forenote password"""

import json

import click


@click.command("password")
@click.argument("name")
@click.option("--role", type=click.Choice(["viewer", "analyst"]), default="viewer", show_default=True)
@click.password_option(help="Asked for if left out, which keeps it out of the shell's history.")
def command(name: str, role: str, password: str) -> None:
    """Make a login for the web page.

    Prints the lines to add to forenote.toml. They hold a hash, not the password. Only an analyst can acknowledge,
    silence and approve.
    """
    from pydantic import ValidationError

    from forenote.core.errors import SettingsError
    from forenote.web.logins import hash_password
    from forenote.web_settings import Login

    try:
        login = Login.model_validate({"name": name, "role": role, "password_hash": hash_password(password)})
    except ValidationError:
        raise SettingsError("A name has up to 64 letters, digits, spaces and the signs . @ ' - _") from None
    click.echo("[[web.login]]")
    for key, value in login.model_dump(exclude_none=True).items():
        click.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
