"""The digest as files: a page that opens offline and pastes into Word, and the workbook behind it."""

import base64
from datetime import datetime
from pathlib import Path

from forenote.alerts import digest
from forenote.alerts.desk import Desk
from forenote.alerts.digest_message import digest_message
from forenote.alerts.wording import CHART_ID
from forenote.store.database import Store


def write_digest(store: Store, desk: Desk, since: datetime, now: datetime, folder: Path) -> list[Path]:
    with store.read() as connection:
        made = digest.gather(connection, desk, since, now)
        content = digest_message(connection, "digest", made, desk, desk.templates, mail=True)
    picture = base64.b64encode(content.image or b"").decode()
    page = content.html.replace(f'src="cid:{CHART_ID}"', f'src="data:image/png;base64,{picture}"')
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / f"digest-{now.astimezone(desk.zone):%Y-%m-%d}"
    files = {stem.with_suffix(".html"): page.encode(), stem.with_suffix(".xlsx"): content.workbook or b""}
    for path, data in files.items():
        path.write_bytes(data)
    return list(files)
