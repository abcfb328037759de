"""The published JSON Schemas. After a change to `messages`, run: python -m forenote.streams.kafka.schema_files"""

import json
from pathlib import Path

from forenote.streams.kafka.messages import PUBLISHED, VERSION

FOLDER = Path(__file__).with_name("schemas")


def texts() -> dict[Path, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        FOLDER / f"{name}.v{VERSION}.json": json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"
        for name, model in PUBLISHED.items()
    }


if __name__ == "__main__":
    for path, text in texts().items():
        path.write_text(text, "utf-8", newline="\n")
