from playwright.sync_api import expect

from tests.app.web.test_browser import browse, browser  # noqa: F401
from tests.support.forms import EXPERT_LOGINS, fits, sign_in

ROUNDS = (
    ({"edda": (300, 500, 70), "egon": (450, 1300, 40), "elif": (500, 900, 20)}, "450 to 900"),
    ({"edda": (400, 700, 50), "egon": (480, 950, 30), "elif": (520, 800, 25)}, "480 to 800"),
)


def test_three_experts_answer_two_rounds(browse):  # noqa: F811
    page, _ = browse(login=EXPERT_LOGINS)
    sign_in(page, "ana")
    page.get_by_role("link", name="Rounds").click()
    page.get_by_role("link", name="Open a round").click()
    page.get_by_label("Title", exact=True).fill("Spring in the north")
    page.get_by_label("Search").fill("Turkey north")
    page.get_by_role("button", name="Find").click()
    for name in ("Türkiye · North", *ROUNDS[0][0]):
        page.get_by_role("checkbox", name=name).first.check()
    page.get_by_label("Scenarios").fill("The visa rule stays\nThe visa rule ends")
    fits(page, "round-new")
    for number, (answers, pooled) in enumerate(ROUNDS, 1):
        page.get_by_role("button", name=f"Open round {number}").click()
        for name, (low, high, stays) in answers.items():
            sign_in(page, name)
            page.get_by_role("link", name="Spring in the north").click()
            expect(page.locator("main")).not_to_contain_text(pooled)
            expect(page.get_by_text(ROUNDS[0][1])).to_have_count(number - 1)
            fields = {"Low": low, "High": high, "rule stays": stays, "rule ends": 100 - stays}
            for label, value in (fields | {"Your reasons": f"A simulated reason, {stays} in 100"}).items():
                page.get_by_label(label).fill(str(value))
            page.get_by_role("button", name="Save my answer").click()
            expect(page.get_by_role("status")).to_contain_text("Your answer is saved")
        fits(page, f"round-expert-{number}")
        sign_in(page, "ana")
        page.get_by_role("link", name="Rounds").click()
        fits(page, "rounds")
        page.get_by_role("link", name="Spring in the north").click()
        page.get_by_role("button", name=f"Close round {number}").click()
        expect(page.get_by_role("region", name="Result")).to_contain_text(pooled)
    fits(page, "round-analyst")
    page.get_by_role("link", name="Türkiye · North").click()
    expect(page.get_by_role("row", name="Round 2")).to_contain_text("480 to 800")
    fits(page, "round-series")
