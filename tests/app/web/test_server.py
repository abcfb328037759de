import re
import socket
import subprocess
import sys
import tomllib
from dataclasses import replace

import pytest
import requests
from click.testing import CliRunner

from forenote.cli import main
from forenote.settings.web import WebSettings
from forenote.web.server import Server, alongside
from tests.support.web import LOGINS, PASSWORDS


def parts(site, **settings):
    return replace(site.config, web=WebSettings.model_validate(settings)), site.store, site.metrics, site.clock


def test_serve_says_when_there_is_no_data_and_serves_all_the_same(tmp_path):
    (tmp_path / "forenote.toml").write_text('[[source]]\nname = "a"\nkind = "file"\npath = "a.csv"\n', "utf-8")
    command = [sys.executable, "-m", "forenote", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "There are no figures yet" in process.stdout.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            assert "There are no figures yet" in requests.get(address, timeout=30).text
        finally:
            process.terminate()
    assert process.returncode == 0 or sys.platform == "win32"


def test_a_taken_port_does_not_stop_the_service(site, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with alongside(*parts(site, port=port)) as address:
            assert address is None
    assert f"cannot listen on 127.0.0.1:{port}" in caplog.text
    with alongside(*parts(site, port=port)) as address:
        assert requests.get(f"{address}/health", timeout=30).json() == {"healthy": True, "stalled": []}
    with pytest.raises(requests.ConnectionError):
        requests.get(address, timeout=30)


def test_a_page_that_is_turned_off_is_neither_served_nor_linked(site):
    with alongside(*parts(site, enabled=False)) as address:
        assert address is None
    assert WebSettings(enabled=False).link("/series/x") is None


def test_behind_a_proxy_links_and_cookies_follow_the_public_address(site):
    server = Server(*parts(site, port=0, url="https://intranet.example/forenote/", login=LOGINS))
    try:
        local = f"http://127.0.0.1:{server.port}/forenote"
        response = requests.get(f"{local}/series?q=x", timeout=30)
        assert 'action="/forenote/login"' in response.text and 'value="/forenote/series?q=x"' in response.text
        assert "Secure" in response.headers["Set-Cookie"] and "HttpOnly" in response.headers["Set-Cookie"]
        assert requests.get(f"{local}/api/v1/status", auth=("vic", PASSWORDS["vic"]), timeout=30).ok
    finally:
        server.stop()


def test_the_password_command_prints_a_login_that_works(open_site):
    runner, password = CliRunner(), "a long pass phrase"
    result = runner.invoke(main, ["password", "Zoë O'Hara", "--role", "analyst", "--password", password])
    assert password not in result.stdout
    site = open_site(**tomllib.loads(result.stdout)["web"])
    assert site.log_in("Zoë O'Hara", password=password).status_code == 303
    assert "at least 10 characters" in runner.invoke(main, ["password", "x", "--password", "short"]).output
