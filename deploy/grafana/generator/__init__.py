"""Forenote's Grafana dashboards as code. `python -m deploy.grafana.generator` writes their JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.generator import pipeline, series, situation, status

FOLDER = Path(__file__).parent.with_name("dashboards")


def files() -> dict[str, str]:
    """Each dashboard's JSON, by its path in the folder. A monitor on SQLite can use only those that read Prometheus."""
    texts = {}
    boards = {situation: "postgresql", series: "postgresql", status: "prometheus", pipeline: "prometheus"}
    for module, source in boards.items():
        built = module.build().build()
        plain = json.loads(JSONEncoder().encode(built))
        for number, panel in enumerate(plain["panels"], 1):
            panel["id"] = number
        texts[f"{source}/{built.uid}.json"] = json.dumps(plain, indent=1, sort_keys=True) + "\n"
    return texts
