"""Outside data to observations: one reader for tables, one module a publisher."""
