import shlex

import pytest

from cluster.results import Problem
from tasks.remote.openssh import NameNotFound, known_host_keys, settings_for


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh"


def login_for(*arguments):
    settings = settings_for(*arguments)
    return settings.user, settings.hostname, settings.port


def test_without_a_config_file_ssh_is_not_needed(ssh, monkeypatch):
    monkeypatch.setenv("PATH", str(ssh))
    assert login_for("spark") == ("", "spark", 22)
    (ssh / "config").touch()
    with pytest.raises(Problem, match="Cannot run ssh"):
        settings_for("spark")


def test_included_files_are_read(ssh):
    (ssh / "my sparks").write_text("Host spark\n  HostName 10.0.0.2\n")
    (ssh / "config").write_bytes(b'# caf\xe9\nInclude "~/.ssh/my s*" absent\nUser ada\n')
    assert login_for("spark") == ("ada", "10.0.0.2", 22)
    assert login_for("other") == ("ada", "other", 22)


@pytest.mark.parametrize(
    ("config", "given", "login"),
    [
        (
            "Host spark # on the desk\n HostName 10.0.0.2 # reserved\n Port 2222 # not 22\n",
            (),
            ("10.0.0.2", 2222),
        ),
        ("Host other # not spark\n HostName 10.0.0.3\n", (), ("spark", 22)),
        ("Match originalhost spark exec true\n HostName 10.0.0.4\n", (), ("10.0.0.4", 22)),
        ("Match exec false\n HostName 10.0.0.4\n", (), ("spark", 22)),
        ("Match user bob\n Port 2200\n", (None, "bob"), ("spark", 2200)),
        ("Host spark\n Port 2200\n", (2300,), ("spark", 2300)),
        # With CanonicalizeHostname, the file is read a second time for the real name.
        (
            "CanonicalizeHostname yes\nHost spark\n HostName 127.0.0.2\nHost 127.*\n Port 2201\n",
            (),
            ("127.0.0.2", 2201),
        ),
    ],
)
def test_the_file_means_what_it_means_to_ssh(ssh, config, given, login):
    (ssh / "config").write_text(config)
    assert login_for("spark", *given)[1:] == login


def test_a_name_that_cannot_be_made_canonical_is_unreachable(ssh):
    (ssh / "config").write_text("CanonicalizeHostname yes\nCanonicalizeFallbackLocal no\n")
    with pytest.raises(NameNotFound):
        settings_for("spark")


def test_proxies_and_key_files_have_their_tokens_filled_in(ssh):
    config = (
        "Host a\n ProxyCommand relay %r@%h:%p 100%%\nHost b\n ProxyJump x,y@z:2\nHost *\n"
        " IdentityFile %d/%h.key\n"
    )
    (ssh / "config").write_text(config)
    assert shlex.split(settings_for("a", 23, "ada").proxy_command) == [
        "sh",
        "-c",
        "exec relay ada@a:23 100%",
    ]
    assert settings_for("b").proxy_command == "ssh -oBatchMode=yes -J x -W '[b]:22' ssh://y@z:2"
    assert settings_for("c").proxy_command == ""
    assert settings_for("c").identity_files == (f"{ssh.parent}/c.key",)


def test_known_hosts_are_looked_up_where_the_file_says(ssh):
    (ssh / "config").write_text(
        f'Host a\n HostKeyAlias desk\n UserKnownHostsFile "{ssh}/my hosts"\n'
    )
    (ssh / "my hosts").write_text("desk ssh-ed25519 AAAA1\na ssh-ed25519 AAAA2\n")
    (ssh / "known_hosts").write_text("[b]:23 ssh-ed25519 AAAA3\n")
    assert known_host_keys(settings_for("a")) == ["ssh-ed25519 AAAA1"]
    assert known_host_keys(settings_for("b", 23)) == ["ssh-ed25519 AAAA3"]


@pytest.mark.parametrize(
    ("config", "cause"), [("Include config\n", "recursive"), ("Hots spark\n", "line 1")]
)
def test_a_faulty_file_is_refused_in_the_words_of_ssh(ssh, config, cause):
    (ssh / "config").write_text(config)
    with pytest.raises(Problem, match=cause):
        settings_for("spark")
