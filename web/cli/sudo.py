"""Gets the sudo password for a job on nodes that keep none. One command asks once, however many jobs it runs."""

from argparse import Action
from typing import Any

from cluster.results import Problem
from web.cli import terminal

_answers: dict[str, str] = {}


class FromStdin(Action):
    def __call__(self, *_: Any, **__: Any) -> None:
        _answers[""] = terminal.password_from_stdin("--sudo-password-stdin")


def answer_to(refusal: Problem, sent: dict[str, str]) -> dict[str, str]:
    """The secrets to send the job again with, if that is what it lacks. With nobody to ask, it goes on without."""
    if refusal.result.check != "job.password":
        return {}
    last = ""
    for node in refusal.result.nodes:
        if node not in _answers and "" not in _answers and terminal.can_ask():
            blank = "the same" if last else "none"
            _answers[node] = (
                terminal.ask_password(f"Password for sudo on {node} (Enter for {blank}): ") or last
            )
        last = _answers.get(node, "")
    wanted = {
        f"sudo_password:{node}": _answers.get(node, _answers.get("", ""))
        for node in refusal.result.nodes
    }
    return {} if wanted.items() <= sent.items() else sent | wanted
