import json
from datetime import timedelta

from playwright.sync_api import expect

from tests.app.web.test_browser import browse, browser  # noqa: F401
from tests.support.channels import Webhook
from tests.support.forms import ENTRY_LOGINS, POSTS, fits, history, password, sign_in, with_posts


def test_an_entry_on_a_phone_raises_an_alert_and_is_then_corrected(folder, browse):  # noqa: F811
    with Webhook() as hook:
        settings = f'{POSTS}[[channel]]\nname = "duty"\nurl = "{hook.url}"\n[digest]\nenabled = false\n'
        (folder / "forenote.toml").write_text(f"{settings}[forecast]\nenabled = false\n", "utf-8")
        page, site = browse(width=360, login=ENTRY_LOGINS)

        def told():
            hook.requests.clear()
            site.run()
            return " ".join(json.dumps(json.loads(one.body), ensure_ascii=False) for one in hook.requests)

        sign_in(page, "pia")
        page.get_by_text("Paste from a spreadsheet").click()
        page.get_by_label("One line for each count").fill(history(length=100))
        page.get_by_role("button", name="Check the pasted counts").click()
        fits(page, "entry-paste")
        page.get_by_role("button", name="Yes, store them").click()
        expect(page.get_by_role("status")).to_contain_text("Stored 200 figures")
        assert "North · Syria" not in told()

        page.get_by_label("Syria").fill("990")
        page.get_by_label("Mali").fill("9")
        page.get_by_role("button", name="Store the counts").click()
        expect(page.get_by_role("region", name="Question")).to_contain_text("the expected range is")
        fits(page, "entry-question")
        page.get_by_role("button", name="Yes, store it").click()
        expect(page.get_by_role("status")).to_contain_text("Stored 2 figures for 4 March 2024")

        assert "North · Syria" in told()

        page.get_by_label("Syria").fill("41")
        page.get_by_role("button", name="Store the counts").click()
        expect(page.get_by_role("status")).to_contain_text("Stored 1 figure")
        fits(page, "entry")
        assert "withdrawn" in told().lower()


def test_an_officers_own_sheet_is_understood_and_outlives_the_login(folder, browse):  # noqa: F811
    with_posts(folder)
    page, site = browse(width=360, login=ENTRY_LOGINS)
    sign_in(page, "ana")
    page.goto("entry")
    page.get_by_text("Paste from a spreadsheet").click()
    sheet = "Date\tSyria\tMalian\tTotal\tRemarks\n2 Mar\t149\t9\t158\t\n3 Mar\t1490\t8\t157\tFog\n5 Mar\t20\t1\t21\t"
    page.get_by_label("One line for each count").fill(sheet)
    site.now += timedelta(hours=13)
    page.get_by_role("button", name="Check the pasted counts").click()
    fits(page, "entry-kept")
    page.get_by_label("Password").fill(password("ana"))
    page.get_by_role("button", name="Log in and send it").click()

    expect(page.get_by_label("What is the column “Malian”?")).to_have_value("Mali")
    page.get_by_label("Which post is this sheet for?").select_option("South")
    fits(page, "entry-choices")
    page.get_by_role("button", name="Go on").click()
    question = page.get_by_role("region", name="Question")
    expect(question).to_contain_text("the total is 157, but its parts add up to 1,498")
    expect(question).to_contain_text("Very high")
    fits(page, "entry-understood")
    page.get_by_role("button", name="Yes, store them").click()
    expect(page.get_by_role("status")).to_contain_text("Stored 6 figures")

    site.now += timedelta(hours=11)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("entered as “so far”")).to_be_visible()
    fits(page, "entry-undo")
    page.get_by_role("button", name="Yes, undo it").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
