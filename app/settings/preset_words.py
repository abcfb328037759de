"""The comments of `ingest/presets/*.toml`, which describe the public sources on the page, for translators."""

from forenote.reports.language import N_, _

LINES = {
    N_("People arriving in the UK by small boat, daily since 2018."),
    N_(
        "First-time asylum applicants in France and Belgium, monthly, in all and for citizenships often seen on this "
        "route."
    ),
    N_("Detections at the EU's external borders, monthly, for each route."),
    N_("Deaths in armed conflict, monthly, for every country. A rise puts the country on watch."),
    N_("The first load is about 30 MB."),
    N_("News events in countries of origin. They are context: they show attention, and never raise a warning."),
    N_("A day of history is about 20 MB to download, fetched two minutes at a time."),
    N_("First-time asylum applicants, monthly, for each citizenship in each destination. TOTAL is all citizenships."),
    N_("Countries report one to three months after the month ends."),
    N_("Temporary protection granted to citizens of Ukraine, monthly, in every country that reports."),
    N_("Detections at the external borders, monthly, by route and nationality, with a total for each route."),
    N_("Sea arrivals in Italy, daily: weeks ahead of the monthly figures."),
    N_(
        "The numbers are those behind the JSON button of a chart on data.unhcr.org. The portal changes them now and "
        "then."
    ),
    N_("Sea arrivals in the Canary Islands, monthly."),
    N_("Encounters at the southwest land border, monthly, by citizenship, with a total."),
    N_("Encounters nationwide, monthly, by region and citizenship. This file names more citizenships."),
}


def in_language(comment: str) -> list[str]:
    return [_(line) if line in LINES else line for line in comment.splitlines()]
