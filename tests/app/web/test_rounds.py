import re
from datetime import timedelta

import pytest

import forenote
from forenote.store import delphi as stored
from forenote.store import forecasts
from forenote.store.tables.delphi import delphi_answers
from tests.support.forms import EXPERT_LOGINS, EXPERTS, admitted_routes, log_in
from tests.support.web import MARKUP, NOW, series

TURKEY = series("Türkiye", "North")
ANSWERS = {
    "edda": (311, 477, 70, "Talks are going well"),
    "egon": (423, 1337, 40, "A route has reopened"),
    "elif": (509, 861, 0, MARKUP),
    "emre": (100, 200, 50, ""),
    "enya": (700, 900, 90, ""),
}


class Rounds:
    """One question on Türkiye in the north and two scenarios, opened by Ana."""

    def __init__(self, visit, experts, **fields):
        self.visit = visit
        log_in(visit, "ana")
        asked = {
            "title": "Spring",
            "series": TURKEY.id,
            "scenarios": "Calm\r\nRise",
            "length": "2",
            "expert": list(experts),
        }
        self.reply = visit.submit("/rounds/new", "/rounds/new", open="", **asked | fields)
        self.path = self.reply.location

    def do(self, name, step, round=1, **fields):
        log_in(self.visit, name)
        reply = self.visit.submit(f"{self.path}/{step}", "/rounds", round=round, next=self.path, **fields)
        return self.visit.text(self.path) if reply.status_code == 303 else f"{reply.status_code} {reply.text}"

    def answer(self, *names, round=1, **changes):
        for name in names:
            low, high, calm, reasons = ANSWERS[name]
            fields = {"low-0": low, "high-0": high, "chance-0": calm, "chance-1": 100 - calm, "reasons": reasons}
            said = self.do(name, "answer", round, **fields | {k.replace("_", "-"): v for k, v in changes.items()})
        return said

    def seen_by(self, name):
        log_in(self.visit, name)
        return self.visit.text(self.path)


@pytest.fixture
def visit(open_site):
    return open_site(login=EXPERT_LOGINS)


@pytest.fixture
def rounds(visit):
    return Rounds(visit, EXPERTS[:3])


def test_an_expert_is_refused_by_every_route_but_their_rounds(visit, rounds):
    rounds.answer(*EXPERTS[:3])
    assert {name.partition(".")[0] for name in admitted_routes(visit, "elif")} == {"rounds"}
    assert visit.client.get("/rounds/new").status_code == 403
    for name in ("edda", "vic"):
        assert {rounds.do(name, step)[:3] for step in ("close", "again", "end", "outcome")} == {"403"}
    assert rounds.do("ana", "answer").startswith("403")
    assert rounds.answer("emre").startswith("404")
    assert visit.client.get(rounds.path).status_code == 404
    assert "Spring" not in visit.text("/rounds")


def test_the_result_is_shown_only_once_the_round_has_closed(either_store, rounds):
    rounds.answer(*EXPERTS[:2])
    assert "needs 3 answers" in rounds.do("ana", "close")
    rounds.answer("elif")
    for name in ("ana", "edda"):
        assert not re.search("420|870|reopened", rounds.seen_by(name))
    assert "3 of 3 experts have answered" in rounds.seen_by("ana")
    rounds.do("ana", "close")
    said = rounds.seen_by("edda")
    assert all(part in said for part in ("420 to 870", "Calm 40% Rise 60%", "reopened", MARKUP, "you said 311 to 477"))
    assert not re.search("statistical|middle half|egon|elif", said)
    assert "moved on" in rounds.answer("edda", low_0=1)


def test_no_answer_can_be_read_under_its_name(visit, rounds, tmp_path):
    rounds.answer(*EXPERTS[:3])
    rounds.do("ana", "close")
    pages = ["/activity", "/api/v1/actions", "/rounds", f"/series/{TURKEY.id}", "/metrics"]
    visit.now += timedelta(seconds=1)
    visit.command("export", "--out", str(tmp_path / "audit"))
    texts = [
        *(visit.client.get(path).text for path in pages),
        *(one.read_text("utf-8") for one in tmp_path.glob("audit/*")),
    ]
    assert sum("closed a delphi round" in text.lower() for text in texts) == 3
    assert not any(re.search("edda|egon|elif", text) for text in texts)
    assert not re.search(r"\b(311|477|423|1,?337|509|861)\b", rounds.seen_by("ana"))
    rounds.do("ana", "end")
    with visit.store.read() as connection:
        assert connection.execute(delphi_answers.select()).all() == []
        assert not re.search(r"\b(311|423|1337|861)\.0", repr(stored.listing(connection)))


def test_a_second_round_counts_only_its_own_answers_and_five_show_their_spread(visit):
    rounds = Rounds(visit, EXPERTS)
    rounds.answer(*EXPERTS)
    assert "420 to 870 390 to 800" in rounds.do("ana", "close")
    assert "0 of 5 experts" in rounds.do("ana", "again")
    assert "moved on" in rounds.answer("edda", round=1)
    rounds.answer("edda", "emre", "enya", round=2)
    assert "310 to 480 –" in rounds.do("ana", "close", round=2)


def test_the_result_stands_beside_the_forecast_and_is_scored_when_the_figures_arrive(visit, rounds):
    rounds.answer(*EXPERTS[:3])
    rounds.do("ana", "close")
    with visit.store.read() as connection:
        step = forecasts.latest(connection, [TURKEY.id])[TURKEY.id].steps[1]
    statistical = f"{round(step.total_q10 / 2)} to {round(step.total_q90 / 2)}"
    assert f"420 to 870 {statistical}" in visit.text(f"/series/{TURKEY.id}")
    visit.publish(TURKEY, [850], last=NOW.date() - timedelta(days=1))
    made = forenote.forecast(config=visit.config.path, match={"origin": "Türkiye"})
    prior, updated = made.judgement.to_dict("records")
    assert (prior["q10"], prior["q90"], updated["periods_seen"]) == (420, 870, 1)
    assert updated["q50"] > prior["q50"]
    assert "Spring (3 experts)" in made.report
    assert "score" not in rounds.seen_by("ana")
    visit.now += timedelta(weeks=2)
    visit.publish(TURKEY, [950], last=NOW.date() + timedelta(days=6))
    assert "420 to 870 ✕ Missed, score 750" in rounds.seen_by("ana")  # 450 wide, and 30 below the mean of 900
    assert forenote.forecast(config=visit.config.path, match={"origin": "Türkiye"}).judgement.empty
    rounds.do("ana", "end")
    assert "Even chances score 0.50. 0.32" in rounds.do("ana", "outcome", scenario=1)


def test_a_round_that_closed_when_the_figures_were_known_has_no_score(visit):
    rounds = Rounds(visit, EXPERTS[:3], length="1", scenarios="")
    visit.publish(TURKEY, [850], last=NOW.date() - timedelta(days=1))
    rounds.answer(*EXPERTS[:3])
    said = rounds.do("ana", "close")
    assert "when the figures were known" in said
    assert "Held" not in said


def test_a_derived_sum_or_scenarios_alone_can_be_asked_about(visit):
    log_in(visit, "ana")
    total = visit.rows("series", sums="only", sort="largest")[0]["id"]
    for fields, says in (({"series": total}, "420 to 870"), ({"series": []}, "Calm 40%")):
        rounds = Rounds(visit, EXPERTS[:3], **fields)
        rounds.answer(*EXPERTS[:3])
        assert says in rounds.do("ana", "close")


def test_a_faulty_answer_is_refused_and_shown_again(rounds):
    for changes, says in (
        ({"low_0": 500}, "above the high end"),
        ({"high_0": "many"}, "whole number"),
        ({"chance_0": 60}, "add up to 90"),
        ({"chance_0": 130, "chance_1": -30}, "from 0 to 100"),
        ({"reasons": "Talks are going well" * 200}, "within 2,000"),
    ):
        said = rounds.answer("edda", **changes)
        assert (said[:3], says in said, "Talks are going well" in said) == ("400", True, True)
    assert "0 of 3 experts" in rounds.seen_by("ana")


def test_a_faulty_question_opens_no_round(visit):
    for fields, says in (
        ({"expert": ["edda", "egon", "ana"]}, "at least 3 experts"),
        ({"series": "unknown"}, "listed series"),
        ({"series": [], "scenarios": ""}, "Choose a series"),
        ({"scenarios": "Calm"}, "2 to 8 different"),
        ({"length": "500"}, "from 1 to 78"),
        ({"title": " "}, "Give a title"),
    ):
        reply = Rounds(visit, EXPERTS[:3], **fields).reply
        assert (reply.status_code, says in reply.text) == (400, True)
    assert "No round has been opened" in visit.text("/rounds")


def test_experts_who_expect_nobody_and_share_no_scenario_still_give_a_result(visit):
    rounds = Rounds(visit, EXPERTS[:3], scenarios="A\nB\nC")
    for at, name in enumerate(EXPERTS[:3]):
        rounds.answer(name, low_0=0, high_0=0, **{f"chance_{other}": 100 * (other == at) for other in range(3)})
    assert "A 33% B 33% C 33%" in rounds.do("ana", "close")
    assert forenote.forecast(config=visit.config.path, match={"origin": "Türkiye"}).judgement["q90"].max() == 0


def test_an_expert_sees_small_counts_masked(visit):
    visit.publish(TURKEY, [3], last=NOW.date() - timedelta(days=1))
    assert "4 Mar 2024 <5" in Rounds(visit, EXPERTS[:3]).seen_by("edda")


def test_chances_may_have_a_percent_sign(rounds):
    assert "is saved" in rounds.answer("edda", chance_0="50%", chance_1=" 50 % ")
    assert "whole number from 0 to 100" in rounds.answer("edda", chance_0="0.5", chance_1="0.5")


def test_reasons_that_come_after_the_round_has_closed_are_given_back(rounds):
    rounds.answer(*EXPERTS[:3])
    rounds.do("ana", "close")
    said = rounds.answer("edda", reasons="Second thoughts")
    assert "moved on" in said and "Second thoughts" in said
