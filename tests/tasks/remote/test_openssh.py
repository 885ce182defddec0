import pytest

from cluster.results import Problem
from tasks.remote.openssh import settings_for


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh"


def test_included_files_are_read(ssh):
    (ssh / "my sparks").write_text("Host spark\n  HostName 10.0.0.2\n")
    (ssh / "config").write_bytes(b'# caf\xe9\nInclude "~/.ssh/my s*" absent\nUser ada\n')
    assert dict(settings_for("spark")) == {"hostname": "10.0.0.2", "user": "ada"}
    assert dict(settings_for("other")) == {"hostname": "other", "user": "ada"}


def test_a_file_that_includes_itself_is_refused(ssh):
    (ssh / "config").write_text("Include config\n")
    with pytest.raises(Problem, match="nest more than 8 deep"):
        settings_for("spark")
