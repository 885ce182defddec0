"""The commands that measure a model's speed, and that compare the measurements."""

from typing import Any

from click import UsageError, argument, option

from cluster.serving.bench.figures import Figure
from web.core.cli import report, text
from web.core.cli.client import Client
from web.core.cli.commands import ID, cluster_argument, comma_list, command
from web.core.cli.report import Output, Report
from web.jobs.cli import override_option, run_job
from web.serving.cli.deployments import copy_option


@command()
@cluster_argument
@argument("recipe")
@copy_option
@option("--tokens", metavar="N", type=int, help="Tokens to generate per request (default: 256).")
@option("--repeats", metavar="N", type=int, help="Repeats of each measurement (default: 3).")
@option(
    "--streams", metavar="N,N", type=comma_list, help="Requests at once (default: 1,2,4,8,16,32)."
)
@option(
    "--prompt-tokens", metavar="N,N", type=comma_list, help="Prompt lengths (default: 1024,8192)."
)
@override_option
def bench(cluster: str, **params: Any) -> Output:
    """Measure the speed of a running model."""
    return text.with_sections(
        run_job(cluster, "bench", params),
        figures=lambda rows: [
            f"{figure.label:<46}{figure}" for figure in map(Figure.from_json, rows)
        ],
        benchmark=lambda number: [f"Stored as benchmark {number}."],
    )


@command()
@argument("numbers", nargs=-1, type=ID, help="The two benchmarks to compare.")
def benchmarks(numbers: tuple[int, ...]) -> Report:
    """List the stored benchmarks, or compare two."""
    if len(numbers) == 2:
        return report.of_results(**Client().get("benchmarks", numbers[0], "compare", numbers[1]))
    if numbers:
        raise UsageError("Give two benchmarks to compare, or none to list them.")
    rows = Client().get_all("benchmarks")
    lines = [
        f"{row['id']:>4}  {text.local_time(row['created_at'])}  {row['recipe']}"
        f"  {row['setup']['Topology']}"
        for row in rows
    ]
    document = "\n".join(lines) or "No benchmark is stored yet."
    return report.of_results(benchmarks=rows, document=document)
