"""Starts a job and follows it to its end."""

import signal
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from cluster.results import Problem
from web.cli import report, sudo, terminal
from web.cli.client import Client
from web.cli.report import Report

WAIT_SECONDS = 20
STOPS = {signal.SIGINT, signal.SIGTERM}

OVERRIDE = ContextVar("override", default="")  # --override, for whichever jobs the command starts

Event = dict[str, Any]


def show_progress(event: Event) -> None:
    node = f"{event['node']}: " if event["node"] else ""
    if event["kind"] == "line":
        terminal.say(f"{node}{event['text']}")
    elif event["kind"] == "step" and event["data"].get("note"):
        terminal.say(f"{node}{event['text']}: {event['data']['note']}")
    elif event["kind"] == "step" and event["data"]["state"] != "done":
        terminal.say(
            f"{node}{event['text']}{'...' if event['data']['state'] == 'running' else ': failed'}"
        )


def _events(client: Client, number: int, cursor: int) -> Iterator[tuple[int, list[Event]]]:
    """Yield the job's events in batches until it has ended, each with the cursor that follows it."""
    while True:
        page = client.call("GET", "jobs", number, "events", after=cursor, wait=WAIT_SECONDS)
        yield (cursor := page["cursor"]), page["events"]
        if page["ended"]:
            return


def show_to_end(client: Client, number: int) -> dict[str, Any]:
    """Show the progress of a job that the panel has started, and return it once it has ended."""
    for _, events in _events(client, number, 0):
        for event in events:
            show_progress(event)
    return dict(client.call("GET", "jobs", number))


def run_job(
    client: Client,
    cluster: str,
    kind: str,
    params: dict[str, Any],
    secrets: dict[str, str] | None = None,
    show: Callable[[Event], None] = show_progress,
) -> Report:
    """A parameter that is None takes the panel's default. Ctrl-C cancels the job; a second one stops waiting."""
    given = {name: value for name, value in params.items() if value is not None}
    body = {"cluster": cluster, "kind": kind, "params": given, "secrets": secrets or {}}
    body |= {"override": OVERRIDE.get()} if OVERRIDE.get() else {}
    number, cursor = None, 0

    def follow(number: int) -> None:
        nonlocal cursor
        for after, events in _events(client, number, cursor):
            cursor = after
            for event in events:
                show(event)

    try:
        signal.pthread_sigmask(
            signal.SIG_BLOCK, STOPS
        )  # a job cannot be cancelled before its number is known
        try:
            number = client.call("POST", "jobs", body=body)["id"]
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
        follow(number)
    except KeyboardInterrupt:
        if number is None:
            raise
        try:
            client.call("POST", "jobs", number, "cancel")
            terminal.say(
                f"Cancelling job {number}. Press Ctrl-C again to leave it to clean up alone."
            )
            follow(number)
        except KeyboardInterrupt:
            summary = f"Interrupted before job {number} had ended."
            return report.of_problem(
                Problem("cli.interrupted", summary, "See `patchbay status`."), job=number
            )
    except Problem as problem:
        if number is None:
            answered = sudo.answer_to(problem, secrets or {})
            if answered:
                return run_job(client, cluster, kind, params, answered, show)
            raise
        return report.of_problem(problem, job=number)
    return report.of_job(client.call("GET", "jobs", number))
