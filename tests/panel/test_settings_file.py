import codecs

import pytest

from cluster.results import Problem
from tests.support.harness import Panel
from web.panel.up import settings_file

TYPED = '# mine\r\n\r\nexport patchbay_keep_days = 30  # a month\r\n\tPGPASSWORD="a #b\'c"\r\n'


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    return tmp_path / settings_file.NAME


@pytest.mark.parametrize(
    "saved", [TYPED.encode(), codecs.BOM_UTF8 + TYPED.encode(), TYPED.encode("utf-16")]
)
def test_it_reads_as_people_save_it_and_keeps_their_lines(file, saved):
    file.write_bytes(saved)
    assert settings_file.read() == {"PATCHBAY_KEEP_DAYS": "30", "PGPASSWORD": "a #b'c"}
    shell = {
        "PATCHBAY_KEEP_DAYS": "30",
        "PGPASSWORD": ' x" #y"$z ',
        "PATCHBAY_TOKEN": "t",
        "EDITOR": "vi",
    }
    assert settings_file.add(shell) == ["PGPASSWORD"]
    assert settings_file.read() == {"PATCHBAY_KEEP_DAYS": "30", "PGPASSWORD": ' x" #y"$z '}
    assert file.read_text().startswith("# mine\n")


@pytest.mark.parametrize("value", [r"a\nb", r"a\\b", "end\\", 'a"b', "a'b #c", "${HOME}"])
def test_a_value_is_stored_and_read_without_escapes(file, value):
    settings_file.add({"PGPASSWORD": value})
    assert file.read_text() == f'PGPASSWORD="{value}"\n'
    assert settings_file.read() == {"PGPASSWORD": value}


def test_a_bad_line_is_numbered_and_not_quoted(file):
    file.write_text("PATCHBAY_EMBEDDED=1\nhunter2\n")
    with pytest.raises(Problem, match="Line 2") as raised:
        settings_file.read()
    assert "hunter2" not in str(raised.value)


def test_the_panel_reads_it_and_names_a_bad_database_url_without_its_password(file):
    file.write_text("PATCHBAY_DATABASE_URL=mysql://me:hunter2@127.0.0.1/x")
    done = Panel(file.parent, env={"PATCHBAY_DATABASE_URL": ""}).run("up", "--port", 0)
    assert (
        done.returncode == 2
        and "not the URL of a PostgreSQL" in done.stderr
        and "hunter2" not in done.stderr
    )


def test_a_variable_of_the_command_line_is_sent_to_the_environment(file):
    file.write_text("PATCHBAY_URL=http://panel:7420")
    with pytest.raises(Problem, match="PATCHBAY_URL has no effect"):
        settings_file.read()


def test_a_start_that_fails_on_another_database_leaves_the_last_one_usable(file):
    with Panel(file.parent, env={"PATCHBAY_DATABASE_URL": ""}) as panel:
        pass
    mistyped = Panel(file.parent, env={"PATCHBAY_DATABASE_URL": "postgres://me@127.0.0.1:9/x"})
    assert mistyped.run("up", "--port", 0).returncode == 2
    assert panel.cli("invite")[0] == 0
