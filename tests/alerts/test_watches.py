"""Messages about countries on watch, from a live service. All figures are simulated."""

from forenote.reports.language import translated
from forenote.store import messages
from tests.support.language import Bracketing, untranslated
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, channel
from tests.support.watching import Watching

# Months pass in these tests, and forecasts and weekly digests for them would take most of the time.
QUICK = NO_DIGEST + NO_FORECASTS


def started(tmp_path, hook, settings=QUICK, **options):
    monitor = Watching(tmp_path, channel("duty", hook.url) + settings, **options)
    monitor.run()
    hook.take()
    return monitor


def watches(hook):
    return [message for message in hook.take() if message["forenote"]["kind"] == "watch"]


def titles(hook):
    return [message["title"] for message in watches(hook)]


def revise(monitor, country, deaths):
    monitor.deaths[country][-1] = deaths
    monitor.write()
    monitor.run()


def last_message(monitor, kind):
    def read(connection):
        return next(messages.content(connection, row.id) for row in messages.find(connection) if row.kind == kind)

    return monitor.read(read)


def test_a_watch_that_matters_is_told_once(tmp_path, hook):
    monitor = started(tmp_path, hook)
    monitor.month(Mali=500, Iraq=500, Chad=500)
    (told,) = watches(hook)
    assert told["title"] == "On watch: Mali, Iraq" and "Chad" not in told["message"]
    assert "averaged 180 a month in the 3 months to March 2024, against a usual 20" in told["message"]
    assert "too few such watches" in told["message"] and "Conflict Institute" in told["message"]
    assert told["forenote"]["watches"]["ML"]["since"] == "2024-03"
    monitor.month(Mali=500)
    assert watches(hook) == []


def test_a_pause_is_the_same_watch_and_a_long_one_is_not(tmp_path, hook):
    monitor = started(tmp_path, hook)
    monitor.month(Mali=500, Iraq=500)
    assert titles(hook) == ["On watch: Mali, Iraq"]
    for flare_ups in ({"Mali": [20, 20, 20, 20, 900], "Iraq": [20] * 5}, {"Mali": [20] * 2, "Iraq": [20, 900]}):
        for country, values in monitor.deaths.items():
            values += flare_ups.get(country, [20] * len(flare_ups["Mali"]))[:-1]
        monitor.month(**{country: values[-1] for country, values in flare_ups.items()})
    assert titles(hook) == ["On watch: Iraq"]


def test_a_revision_withdraws_a_watch_even_in_a_silence_and_it_can_return(tmp_path, hook):
    monitor = started(tmp_path, hook)
    monitor.month(Mali=500)
    hook.take()
    monitor.command("silence", "origin=Mali", "--until", "2d", "--reason", "Known", "--by", "Ana")
    revise(monitor, "Mali", 50)
    (told,) = watches(hook)
    assert told["title"] == "Correction: watch withdrawn for Mali" and told["forenote"]["withdrawn"] == {
        "ML": "2024-03"
    }
    revise(monitor, "Mali", 600)
    assert watches(hook) == []
    monitor.run(days=3)
    assert titles(hook) == ["On watch: Mali"]


def test_a_first_load_tells_only_the_present_and_an_old_history_nothing(tmp_path, hook):
    for folder, days, expected in (("now", 0, ["On watch: Syria"]), ("later", 300, [])):
        (tmp_path / folder).mkdir()
        monitor = Watching(tmp_path / folder, channel("duty", hook.url) + QUICK)
        monitor.deaths["Mali"][20], monitor.deaths["Iraq"][30], monitor.deaths["Syria"][-2] = 900, 900, 900
        monitor.write()
        monitor.run(days=days, minutes=1)
        assert titles(hook) == expected


ROUTES = {
    "mali": ('match = { origin = "ML" }', "On watch: Mali"),
    "source": ('match = { source = "applications" }', "On watch: Mali, Iraq"),
    "office": ('match = { office = "North" }', None),
    "alerts": ('kinds = ["alert"]', None),
    "severe": ('level = "severe"', None),
    "named": ('level = "severe"\nkinds = ["alert", "watch"]', "On watch: Mali, Iraq"),
}


def test_routes_choose_watches(tmp_path, hook):
    blocks = (
        channel(name, f"{hook.url}/{name}") + f'[[route]]\nchannels = "{name}"\n{keys}\n'
        for name, (keys, _) in ROUTES.items()
    )
    monitor = Watching(tmp_path, "".join(blocks) + QUICK)
    monitor.run()
    monitor.month(Mali=500, Iraq=500)
    told = {
        request.path.rpartition("/")[2]: request.json["title"]
        for request in hook.requests
        if request.json["forenote"]["kind"] == "watch"
    }
    assert told == {name: title for name, (_, title) in ROUTES.items() if title}


def test_a_held_watch_is_written_anew_and_a_declined_one_stays_untold(tmp_path, hook):
    monitor = started(tmp_path, hook, '[[route]]\nchannels = "duty"\napprove = true\n' + QUICK)

    def held():
        return [message for message in monitor.read(messages.held) if message.kind == "watch"]

    monitor.month(Mali=500)
    revise(monitor, "Mali", 800)
    (message,) = held()
    assert "averaged 280" in message.text
    with monitor.service.store.write() as connection:
        messages.decline(connection, message.id, "Ana", "Known", monitor.now)
    revise(monitor, "Iraq", 500)
    assert [message.subject for message in held()] == ["On watch: Iraq"]
    revise(monitor, "Iraq", 20)
    revise(monitor, "Mali", 20)
    assert held() == [] and watches(hook) == []


NEWS = '[[source]]\nname = "news"\nkind = "file"\npath = "news.csv"\nrole = "event"\n'


def with_news(tmp_path, hook, settings=""):
    monitor = Watching(tmp_path, channel("duty", hook.url) + NEWS + settings)
    monitor.save_monthly("news.csv", "country", "protests", {"Mali": [100] * 38, "Iraq": [100] * 38})
    monitor.run()
    monitor.save_monthly("news.csv", "country", "protests", {"Mali": [100] * 38 + [320], "Iraq": [100] * 39})
    return monitor


def test_the_digest_ranks_watches_and_an_alert_recalls_them(tmp_path, hook):
    monitor = with_news(tmp_path, hook)
    monitor.month(Mali=500, Iraq=500, Chad=500)
    monitor.week(Mali=900, Syria=700)
    digest, alert = last_message(monitor, "digest"), last_message(monitor, "alert")
    assert "1. Mali, since March 2024 (conflict)" in digest.text and "2. Iraq" in digest.text
    assert all("Countries on watch in March 2024" in form and "Mali" in form for form in (digest.html, digest.chat))
    assert "Small in your counts, or absent: Chad." in digest.text
    for form in (alert.text, alert.html, alert.chat):
        assert "On watch since March 2024 (conflict). Its push-factor index for March 2024 is 300" in form
        assert form.count("On watch since") == 1, "Syria is not on watch, and Iraq has not risen"
    monitor.week(Mali=900, Syria=700, Iraq=600)
    later = last_message(monitor, "alert").text.partition("COUNTRIES OF ORIGIN")[2]
    assert later.index("- Iraq. On watch") < later.index("- Mali. On watch"), (
        "a rise that is still open is recalled too"
    )


def test_an_alert_knows_of_a_watch_that_came_with_the_same_run(tmp_path, hook):
    monitor = started(tmp_path, hook, NO_DIGEST, cron=True)
    monitor.deaths["Mali"][-1] = 500
    monitor.week(Mali=900)
    assert "On watch since February 2024" in last_message(monitor, "alert").text


def test_no_word_about_watches_escapes_the_catalogue(tmp_path, hook):
    with translated(Bracketing()):
        monitor = with_news(tmp_path, hook, QUICK)
        monitor.month(Mali=500)
        told = last_message(monitor, "watch")
        revise(monitor, "Mali", 20)
        withdrawn = last_message(monitor, "watch")
    texts = (text for content in (told, withdrawn) for text in (content.subject, content.text, content.chat))
    assert {word for text in texts for word in untranslated(text)} == set()
