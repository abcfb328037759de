import gzip
import logging
import socket
import threading
import time
import traceback
from datetime import timedelta
from email.utils import format_datetime

import pytest
import trustme

from forenote.ingest.http import Client, FetchError
from tests.support.publishers import NOW
from tests.support.sites import FAULTS, Answer, Site


@pytest.fixture
def waits():
    return []


@pytest.fixture
def http(waits):
    with Client(NOW, timedelta(seconds=5), "unit@agency.example", waits.append) as client:
        yield client


def test_the_user_agent_says_who_is_asking(site, http):
    site.routes["/"] = b"data"
    assert http.fetch(site.url).body == b"data"
    agent = site.asked[0].headers["User-Agent"]
    assert agent.startswith("Forenote/") and "unit@agency.example" in agent


@pytest.mark.parametrize("fault", ["500", "cut off"])
def test_a_passing_fault_is_tried_again(site, http, waits, fault):
    site.routes["/"] = b"data"
    site.once["/"] += [FAULTS[fault]] * 2
    assert http.fetch(site.url).body == b"data"
    assert waits == [1, 2]


@pytest.mark.parametrize(
    ("fault", "cause", "requests"),
    [
        ("500", "HTTP 500", 3),
        ("cut off", "cut off", 3),
        ("404", "HTTP 404", 1),
        ("empty", "empty", 1),
        ("page with 200", "web page", 1),
    ],
)
def test_a_lasting_fault_is_named_after_few_tries(site, http, fault, cause, requests):
    site.routes["/"] = FAULTS[fault]
    with pytest.raises(FetchError, match=cause):
        http.fetch(site.url)
    assert len(site.asked) == requests


@pytest.mark.parametrize("header", ["7", format_datetime(NOW + timedelta(seconds=7), usegmt=True)])
def test_a_short_retry_after_is_waited_out(site, http, waits, header):
    site.routes["/"] = b"data"
    site.once["/"].append(Answer(status=429, headers={"Retry-After": header}))
    assert http.fetch(site.url).body == b"data"
    assert waits == [7]


@pytest.mark.parametrize(("header", "minutes"), [("3600", 60), ("soon", 15), ("9" * 400, 2880)])
def test_a_long_retry_after_is_left_to_a_later_poll(site, http, waits, header, minutes):
    site.routes["/"] = Answer(status=429, headers={"Retry-After": header})
    with pytest.raises(FetchError) as caught:
        http.fetch(site.url)
    assert (caught.value.pause, waits, len(site.asked)) == (timedelta(minutes=minutes), [], 1)


def test_a_conditional_request_brings_no_body(site, http):
    site.routes["/"] = b"data"
    first = http.fetch(site.url)
    assert http.fetch(site.url, validators=first.validators).unchanged
    site.routes["/"] = b"more"
    assert http.fetch(site.url, validators=first.validators).body == b"more"


@pytest.mark.parametrize(
    "answer", [Answer(b"0" * 2_000_000), Answer(gzip.compress(b"0" * 2_000_000), 200, {"Content-Encoding": "gzip"})]
)
def test_the_cap_holds_before_and_after_unzipping(site, http, answer):
    site.routes["/"] = answer
    with pytest.raises(FetchError, match="limit of 1 MB"):
        http.fetch(site.url, limit=1_000_000)
    assert http.fetch(site.url).body == b"0" * 2_000_000


@pytest.mark.parametrize(
    ("start", "cause"), [(b"", "in time"), (b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", "too slowly")]
)
def test_a_silent_or_trickling_server_is_given_up(start, cause):
    def serve():
        with listener.accept()[0] as connection, pytest.raises(OSError):
            connection.sendall(start)
            while not done.wait(0.005):
                connection.sendall(b"0" if start else b"")
            raise OSError

    done = threading.Event()
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Client(NOW, timedelta(seconds=0.15), sleep=time.sleep) as http,
    ):
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            with pytest.raises(FetchError, match=f"{cause}|in time"):
                http.fetch(f"http://127.0.0.1:{listener.getsockname()[1]}/", attempts=1)
        finally:
            done.set()
            thread.join()


def test_credentials_stay_with_their_host(site):
    with Site() as other, Client(NOW, timedelta(seconds=5), credentials={"X-Key": "s3cret"}) as http:
        site.routes["/a"] = Answer(b"moved", 302, {"Location": "/b"})
        site.routes["/b"] = Answer(b"moved", 302, {"Location": other.url})
        other.routes["/"] = b"data"
        assert http.fetch(f"{site.url}/a").body == b"data"
    assert [asked.headers.get("X-Key") for asked in site.asked + other.asked] == ["s3cret", "s3cret", None]


def test_a_circle_of_redirects_ends(site, http):
    site.routes["/"] = Answer(status=302, headers={"Location": "/"})
    with pytest.raises(FetchError, match="circle"):
        http.fetch(site.url)


def test_an_unknown_authority_is_refused_and_https_is_never_left(site, monkeypatch, tmp_path):
    authority = trustme.CA()
    with Site(authority.issue_cert("127.0.0.1")) as secure:
        secure.routes["/"] = Answer(status=302, headers={"Location": site.url})
        with Client(NOW, timedelta(seconds=5)) as http, pytest.raises(FetchError, match="certificate store"):
            http.fetch(secure.url)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        with Client(NOW, timedelta(seconds=5)) as http, pytest.raises(FetchError, match="unprotected"):
            http.fetch(secure.url)
    assert not site.asked


@pytest.mark.parametrize(
    "shape",
    [
        "http://user:{0}@{1}/{0}?key={0}",
        "http://user:{0}/x@{1}/",
        "htp://{1}/{0}",
        "http://[{0}/",
        "{0}",
        "http://{1}/cut/{0}",
    ],
)
def test_no_error_or_log_shows_an_address(site, http, caplog, shape):
    caplog.set_level(logging.DEBUG)
    site.routes["/cut"] = FAULTS["cut off"]
    secret = "s3" + "cret"
    with pytest.raises(FetchError) as caught:
        http.fetch(shape.format(secret, f"127.0.0.1:{site.port}"))
    assert secret not in "".join(traceback.format_exception(caught.value)) + caplog.text
