"""The digest as files: a page that opens offline and pastes into Word, and the workbook behind it."""

import base64
from datetime import datetime
from pathlib import Path

from forenote.alerts import digest
from forenote.alerts.digest_message import digest_message
from forenote.alerts.settings import Messaging
from forenote.alerts.wording import CHART_ID
from forenote.reports.files import write_files
from forenote.store.database import Store


def write_digest(store: Store, messaging: Messaging, since: datetime, now: datetime, folder: Path) -> list[Path]:
    with store.read() as connection:
        made = digest.gather(connection, messaging, since, now)
        content = digest_message(connection, "digest", made, messaging, messaging.templates, mail=True)
    picture = base64.b64encode(content.image or b"").decode()
    page = content.html.replace(f'src="cid:{CHART_ID}"', f'src="data:image/png;base64,{picture}"')
    stem = f"digest-{now.astimezone(messaging.zone):%Y-%m-%d}"
    files = {f"{stem}.html": page.encode(), f"{stem}.xlsx": content.workbook or b""}
    write_files(folder, files)
    return [folder / name for name in files]
