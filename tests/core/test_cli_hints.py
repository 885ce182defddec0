"""A refusal in the terminal names the option that gets past it, if the command has one."""

import pytest

from cluster.results import Problem
from web import cli
from web.core.cli.client import Client


@pytest.mark.parametrize(
    ("command", "check", "hint"),
    [
        ("reboot lab --yes", "deployment.running", "See --force: "),
        ("stop lab chat", "node.reserved", "See --override: "),
        ("reboot lab --yes --force", "deployment.running", ""),
        ("launch lab chat", "deployment.running", ""),  # it has no --force
    ],
)
def test_a_refusal_names_the_option(monkeypatch, capsys, command, check, hint):
    def refuse(*_, **__):
        raise Problem(check, "Refused.", "Wait.")

    monkeypatch.setattr(Client, "__init__", refuse)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    assert cli.run(command.split()) == 2
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("See ")]
    assert [line[: len(hint)] for line in lines] == ([hint] if hint else [])
