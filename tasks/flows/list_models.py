"""Lists the models in each node's Hugging Face cache."""

from dataclasses import replace
from typing import Any

from cluster.facts.raw import Request
from cluster.serving import weights
from tasks.flows.parts import store
from tasks.kinds.storage import ListModels
from tasks.remote.node import Remote
from tasks.run import Run


def run(run: Run, params: ListModels) -> None:
    def look(remote: Remote) -> Any:
        return store.ask(remote, "read its cache", "shelf.inventory", cache=weights.cache_of(remote.gather(Request())))

    found, failed = run.attempt("Read the cache", look)
    run.report(*(replace(problem.result, status="unknown") for problem in failed.values()))
    rows = [
        {"model": weights.name_of(row.pop("folder")), "node": node, **row}
        for node, shelf in found.items()
        for row in shelf["models"]
    ]
    run.output["cached"] = sorted(rows, key=lambda row: row["model"].lower())
    run.output["free"] = {node: shelf["free"] for node, shelf in found.items()}
