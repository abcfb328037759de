"""While a large release is being stored, the log, the page and `status` say how far it has come."""

import logging
from unittest.mock import patch

from forenote.streams.runner import Runner
from tests.support.daemon import Daemon, Table, file_source

SAID = "66% of a large release is stored so far. Totals and alerts may still be missing."


def test_a_first_load_shows_its_progress_until_it_is_stored(tmp_path, caplog):
    table, seen, apply = Table({"North": 400, "South": 250, "East": 150}), [], Runner.apply_and_sum
    caplog.set_level(logging.INFO, "forenote")

    def looking(runner, connection, frame, now):
        """The first two frames are committed while the third is being judged."""
        if frame.index == 2:
            with patch("forenote.service.polling.PROGRESS_SECONDS", 0):
                daemon.service.parts.pollers["source counts"].report_progress()
            seen.extend(
                [daemon.source, daemon.command("status"), site.client.get("/").text, site.client.get("/sources").text]
            )
        return apply(runner, connection, frame, now)

    with Daemon(tmp_path, file_source(), table.tuesday) as daemon:
        site = daemon.visit()
        with patch("forenote.streams.publishing.FRAME_FIGURES", 60), patch.object(Runner, "apply_and_sum", looking):
            daemon.publish(table)
        source, status, overview, sources = seen
        assert (source.condition, source.stored_share) == ("incomplete", 2 / 3)
        assert all(SAID in text for text in (status, overview, sources, caplog.text))
        assert "this is no all-clear" in overview
        assert all("is loading its first figures" in text for text in (status, overview, sources))
        assert (daemon.source.condition, daemon.source.stored_share, daemon.source.detail) == ("fresh", None, "")
