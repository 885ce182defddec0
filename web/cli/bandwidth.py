"""The commands that show the bandwidth matrix, and that turn PFC and ECN on or off."""

from argparse import Namespace

from cluster.results import Problem, Result
from web.cli import previews, report, text
from web.cli.client import Client
from web.cli.jobs import run_job
from web.cli.report import Report


def bandwidth(args: Namespace) -> Report:
    last = Client().call("GET", "clusters", args.cluster, "bandwidth")
    if not last["job"]:
        fix = f"Run: patchbay validate {args.cluster} --full"
        raise Problem(
            "bandwidth.none", f"The bandwidth of {args.cluster} has not been measured.", fix
        )
    since = " The cluster has changed since." if last["out_of_date"] else ""
    note = Result(
        "bandwidth.matrix",
        "info",
        (),
        f"Job {last['job']}, {text.moment(last['measured_at'])}.{since}",
    )
    args.shown = ("bandwidth",)
    return report.of_results([*map(Result.from_json, last.pop("problems")), note], **last)


def lossless(args: Namespace) -> Report:
    client = Client()
    preview = run_job(client, args.cluster, "lossless_preview", {"off": args.off})
    stop = previews.reason_to_stop(args, preview)
    if stop:
        return stop
    return run_job(
        client, args.cluster, "lossless", {"preview": preview["job"], "force": args.force}
    )
