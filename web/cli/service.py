"""`service install` and `service remove`."""

import time
from argparse import Namespace

from cluster import home
from cluster.results import Problem, Result
from web.cli import report, tls_options
from web.cli.connection import is_healthy
from web.cli.report import Report
from web.panel.up import database, service, state

START_SECONDS = 60


def install(args: Namespace) -> Report:
    flags = ["--bind", args.bind, "--port", str(args.port), *tls_options.as_given(args)]
    if args.print:
        return report.of_results(document=service.unit(flags).rstrip())
    before = state.read().get("pid")
    results = service.install(flags)
    url = _await_panel(before)
    results.append(
        Result("service.installed", "pass", (), f"Patchbay is running at {url}, as {service.NAME}.")
    )
    fingerprint = state.read().get("fingerprint")
    if fingerprint:
        results.append(
            Result(
                "service.tls",
                "info",
                (),
                f"Its certificate has the SHA-256 fingerprint {fingerprint}.",
            )
        )
    database.open_used()
    from web.team import accounts

    link = None if accounts.people().exists() else f"{url}/join/{accounts.invite(admin=True)}"
    if link:
        results.append(
            Result("account.invitation", "info", (), "This link creates the admin's account, once.")
        )
    return report.of_results(results, url=url, **({"link": link} if link else {}))


def remove(args: Namespace) -> Report:
    summary = (
        f"The service is gone. Its data stays in {home.folder()}."
        if service.remove()
        else "There is no service."
    )
    return report.of_results([Result("service.removed", "info", (), summary)])


def _await_panel(old_pid: int | None) -> str:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and not service.has_crashed():
        panel = state.read()
        if panel.get("pid", old_pid) != old_pid and is_healthy(
            panel["url"], panel.get("fingerprint", "")
        ):
            return str(panel["shared_url"])
        time.sleep(0.2)
    fix = f"See why with `{service.journal_command()}`."
    raise Problem("service.start", "The service is installed, but the panel does not come up.", fix)
