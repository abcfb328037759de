"""The options that set the rules for commands that judge files."""

import functools
from collections.abc import Callable
from typing import Any

import click

from forenote.core.errors import SettingsError

_OPTIONS = (
    click.option("--sensitivity", type=float, help="0 to 10; higher gives earlier and more alerts.  [default: 5]"),
    click.option("--min-excess", type=float, metavar="PEOPLE", help="The least gap per 30 days worth an alert."),
    click.option("--direction", type=click.Choice(["both", "up", "down"]), help="Which breaks to report."),
    click.option("--detector", metavar="NAME", help="One trigger: cusum, ewma, momentum, percentile or regression."),
    click.option(
        "--set", "parameters", multiple=True, metavar="KEY=VALUE", help="A parameter, such as cusum.threshold=5."
    ),
)


def rule_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them on as `rules`."""

    @functools.wraps(command)
    def with_rules(*arguments: Any, parameters: tuple[str, ...], **options: Any) -> None:
        from pydantic import ValidationError

        from forenote.core.settings import problems
        from forenote.detectors.rules import Rules

        given = {name: options.pop(name) for name in ("sensitivity", "min_excess", "direction", "detector")}
        settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        for parameter in parameters:
            key, equals, value = parameter.partition("=")
            section, _, name = key.strip().rpartition(".")
            table = settings.setdefault(section or given["detector"] or "", {})
            if not (equals and (section or given["detector"]) and isinstance(table, dict)):
                raise SettingsError(
                    f'--set {parameter}: write the detector, parameter and value, as "cusum.threshold=5"'
                )
            table[name] = value
        try:
            rules = Rules.model_validate(settings)
        except ValidationError as error:
            raise SettingsError(problems(error)) from None
        command(*arguments, rules=rules, **options)

    decorated: Callable[..., None] = with_rules
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
