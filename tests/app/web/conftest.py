import shutil
from datetime import timedelta

import pytest

from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store.copy import copy
from forenote.store.database import Store
from tests.support import web
from tests.support.channels import Webhook


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """A monitor's folder after two runs of the real service, a week apart. Tests work on copies."""
    folder = tmp_path_factory.mktemp("monitor")
    with Webhook() as hook:
        web.write_settings(folder, hook.url)
        for latest, now in ((False, web.NOW - timedelta(weeks=1)), (True, web.NOW)):
            web.write_figures(folder, web.NOW, latest)
            config = load(folder)
            with config.open_store() as store, Service(config, store, lambda now=now: now) as service:
                assert service.once() == []
    return folder


@pytest.fixture
def folder(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "monitor")


@pytest.fixture
def on_postgresql(folder, postgres_url):
    """Moves the folder's store there. Ask for it before `site`."""
    with load(folder).open_store() as old, Store(postgres_url) as new:
        copy(old, new)
    with (folder / "forenote.toml").open("a", encoding="utf-8") as file:
        file.write(f'[database]\nurl = "{postgres_url}"\n')
    return postgres_url


@pytest.fixture(params=["sqlite", "postgresql"])
def either_store(request):
    if request.param == "postgresql":
        request.getfixturevalue("on_postgresql")


@pytest.fixture
def open_site(folder):
    """Takes the keys of [web]."""
    visits = []

    def open_one(**settings):
        visits.append(web.Visit(folder, **settings))
        return visits[-1]

    yield open_one
    for visit in visits:
        visit.store.close()


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture
def guarded(open_site):
    return open_site(login=web.LOGINS)
