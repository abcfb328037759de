import json

from playwright.sync_api import expect

from tests.app.web.test_browser import browse, browser  # noqa: F401
from tests.support.channels import Webhook
from tests.support.forms import ENTRY_LOGINS, POSTS, fits, history, sign_in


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

        page.get_by_label("Syria").fill("410")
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
