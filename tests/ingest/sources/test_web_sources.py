import json
import os
import re
import tomllib
from datetime import UTC, datetime, timedelta
from importlib import resources

import pytest
import requests
import trustme

from forenote.core.errors import InputError, SettingsError
from forenote.core.records import Role
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.registry import KINDS, parse_source, source_class
from tests.support.publishers import NOW, Polled, Publishers, cells, pageviews, serve_uk, total, workbook
from tests.support.sites import FAULTS, Answer, Proxy, Site
from tests.support.tables import figures

ITALY = {"sv_id": 100, "population_group": [4908]}
WARSAW = {"project": "uk.wikipedia", "title": "Варшава", "country": "Ukraine"}
SETTINGS = {
    "eurostat": {"destinations": ["DE"]},
    "frontex": {},
    "uk-small-boats": {},
    "unhcr": ITALY,
    "cbp": {},
    "gdelt": {"backfill": "1d", "streams": ["english"]},
    "wikimedia": {"articles": [WARSAW], "backfill": "60d"},
    "trends-client": {"terms": ["refugee"], "countries": ["SY"]},
    "url": {},
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_source_survives_every_fault_then_publishes_once(publishers, site, kind):
    source, routes, now = publishers.source(kind, **SETTINGS[kind]), site.routes, NOW - timedelta(days=20)
    for name, fault in FAULTS.items():
        site.routes, now = {"/": fault}, now + timedelta(days=2)
        assert source.attempt(now) == [] and source.error, name
    site.routes = routes
    (reading,) = source()
    assert len(reading.observations) and reading.credit
    assert {series.dataset for series in reading.observations.series} == {"test"}
    assert {series.role != Role.COUNT for series in reading.observations.series} == {source.source.context}
    assert source() == []
    assert source.source.hosts() == ["127.0.0.1"]
    assert len(json.dumps(source.memory)) < 5000


def test_every_source_works_through_a_proxy_with_a_private_authority(data, monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Site(authority.issue_cert("127.0.0.1")) as site, Proxy(site) as proxy:
        publishers = Publishers(site, data)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))  # the system's store, as OpenSSL finds it
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        for kind, settings in SETTINGS.items():
            proxy.tunnels.clear()
            assert publishers.source(kind, **settings)(dry_run=True) and proxy.tunnels, kind


def test_a_pause_that_a_server_asks_for_outlasts_the_poll(publishers, site):
    site.once["/"].append(FAULTS["429"])
    source = publishers.source("unhcr", **ITALY)
    for minutes in (0, 59):
        source.attempt(NOW + timedelta(minutes=minutes))
        assert "left alone until 2026-11-20 10:05 UTC" in str(source.error)
    assert len(site.asked) == 1
    assert source(NOW + timedelta(minutes=61))


def test_frontex_follows_its_link_and_adds_route_totals(publishers, site):
    def publish(file, by_sea):
        header = ["Route", "Border type or inland", "Nationality", "JAN2024"]
        rows = [[], header, ["East", "Land", "Mali", 5], ["East", "Sea", "Mali", by_sea], ["East", "Sea", "Syria", 30]]
        site.routes["/frontex"] = f'<html><a href="/map.xlsx"></a><a href="/assets/{file}"></a>'.encode()
        site.routes[f"/assets/{file}"] = workbook(Detections_of_IBC=rows)

    source = publishers.source("frontex")
    publish("Monthly_detections_of_IBC_2024_03_05.xlsx", 1)
    assert cells(source()[0], Nationality="Mali") == {"2024-01": 6}
    publish("EUROSUR_data_as_of_04APR24.xlsx", 7)
    (after,) = source()
    assert cells(after, Nationality="Total") == {"2024-01": 42}
    assert [series.title for series in after.observations.series if series.total] == ["East · Total"]


def test_a_page_cannot_send_a_source_to_another_host(publishers, site):
    site.routes["/cbp"] = f'<html><a href="http://localhost:{site.port}/files/sbo-encounters.csv"></a>'.encode()
    with pytest.raises(InputError, match="no link"):
        publishers.source("cbp")()
    assert site.paths("files") == []


def test_cbp_is_by_citizenship_with_a_total(publishers):
    (reading,) = publishers.source("cbp")()
    assert total(reading, "2022-10", "2023-09", **{"Citizenship Grouping": "Total"}) == 2475669
    assert {series.origin for series in reading.observations.series} == {"MX", "GT", "HN", "SV", None}


@pytest.mark.parametrize("whole_lines", [True, False])
def test_half_a_cbp_file_revises_nothing(publishers, site, whole_lines):
    half = site.routes["/files/"][:70_000]
    site.routes["/files/"] = half.rpartition(b"\n")[0] if whole_lines else half
    with pytest.raises(InputError, match="cut off"):
        publishers.source("cbp")()


def boats(*days):
    return (
        "<table>" + "".join(f"<tr><th>{day} August 2026</th><td>{count}</td></tr>" for day, count in days) + "</table>"
    )


def test_the_uk_page_continues_the_workbook_and_its_revisions_stay(publishers, site, data):
    books = {day: (data / f"uk/small_boats_time_series_2026-08-{day}.ods").read_bytes() for day in (14, 21)}
    source = publishers.source("uk-small-boats")
    serve_uk(site, books[14], boats((19, 0), (20, 0)), "14")
    assert total(source()[0], "2026", "2026") == 15472
    serve_uk(site, books[14], page := boats((20, 30), (21, 5)), "14")
    assert cells(source()[0]) == {"2026-08-20": 30, "2026-08-21": 5}
    serve_uk(site, books[21], page, "21")
    assert total(source()[0], "2026", "2026") == 15897 + 30 + 5
    assert len(site.paths("media")) == 2


def test_a_broken_or_stale_uk_page_leaves_the_workbook_to_load(publishers, site):
    book = site.routes["/media/"]
    serve_uk(site, book, "<p>Back soon</p>")
    source = publishers.source("uk-small-boats")
    (reading,) = source.attempt()
    assert total(reading, "2026", "2026") == 15472 and "no table" in str(source.error)
    serve_uk(site, book, boats((1, 99999)))
    assert source() == []


def test_unhcrs_month_becomes_final_once_it_has_settled(publishers):
    source = publishers.source("unhcr", **ITALY)
    assert cells(source()[0])["2026-11"] == (1306, "partial")
    assert source(datetime(2026, 12, 2, tzinfo=UTC)) == []
    assert cells(source(datetime(2026, 12, 16, tzinfo=UTC))[0])["2026-11"] == 1306


@pytest.mark.parametrize(("absent", "days"), [("zero", 3601 + 204), ("missing", 3601)])
def test_unhcrs_absent_days_are_zeros_only_if_said_and_never_after_the_last(publishers, absent, days):
    (reading,) = publishers.source("unhcr", frequency="day", absent=absent, **ITALY)()
    assert (len(cells(reading)), max(cells(reading)), total(reading, "2023", "2023")) == (days, "2026-03-01", 157444)


def test_an_empty_unhcr_series_is_a_fault(publishers, site):
    site.routes["/unhcr"] = b'{"data": {"timeseries": []}}'
    with pytest.raises(InputError, match="no figures"):
        publishers.source("unhcr", **ITALY)()


def test_one_wrong_wikipedia_title_leaves_the_others_and_later_polls_are_short(publishers, site, data):
    missing = Answer((data / "wikipedia/per_article_404.json").read_bytes(), 404)
    site.routes["/pageviews/"] = lambda asked: missing if "AC%2FDC_x" in asked.path else pageviews(asked)
    source = publishers.source("wikimedia", articles=[{**WARSAW, "title": "AC/DC x"}, WARSAW])
    (reading,) = source.attempt()
    assert '"AC/DC x"' in str(source.error)
    assert (len(cells(reading, article="Варшава")), reading.observations.series[0].origin) == (1096, "UA")
    assert len(cells(source.attempt(NOW + timedelta(days=1))[0])) == 32


@pytest.mark.parametrize("name", ["europe", "channel", "us-border"])
def test_a_preset_is_valid_and_keeps_the_trends_client_off(name):
    settings = tomllib.loads(resources.files("forenote.ingest").joinpath(f"presets/{name}.toml").read_text("utf-8"))
    sources = [parse_source(table) for table in settings.pop("source")]
    assert settings.keys() <= {"forecast"} and len({source.name for source in sources}) == len(sources)
    assert all(source.hosts() and source.delay and source.kind != "trends-client" for source in sources)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "eurostats"}, 'did you mean "eurostat"'),
        ({}, "kind is missing"),
        ({"kind": "eurostat", "citizen": ["SY"]}, 'did you mean "citizens"'),
        ({"kind": "gdelt", "countries": ["SY", "IZ"]}, "countries.2: not a country"),
        ({"kind": "url", "url": "htp://s3cret"}, "whole address"),
        ({"kind": "url", "url": "http://127.0.0.1/s3cret", "url_env": "A"}, "one of"),
    ],
)
def test_bad_settings_are_explained(table, message):
    with pytest.raises(SettingsError, match=message) as caught:
        parse_source({"name": "a", **table})
    assert "s3cret" not in str(caught.value)


def test_every_kind_and_setting_is_in_the_manual(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/sources.md").read_text("utf-8")
    inherited = source_class("file").model_fields.keys()
    words = {word for kind in KINDS for word in (kind, *(source_class(kind).model_fields.keys() - inherited))}
    assert [word for word in words if f"`{word}`" not in manual] == []


def test_the_manuals_example_of_a_new_source_works(pytestconfig, site, tmp_path):
    manual, module = (pytestconfig.rootpath / "docs/sources.md").read_text("utf-8"), {}
    exec(manual.partition("```python\n")[2].partition("```")[0], module)
    site.routes["/"] = b'[{"port": "Bari", "day": "2024-03-04", "people": 12}]'
    source = module["FerriesSource"](kind="ferries", name="ferries", base_url=site.url)
    assert [cells(reading, port="Bari") for reading in source.poll(Poll(NOW, tmp_path))] == [{"2024-03-04": 12}]


def test_the_manuals_settings_are_valid_and_read_the_italian_file(pytestconfig, data):
    blocks = re.findall(r"```toml\n(.*?)```", (pytestconfig.rootpath / "docs/sources.md").read_text("utf-8"), re.DOTALL)
    tables = {table["name"]: table for block in blocks for table in tomllib.loads(block).get("source", ())}
    assert [parse_source(table).name for table in tables.values()] == list(tables)
    (reading,) = Polled(data / "italy", **tables["sbarchi"])()
    assert total(reading, "2023", "2023") == 155515
    assert any("2025-02-31" in reject.reason and reject.where.startswith("row") for reject in reading.rejects)


@pytest.mark.parametrize("kind", ["frontex", "cbp"])
def test_a_publisher_that_refuses_programs_leaves_a_way_out(publishers, site, kind, tmp_path):
    source = publishers.source(kind)
    (live,) = source()
    (tmp_path / "download").write_bytes(requests.get(site.url + site.asked[-1].path, timeout=30).content)
    site.routes = {"/": FAULTS["403"]}
    source.attempt()
    assert re.search("HTTP 403.*in a browser.*path = ", str(source.error))
    (tmp_path / "download of last month").write_bytes(b"")
    os.utime(tmp_path / "download of last month", (0, 0))
    downloaded = Polled(tmp_path, kind=kind, page_url=source.source.page_url, path="download*")
    (saved,) = downloaded()
    assert figures(saved) == figures(live) and downloaded() == downloaded.source.hosts() == []


def test_a_pause_from_a_clock_that_was_ahead_is_not_kept(publishers, site):
    source, routes = publishers.source("unhcr", **ITALY), site.routes
    site.routes = {"/": FAULTS["429"]}
    source.attempt(NOW + timedelta(days=365))
    site.routes = routes
    assert source()
