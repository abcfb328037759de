"""The settings file: reading it, the rules that it gives each series, and the web page's part of it."""
