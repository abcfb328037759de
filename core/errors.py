"""The errors that users see."""


class ForenoteError(Exception):
    """Something the user can mend. The message names the file, row or key, and the remedy, and holds no secret."""


class InputError(ForenoteError):
    """A file, reply or message that cannot be read, or that is ambiguous."""


class SettingsError(ForenoteError):
    """A setting or option that is unknown or out of range."""


class StoreError(ForenoteError):
    """A store that cannot be opened or used."""
