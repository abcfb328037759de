"""One module a command, exposing it as `command`. Heavy imports go inside the function, to keep `--help` quick."""
