"""In a publisher's file that leaves out its zeros. The figures are invented."""

import pytest

from tests.support.tables import figures, read, rejected


@pytest.mark.parametrize("by", [None, ()])
def test_a_rejected_cell_is_no_absent_row_and_so_no_zero(by):
    cells = [("JAN", "Cuba", 900), ("FEB", "Cuba", "9o0"), ("MAR", "Cuba", 900)]
    cells += [(month, "Peru", 50) for month, _, _ in cells]
    text = "Fiscal Year,Month (abbv),Citizenship,Encounter Count\n" + "".join(
        f"2024,{a},{b},{c}\n" for a, b, c in cells
    )
    reading = read(text, by=by)
    assert rejected(reading) == ["row 3"]
    february = {key[:-1]: value for key, value in figures(reading).items() if key[-1] == "2024-02"}
    assert february == ({("Peru",): 50} if by is None else {(): ("partial", 50)})
