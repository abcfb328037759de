from datetime import date

from benchmarks.ukraine import play
from forenote.settings.config import load
from forenote.store import series, verdicts


def test_the_bad_vintage_of_june_2023_is_one_doubt_and_one_correction_and_spoils_no_baseline(shared, tmp_path):
    path = shared / "data/unhcr/ukraine_daily_crossings_all_vintages.csv.gz"
    doubt, correction = play(path, tmp_path, date(2023, 6, 12), date(2023, 6, 15))
    assert "possible data error" in doubt.subject
    assert correction.subject.startswith("Correction")
    for figure in ("4,678,178", "2,300,718", "2,299,297"):
        assert figure in doubt.text
        assert figure in correction.text
    assert "→ 127,583" in correction.text
    with load(tmp_path).open_store() as store, store.read() as connection:
        assert verdicts.load(connection, series.find(connection)).expected[-30:].max() < 80_000
