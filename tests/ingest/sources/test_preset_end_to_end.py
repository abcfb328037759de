"""The europe preset, against local servers with faults, through Kafka to a delivered alert."""

import re
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from forenote.cli import main
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import messages, series, watchlist
from tests.support.channels import Webhook
from tests.support.kafka import Workers
from tests.support.publishers import Publishers
from tests.support.sites import FAULTS, Answer, Site

NOW = datetime(2026, 11, 2, 9, 5, tzinfo=UTC)


def point_at(publishers, settings):
    """The preset as `init` wrote it, with local addresses and one day of news."""

    def with_addresses(found):
        return "\n".join([found[0], *(f'{key} = "{url}"' for key, url in publishers.addresses[found[1]].items())])

    return re.sub(r'(?m)^kind = "(.+)"', with_addresses, settings).replace('backfill = "90d"', 'backfill = "1d"')


def test_the_europe_preset_delivers_an_alert(data, tmp_path, kafka_address, kafka_prefix):
    path = tmp_path / "forenote.toml"
    assert CliRunner().invoke(main, ["init", "--preset", "europe", "--config", path]).exit_code == 0
    with Site() as site, Webhook() as hook:
        publishers = Publishers(site, data, NOW)
        added = (
            f'[[channel]]\nname = "duty"\nurl = "{hook.url}"\n[forecast]\nenabled = false\n'
            f'[kafka]\nbootstrap = "{kafka_address}"\nprefix = "{kafka_prefix}"\nsession_timeout = "3s"\n'
        )
        path.write_text(f"{point_at(publishers, path.read_text('utf-8'))}\n{added}", "utf-8")
        config = load(path)
        assert {host for source in config.sources for host in source.hosts()} == {"127.0.0.1"}

        def run(hours):
            told = len(hook.requests)
            now = NOW + timedelta(hours=hours)
            publishers.gdelt.newest = now.replace(minute=0)
            with config.open_store() as store, Service(config, store, lambda: now) as service:
                troubles = service.once()
                with store.read() as connection:
                    datasets = {one.dataset for one in series.find(connection)}
            return (
                troubles,
                datasets,
                [request.json["title"] + request.json["message"] for request in hook.requests[told:]],
            )

        # The samples end years ago, so the series that is to rise is simulated.
        publishers.eurostat.updated = "2026-10-30T11:00:00+0100"
        figures = publishers.eurostat.figures
        months = [f"{year}-{month:02}" for year in range(2023, 2027) for month in range(1, 13)][:-3]
        figures |= {("SY", "DE", month): (1000 + 15 * (at * 7 % 5), "") for at, month in enumerate(months)}
        site.once["/eurostat/statistics/1.0/data/migr_asytpfm"].append(
            Answer(b'{"warning":{"status":413,"label":"ASYNCHRONOUS_RESPONSE"}}')
        )
        site.once["/unhcr"].append(Answer(status=429, headers={"Retry-After": "0"}))
        site.once["/assets"] += [FAULTS["page with 200"]] * 2
        site.once["/gdeltv2/lastupdate.txt"].append(FAULTS["cut off"])
        publishers.gdelt.special["20261101120000.export.CSV.zip"] = FAULTS["404"]

        with Workers(path):
            (trouble,), datasets, _ = run(0)
            assert "detections" in trouble and "web page in place of data" in trouble
            assert datasets == {"asylum", "italy-sea-arrivals", "canary-islands-arrivals", "conflict", "news"}

            figures["SY", "DE", "2026-10"] = (4200, "p")
            publishers.eurostat.updated = "2026-11-02T11:00:00+0100"
            _, _, later = run(2)
            (alert,) = (message for message in later if "4,200" in message)
            assert all(word in alert for word in ("Syria", "Germany", "provisional", "Eurostat"))
            with config.open_store() as store, store.read() as connection:
                texts = [messages.content(connection, one.id).text for one in messages.find(connection)]
                assert [(watch.name, watch.matters) for watch in watchlist.current(connection)] == [("Syria", True)]
            assert any("4,200" in text and "https://news.example/SY/" in text and "GDELT" in text for text in texts)

            troubles, datasets, last = run(4)
            assert not troubles and datasets == {source.name for source in config.sources}
            assert not any("4,200" in message for message in last)
            notices = [one.json["message"] for one in hook.requests if one.json["forenote"]["kind"] == "notice"]
            assert sum("web page in place of data" in message for message in notices) == 1
