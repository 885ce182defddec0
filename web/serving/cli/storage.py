"""The commands that list, download and delete cached models."""

from typing import Any

from click import UsageError, argument, option

from web.core.cli import text
from web.core.cli.commands import cluster_argument, command, nodes_option
from web.core.cli.report import Report
from web.jobs.cli import override_option, run_job


@command()
@cluster_argument
@argument("recipe")
@nodes_option()
def download(cluster: str, **params: Any) -> Report:
    """Download a recipe's image and weights, without starting it."""
    return run_job(cluster, "download", params)


@command()
@cluster_argument
@option("--delete", metavar="MODEL", help="Delete this model.")
@nodes_option(help="Delete it only from these nodes.")
@override_option
def storage(cluster: str, delete: str | None, nodes: list[str]) -> Report:
    """List the models that are stored on the nodes, or delete one."""
    from cluster.serving.artifacts.transfers import amount

    if delete is not None:
        return run_job(cluster, "delete_model", {"model": delete, "nodes": nodes})
    if nodes:
        raise UsageError("--nodes goes with --delete.")
    job = run_job(cluster, "list_models", {})
    if "cached" not in job:
        return job
    lines = list(text.problems(job))
    for row in job["cached"]:
        partial = "  (partial)" if row["partial"] else ""
        lines.append(f"{amount(row['bytes']):>9}  {row['node']}  {row['model']}{partial}")
    return job | {"document": "\n".join(lines) or "No model is cached."}
