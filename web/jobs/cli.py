"""Starts a job for a command, and shows its progress until it ends."""

import signal
from collections.abc import Callable
from contextvars import ContextVar

from click import option

from cluster.results import Problem
from web.core.cli import report, sudo, terminal
from web.core.cli.client import Client
from web.core.cli.report import Report, Row

WAIT_SECONDS = 20
COLLECT_SECONDS = 0.5  # a request for each event would take processor time from the job

# The reason given with --override. It holds for every job that the command starts.
OVERRIDE = ContextVar("override", default="")

override_option = option(
    "--override",
    metavar="REASON",
    default="",
    expose_value=False,
    callback=lambda ctx, param, reason: OVERRIDE.set(reason),
    help="As an admin, go ahead despite others' reservations and models. This is recorded.",
)


def show_progress(event: Row) -> None:
    line = f"{event['node']}: {event['text']}" if event["node"] else event["text"]
    if event["kind"] == "line":
        terminal.say(line)
    elif event["kind"] == "step":
        step = event["data"]
        if step.get("note"):
            terminal.say(f"{line}: {step['note']}")
        elif step["state"] == "running":
            terminal.say(f"{line}...")
        elif step["state"] != "done":
            terminal.say(f"{line}: failed")


class Follower:
    """Shows a job's events. After an interruption, it goes on from where it was."""

    def __init__(self, client: Client, job: int, show: Callable[[Row], None] = show_progress):
        self._client = client
        self._show = show
        self._cursor = 0
        self.job = job

    def follow(self) -> Row:
        """Return the job once it has ended."""
        while True:
            query = {"after": self._cursor, "wait": WAIT_SECONDS, "collect": COLLECT_SECONDS}
            page = self._client.get("jobs", self.job, "events", **query)
            self._cursor = page["cursor"]
            for event in page["events"]:
                self._show(event)
            if page["ended"]:
                return self._client.get("jobs", self.job)

    def cancel(self) -> Row:
        """Cancel the job, and return it once it has cleaned up."""
        try:
            self._client.call("POST", "jobs", self.job, "cancel")
            terminal.say(f"Cancelling job {self.job}. Press Ctrl-C again to stop waiting for it.")
            return self.follow()
        except KeyboardInterrupt:
            summary = f"Interrupted before job {self.job} had ended."
            raise Problem("cli.interrupted", summary, "See `patchbay status`.") from None


def run_job(
    cluster: str,
    kind: str,
    params: Row,
    secrets: dict[str, str] | None = None,
    show: Callable[[Row], None] = show_progress,
) -> Report:
    """Run a job, and return its report. A parameter that is None takes the panel's default.

    Ctrl-C cancels the job, and a second Ctrl-C stops waiting for it.
    """
    client = Client()
    given = {name: value for name, value in params.items() if value is not None}
    body: Row = {"cluster": cluster, "kind": kind, "params": given, "secrets": secrets or {}}
    if OVERRIDE.get():
        body["override"] = OVERRIDE.get()
    follower = None
    try:
        try:
            # A job cannot be cancelled before its number is known.
            signal.pthread_sigmask(signal.SIG_BLOCK, terminal.STOP_SIGNALS)
            try:
                follower = Follower(client, client.call("POST", "jobs", body=body)["id"], show)
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, terminal.STOP_SIGNALS)
            job = follower.follow()
        except KeyboardInterrupt:
            if not follower:
                raise
            job = follower.cancel()
    except Problem as problem:
        if follower:
            return report.of_problem(problem, job=follower.job)
        secrets = sudo.secrets_for_retry(problem, body["secrets"])
        if not secrets:
            raise
        return run_job(cluster, kind, params, secrets, show)
    return {"verdict": job["verdict"], "results": job["results"], "job": job["id"], **job["output"]}
