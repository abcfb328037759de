"""The live service, and the work behind the commands that act on its store."""
