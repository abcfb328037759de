"""The overview's form for the monthly report."""

import io

import docx
from bs4 import BeautifulSoup


def test_the_overview_offers_the_last_whole_month_and_downloads_it(either_store, site):
    form = BeautifulSoup(site.client.get("/").text, "html.parser").select_one("form[action='/report']")
    month = form.select_one("[name=month]")["value"]
    assert month == "2024-02"
    reply = site.client.get("/report", query_string={"month": month, "format": "docx", "as_of": ""})
    assert reply.headers["Content-Disposition"] == "attachment; filename=report-2024-02.docx"
    assert docx.Document(io.BytesIO(reply.data)).paragraphs[0].text == "Situation report, February 2024"
    for query, said in (("month=2030-01", "no figures for 2030-01"), ("month=2024-02&as_of=x", "Write the date as")):
        reply = site.client.get(f"/report?{query}")
        assert reply.status_code == 400 and said in reply.text


def test_the_form_takes_comments_and_the_units_template(site):
    template, saved = docx.Document(), io.BytesIO()
    template.sections[0].header.paragraphs[0].text = "Analysis Unit"
    template.save(saved)

    def send(content, name):
        fields = {"comment-summary": "Two lines\r\nof <b>text", "template": (io.BytesIO(content), name)}
        return site.submit("/report", "/", month="2024-02", format="docx", language="de", **fields)

    file = docx.Document(io.BytesIO(send(saved.getvalue(), "Vorlage.docx").data))
    assert file.sections[0].header.paragraphs[0].text == "Analysis Unit"
    assert "Kommentar: Two lines\nof <b>text" in [paragraph.text for paragraph in file.paragraphs]
    refused = send(b"a,b", "../counts.csv")
    assert refused.status_code == 400 and ">counts.csv is no Word file" in refused.text
