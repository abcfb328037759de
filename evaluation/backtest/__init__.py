"""`forenote evaluate`: history replayed by publication date, scored, and compared with other methods."""
