"""The decoder gives the right answer or a clear refusal, whatever it is sent."""

import json
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import jsonschema
import numpy as np
import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forenote.core import flows, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Measure, Observations, Role, Series, Status
from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams.kafka import decoding, encoding, inbox, messages, publisher
from forenote.streams.kafka.cluster import Topics
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.messages import MAX_FRAME_BYTES
from forenote.streams.kafka.partitions import Received
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.singles import Singles
from forenote.streams.runner import Runner
from tests.support.deployment import CALM, START, observation, weekly

TOPICS = Topics(KafkaSettings(bootstrap="127.0.0.1:9092"))
SCHEMAS = {path.stem: json.loads(text) for path, text in messages.schema_texts().items()}

patient = settings(suppress_health_check=[HealthCheck.too_slow])
words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)
plausible = st.sampled_from(
    [0, 1, -1, 2**31, 1e10, "", "\0", "day", "month", "partial", "event", "DE", "1900-01-01", "2024-02-30", [], {}]
)


def encoded(message):
    return json.dumps(message).encode()


def singles(*sent, zone=UTC):
    """Each is an inbox message and when it arrived."""
    received = [Received(at, encoded(message), int(time.timestamp() * 1000)) for at, (message, time) in enumerate(sent)]
    figures, refused = inbox.read(received, START, zone)
    for refusal in refused.values():
        raise refusal
    return figures


def relayed(figures):
    """The frames in which a worker judges them."""
    parts = [decoding.internal(text, UTC).figures for text in encoding.relayed("in", 0, figures)]
    return list(Singles.concat(parts).frames())


def figure(message, known_at=START, zone=UTC):
    (frame,) = relayed(singles((message, known_at), zone=zone))
    return frame.observations


def frame_of(text):
    return decoding.internal(text, UTC)


def version_1(table):
    """A frame as releases before 0.6.0 wrote it."""
    listed = []
    for at, member in enumerate(table.series):
        own = table.take(table.row == at)
        names = ("dataset", "indicator", "frequency", "role", "labels", "origin", "place", "total", "measure")
        figures = {"periods": own.period.tolist(), "values": own.value.tolist()}
        optional = {"statuses": own.status.tolist(), "flags": own.flag.tolist(), "bases": own.base.tolist()}
        said = {"statuses": own.status.any(), "flags": any(own.flag), "bases": member.measure is Measure.RATE}
        given = {name: column for name, column in optional.items() if said[name]}
        listed.append({name: getattr(member, name) for name in names} | figures | given)
    head = {"version": 1, "type": "frame", "release": "r", "source": "source", "frames": 1, "index": 0}
    return orjson.dumps(head | {"known_at": START, "series": listed})


def records(figures):
    return publisher.frames(TOPICS, "source", START, figures)[1]


def contents(table):
    columns = (table.period.tolist(), map(repr, table.value.tolist()), table.status.tolist(), table.flag)
    columns += (map(repr, table.base.tolist()),)
    return {(astuple(table.series[row]), *cells) for row, *cells in zip(table.row, *columns, strict=True)}


@st.composite
def tables(draw):
    parts = []
    for number in range(draw(st.integers(1, 4))):
        frequency, labels = draw(st.sampled_from(Frequency)), tuple(draw(st.lists(st.tuples(words, words), max_size=2)))
        described = (draw(st.sampled_from(Role)), draw(st.sampled_from([None, "SY"])), None, draw(st.booleans()))
        steps = sorted(draw(st.sets(st.integers(-70, 200), min_size=1, max_size=5)))
        status = [draw(st.sampled_from(Status)) for _ in steps]
        values = [
            np.nan if one in (Status.MISSING, Status.WITHHELD) else draw(st.floats(0, MAX_VALUE)) for one in status
        ]
        series = Series(draw(words), str(number), frequency, labels, *described, measure=draw(st.sampled_from(Measure)))
        days, flags = periods.shift(frequency, 0, steps), [draw(words) for _ in steps]
        bases = [draw(st.none() | st.floats(0, MAX_VALUE)) for _ in steps] if series.measure is Measure.RATE else None
        parts.append(Observations.build([series], [0] * len(steps), days, values, status, flags, bases))
    return Observations.concat(parts)


@st.composite
def damaged(draw, message):
    """The message with one part, at any depth, replaced or removed."""
    message = node = json.loads(json.dumps(message))
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and draw(st.integers(0, 3))):
            break
        node = node[key]
    if draw(st.integers(0, 5)):
        node[key] = draw(plausible | anything)
    else:
        del node[key]
    return message


def assert_clear(refusal):
    assert str(refusal).isprintable()
    assert 5 < len(str(refusal)) < 1000


def assert_storable(store, frame):
    with store.write() as connection:
        Runner(same_rules(), reason).apply_and_sum(connection, frame, START)
        connection.rollback()


@pytest.fixture(scope="module")
def store(postgres_server):
    """PostgreSQL is the stricter of the two about text and numbers."""
    with Store(postgres_server.new_database()) as opened:
        yield opened


def test_the_published_schemas_are_current():
    assert {path: path.read_text("utf-8") for path in messages.SCHEMAS.iterdir()} == messages.schema_texts()


@patient
@given(tables())
def test_a_release_survives_the_trip(table):
    sent = records(table)
    frames = [frame_of(one.value) for one in sent]
    assert contents(Observations.concat(one.observations for one in frames)) == contents(flows.marked(table))
    assert [(one.index, one.release.frames, one.release.known_at) for one in frames] == [
        (at, len(sent), START) for at in range(len(sent))
    ]
    for record, frame in zip(sent, frames, strict=True):
        assert {TOPICS.of(one) for one in frame.observations.series} == {(record.topic, record.partition)}
    jsonschema.Draft202012Validator(SCHEMAS["frame.v2"]).validate(json.loads(sent[0].value))
    assert contents(frame_of(version_1(table)).observations) == contents(table)


@patient
@given(st.binary(max_size=200) | anything.map(encoded))
def test_arbitrary_bytes_are_refused(value):
    for decode in (decoding.observation, frame_of):
        with pytest.raises(Refused) as refusal:
            decode(value)
        assert_clear(refusal.value)


@settings(patient, max_examples=300)
@given(
    message=damaged(observation(flag="p", status="ok", role="count") | {"origin": "SY", "place": "DE", "total": False})
)
def test_a_damaged_observation_is_refused_or_read_as_written(store, message):
    try:
        (frame,) = relayed(singles((message, START)))
    except Refused as refusal:
        assert_clear(refusal)
        return
    jsonschema.Draft202012Validator(SCHEMAS["observation.v1"]).validate(message)
    read, series = frame.observations, frame.observations.series[0]
    assert (read.value[0], periods.label(series.frequency, read.period[0])) == (message["value"], message["period"])
    assert dict(series.labels) == message.get("labels", {})
    assert_storable(store, frame)


GAP = weekly("SY", [5, np.nan, 7])
RELAYED = next(encoding.relayed("in", 0, singles((observation(), START), (observation(week=1, value=None), START))))


@pytest.mark.parametrize(
    "text", [records(GAP)[0].value, version_1(GAP), RELAYED], ids=["frame", "version 1", "relayed"]
)
@settings(patient, max_examples=150)
@given(data=st.data())
def test_a_damaged_frame_is_refused_or_read_as_written(store, text, data):
    message = data.draw(damaged(json.loads(text)))
    try:
        read = frame_of(encoded(message))
    except Refused as refusal:
        assert_clear(refusal)
        return
    written = message["figures"] if "figures" in message else message["series"][0]
    figures, frames = (
        (read.observations, [read]) if message["type"] == "frame" else (read.figures, read.figures.frames())
    )
    assert figures.period.tolist() == written["periods"]
    assert np.array_equal(figures.value, np.array(written["values"], float), equal_nan=True)
    for frame in frames:
        assert_storable(store, frame)


@pytest.mark.parametrize(
    ("value", "reason", "said"),
    [
        (None, "malformed", "empty"),
        (b'{"version": 1, "dataset"', "malformed", "not JSON"),
        (json.dumps(observation()).encode("utf-16"), "malformed", "UTF-8"),
        (b"[" * 15_000, "malformed", "not JSON"),
        (encoded([observation()]), "malformed", "one JSON object"),
        (encoded(observation(value=float("nan"))), "malformed", "not JSON"),
        (encoded(observation(flag="x" * 20_000)), "oversized", "limit on this topic is 16,000"),
        (encoded(observation(version=2, news="x")), "unknown_version", '"version": 1'),
        (encoded(observation(version=True)), "unknown_version", '"version": 1'),
        (encoded(observation(value=-1)), "invalid", "value: Expected float >= 0"),
        (encoded(observation(value="1 234")), "invalid", "value"),
        (encoded(observation(value=True)), "invalid", "value"),
        (encoded(observation(value=3, status="withheld")), "invalid", "value: it is null"),
        (encoded(observation(period="2024-03")), "invalid", "like 2024-03-04"),
        (encoded(observation(period="2023-02-29")), "invalid", "no such date"),
        (encoded(observation(period="2062-03-06")), "invalid", "has not begun"),
        (encoded(observation(labels={"origin": "S\0Y"})), "invalid", "NUL"),
        (encoded(observation(frequency="Example")), "invalid", "frequency: it is none of"),
        (encoded(observation(status="Example - at `$.Example")), "invalid", "status: it is none of"),
        (encoded(observation() | {"origin": "SY\n"}), "invalid", "origin"),
        (encoded(observation(surname="Example")), "invalid", "surname: unknown key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_repeats_no_value(value, reason, said):
    around = encoded(observation())
    figures, refused = inbox.read(
        [Received(at, text, None) for at, text in enumerate([around, value, around])], START, UTC
    )
    assert (figures.offset.tolist(), list(refused), refused[1].reason) == ([0, 2], [1], reason)
    assert said in str(refused[1])
    assert "Example" not in str(refused[1])


def test_the_version_may_be_written_as_a_decimal():
    assert contents(figure(observation(version=1.0))) == contents(figure(observation()))


def test_a_label_may_spell_out_the_escape_of_nul():
    assert figure(observation(labels={"office": r"\u0000"})).series[0].labels == (("office", r"\u0000"),)


def test_a_byte_order_mark_and_the_order_of_labels_change_nothing():
    one, other = ({"origin": "SY", "office": "North"}, {"office": "North", "origin": "SY"})
    marked, _ = inbox.read([Received(0, json.dumps(observation(labels=one)).encode("utf-8-sig"), None)], START, UTC)
    assert marked.series[0].id == figure(observation(labels=other)).ids[0]


def test_what_a_message_leaves_unsaid_follows_from_its_labels_and_date():
    series = figure(observation(labels={"nationality": "Türkiye", "destination": "DE", "sex": "Total"})).series[0]
    assert (series.origin, series.place, series.total) == ("TR", "DE", True)
    week = observation(period="2024-03-04")
    midweek, monday_in_kyiv = datetime(2024, 3, 7, tzinfo=UTC), datetime(2024, 3, 10, 22, 30, tzinfo=UTC)
    assert figure(week, midweek).status[0] == Status.PARTIAL
    assert figure(week | {"status": "ok"}, midweek).status[0] == Status.OK
    assert figure(week, monday_in_kyiv, ZoneInfo("Europe/Kyiv")).status[0] == Status.OK
    today = observation(frequency="day", period="2024-03-07")
    assert figure(today, midweek + timedelta(hours=23)).status[0] == Status.PARTIAL
    assert figure(today, midweek + timedelta(hours=26), ZoneInfo("America/Panama")).status[0] == Status.PARTIAL
    assert figure(today, midweek + timedelta(hours=24)).status[0] == Status.OK
    assert figure(week | {"value": None}).status[0] == Status.MISSING


def test_loose_figures_share_a_frame_until_a_revision_or_a_pause():
    sent = [("SY", 0, 0), ("AF", 0, 0), ("SY", 1, 0), ("SY", 1, 0), ("AF", 1, 1), ("AF", 2, 60)]
    frames = relayed(
        singles(*((observation(origin, week), START + timedelta(seconds=at)) for origin, week, at in sent))
    )
    assert [len(one.observations) for one in frames] == [3, 2, 1]
    assert [(one.release.known_at - START).seconds for one in frames] == [0, 1, 60]


@patient
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.integers(0, 4), st.integers(0, 5)), min_size=1))
def test_loose_figures_are_cut_into_frames_as_if_they_were_taken_one_by_one(sent):
    wanted = {}
    for dataset, office, week, second in sent:
        runs = wanted.setdefault(dataset, [[]])
        if any(own == office and earlier >= week for own, earlier, _ in runs[-1]) or (
            runs[-1] and abs(second - runs[-1][0][2]) > 2
        ):
            runs.append([])
        runs[-1].append((office, week, second))
    stamped = [
        (observation(str(office), week, 10 * office + week, dataset=dataset), START + timedelta(seconds=second))
        for dataset, office, week, second in sent
    ]
    assert [sorted(frame.observations.value) for frame in relayed(singles(*stamped))] == [
        sorted(10 * office + week for office, week, _ in run) for runs in wanted.values() for run in runs
    ]


def test_many_loose_figures_are_relayed_in_messages_that_brokers_take():
    labels = [{str(column): str(at).rjust(200) for column in range(12)} for at in range(400)]
    figures = singles(*((observation(labels=own, value=at), START) for at, own in enumerate(labels)))
    sent = list(encoding.relayed("in", 0, figures))
    assert len(sent) > 1 and max(map(len, sent)) <= MAX_FRAME_BYTES
    jsonschema.validate(json.loads(RELAYED), SCHEMAS["relayed.v2"])
    assert [frame.observations.value.tolist() for frame in relayed(figures)] == [list(range(400))]


def test_a_large_release_is_cut_between_series_into_messages_that_brokers_take():
    table = Observations.concat(weekly("x" * 3000 + str(at), CALM) for at in range(1500))
    sent = records(table)
    assert len(sent) > TOPICS.settings.partitions
    assert max(len(one.value) for one in sent) <= MAX_FRAME_BYTES
    assert sum(len(frame_of(one.value).observations.series) for one in sent) == 1500


@pytest.mark.parametrize(("table", "said"), [(weekly("S\0Y", [1]), "labels"), (weekly("x" * 10**6, [1]), "too long")])
def test_the_publisher_refuses_what_a_worker_would_set_aside(table, said):
    with pytest.raises(InputError, match=said):
        records(table)
