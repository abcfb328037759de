"""Records, periods, countries and the store."""
