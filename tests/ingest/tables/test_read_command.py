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
