"""Which CAMEO event codes count towards which index, and how much. The grouping is Forenote's own."""

from functools import lru_cache

GROUPS = ("conflict", "political", "governance", "social", "economic")

# Codes are text: as numbers, 019 (express accord) would become 19 (fight). The longest prefix decides.
# Severity is 1 for words, 2 for deeds and 3 for violence or a blockade. Cooperative events count for nothing.
_PREFIXES = {
    "conflict": {
        1: ("138",),  # threats of force
        2: ("15",),  # mobilisation
        3: ("18", "19", "20"),  # assault, fighting, mass violence
    },
    "political": {
        1: ("10", "12", "13"),  # demands, rejections, threats
        2: ("16",),  # broken relations and talks
    },
    "governance": {
        1: ("091", "092", "1121", "1122", "123", "132", "137"),  # corruption, abuses, refused reform, threats
        2: ("17",),  # seizures, bans, arrests, deportations
        3: ("175",),  # violent repression
    },
    "social": {
        1: ("0233", "113", "133"),  # appeals for humanitarian aid, calls to protest
        2: ("14",),  # protests
        3: ("145",),  # riots
    },
    "economic": {
        1: ("0211", "0231", "1211", "1221", "1311", "1312"),  # appeals for, refusals of and threats to aid and trade
        2: ("143", "162", "163"),  # strikes, stopped aid, sanctions
        3: ("191",),  # blockades
    },
}
_TABLE = {
    prefix: (group, severity)
    for group, levels in _PREFIXES.items()
    for severity, prefixes in levels.items()
    for prefix in prefixes
}


@lru_cache(maxsize=1024)
def classify(code: str) -> tuple[str, int] | None:
    """An event's group and severity, or None if it belongs to no index."""
    return next((_TABLE[code[:length]] for length in (4, 3, 2) if code[:length] in _TABLE), None)
