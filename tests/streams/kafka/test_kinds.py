"""Young series, stocks, rates, quarters and years, through a real broker and worker."""

import json

import jsonschema

from forenote.core.records import Observations
from forenote.detectors.rules import same_rules
from forenote.ingest.sources.base import Poll
from forenote.settings.config import load
from forenote.streams.kafka.messages import SCHEMAS
from tests.support import kinds
from tests.support.deployment import START, Deployment
from tests.support.judging import step
from tests.support.kafka import wait_until


def test_each_kind_raises_the_alerts_that_it_does_in_one_process(tmp_path, kafka_address, kafka_prefix):
    kinds.write(tmp_path, kinds.KINDS)
    readings = {source.name: [*source.poll(Poll(START, tmp_path))] for source in load(tmp_path).sources}
    tables = {name: Observations.concat(reading.observations for reading in own) for name, own in readings.items()}
    wanted = [event for table in tables.values() for event in step({}, table, same_rules()).events]
    with Deployment(tmp_path / "kafka", kafka_address, kafka_prefix) as monitor:
        monitor.workers.start()
        for name, table in tables.items():
            monitor.publisher.publish(name, START, table)
        monitor.settle()
        wait_until(lambda: len(monitor.read(monitor.topics.episodes)) >= len(wanted), "the episodes")
        told = monitor.read(monitor.topics.episodes)
    assert {message["id"]: message["reason"] for message in told} == {event.id: event.reason for event in wanted}
    for message in told:
        jsonschema.validate(message, json.loads((SCHEMAS / "episode.v1.json").read_text("utf-8")))
    last = {message["dataset"]: message for message in told}
    assert (last["quarter"]["period"], last["year"]["period"]) == ("2023-Q4", "2023")
    assert (last["stock"]["measure"], last["stock"]["observed"]) == ("stock", 5000)
    assert last["rate"]["measure"] == "rate" and last["rate"]["base"] > 1000 and last["young"]["history"] == 13
