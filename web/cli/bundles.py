"""`bundle`, and `replay`, which needs no panel."""

import json
import os
from argparse import Namespace
from typing import Any

from cluster.results import Result
from web.cli import disk, report, text
from web.cli.parser import add_command, within
from web.cli.report import Report


def declare(commands: Any) -> None:
    meaning = "save a validation's raw, redacted facts, to send with a bug report"
    command = add_command(commands, "bundle", "bundles.bundle", meaning, "cluster")
    command.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="(patchbay-bundle-JOB.json); gzipped if it ends in .gz",
    )
    command.add_argument(
        "--job", metavar="N", type=within(1, 2**31), help="this validation, not the last"
    )
    command.flag("--identify", "keep names, addresses and serial numbers")
    command = add_command(
        commands, "replay", "bundles.replay", "judge a bundle again; needs no panel"
    )
    command.add_argument("file", metavar="FILE", help="or - for stdin")


def bundle(args: Namespace) -> Report:
    import gzip

    from cluster.validation.reports.bundle import files
    from cluster.validation.reports.bundle import replay as replaying
    from web.cli.client import Client

    query = {"identify": args.identify} | ({"job": args.job} if args.job else {})
    found = files.read(
        json.dumps(Client().call("GET", "clusters", args.cluster, "bundle", **query)).encode()
    )
    job = (found.about or {}).get("job")
    path = os.path.expanduser(args.file or f"patchbay-bundle-{int(job or 0)}.json")
    content = files.write(found).encode()
    disk.write_new(
        path, gzip.compress(content, mtime=0) if path.lower().endswith(".gz") else content, 0o600
    )
    held = (
        "It holds names, addresses and serial numbers."
        if args.identify
        else "Read it before you post it."
    )
    results = [Result("bundle.saved", "info", (), f"Job {job} is saved in {path}. {held}")]
    differences = replaying.replay(found).differences
    if differences:
        summary = "Judged again, it gives other results than the run did."
        fix = (
            "Send it all the same; `patchbay replay` lists them. A stand-in for a name, or an"
            " upgrade, can do this."
        )
        results.append(Result("bundle.differs", "warn", (), summary, fix))
    return report.of_results(results, file=path, job=job, differences=differences)


def replay(args: Namespace) -> Report:
    from cluster.validation.reports.bundle import files
    from cluster.validation.reports.bundle import replay as replaying

    found = files.read(disk.read_bytes_or_stdin(args.file, files.MAX_BYTES + 1))
    results, differences = replaying.replay(found)
    answer = report.of_results(results, differences=differences, about=found.about)
    if args.json:
        return answer
    return answer | {
        "document": "\n".join([text.render(answer), *(differences or ["The run found the same."])])
    }
