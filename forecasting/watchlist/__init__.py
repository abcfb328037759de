"""Countries on watch: signs of a rise that come before a country's people show in the unit's own counts.

`selection` finds each table's countries, `months` lays its figures on months, `signals` holds the rules, `record`
what followed them, and `listing` puts these together. `refresh` keeps the store's watchlist current.
"""
