from datetime import UTC, datetime

import click
from click.testing import CliRunner

from forenote.cli import main
from forenote.cli.table_options import table_options
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import lines

TABLE = lines("Office;Jan 2024;Feb 2024;Mar 2024", "=SUM(A1);1 234;<5;-2", "Süd;0;:;7")


def run(tmp_path, content, *options):
    (path := tmp_path / "counts.csv").write_text(content, "utf-8")
    return CliRunner().invoke(main, ["read", str(path), *options])


def test_figures_go_to_standard_output_and_the_account_to_standard_error(tmp_path):
    result = run(tmp_path, TABLE)
    assert result.stdout == lines(
        "Office,period,frequency,value,status",
        "'=SUM(A1),2024-01,month,1234,ok",
        "'=SUM(A1),2024-02,month,,withheld",
        "Süd,2024-01,month,0,ok",
        "Süd,2024-02,month,,missing",
        "Süd,2024-03,month,7,ok",
    )
    assert "2 series by month, 2024-01 to 2024-03" in result.stderr
    assert "Rejected row 2, column D: -2 is negative" in result.stderr


def test_its_output_reads_back_the_same(tmp_path):
    for options in ([], ["--by", ""]):
        first = run(tmp_path, TABLE, *options).stdout
        assert run(tmp_path, first).stdout == first
    assert "partial" in first


def test_a_refusal_is_one_message(tmp_path):
    result = run(tmp_path, lines("Date,N", "03/04/2024,1", "04/04/2024,2"))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "--date-order dmy" in result.stderr
    assert "No such file" in CliRunner().invoke(main, ["read", str(tmp_path / "absent.csv")]).stderr


def test_every_table_option_is_on_the_command_line():
    @click.command()
    @table_options
    def command(table):
        click.echo(table.by)

    assert {param.opts[0] for param in command.params} == {
        f"--{key.replace('_', '-')}" for key in TableOptions.model_fields
    }
    assert CliRunner().invoke(command, ["--by", "a, b", "--by", "c"]).stdout == "('a', 'b', 'c')\n"


def test_measures_and_bases_are_printed_and_read_back(tmp_path):
    table = lines("Quarter,People,Decisions,Granted,Rate", "Q1 2024,900,200,1,0.5%", "Q2 2024,950,400,4,1%")
    first = run(tmp_path, table, "--measure", "People=stock", "--measure", "Granted=flow").stdout
    assert first.startswith("measure,period,frequency,value,status,measured_as,base\n")
    assert first.endswith(
        lines(
            "People,2024-Q2,quarter,950,ok,stock,",
            "Rate,2024-Q1,quarter,0.5,ok,rate,200",
            "Rate,2024-Q2,quarter,1,ok,rate,400",
        )
    )
    assert run(tmp_path, first).stdout == first
    for table in (lines("Year,Occupancy,Full (%)", "2023,900,90", "2024,700,70"), lines("Year,N", "FY23,4", "FY24,5")):
        first = run(tmp_path, table).stdout
        assert run(tmp_path, first).stdout == first


def test_the_year_that_is_under_way_is_partial(tmp_path):
    year = datetime.now(UTC).year
    output = run(tmp_path, lines("Year,N", f"{year - 1},900", f"{year},40")).stdout
    assert output.endswith(lines(f"{year - 1},year,900,ok", f"{year},year,40,partial"))
