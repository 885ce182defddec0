"""Deletes a model from the nodes' caches, unless a deployment uses it there."""

import glob

from cluster.facts.raw import Request
from cluster.results import Problem, Result
from cluster.serving import weights
from cluster.text import last_line, listed
from tasks import storage
from tasks.flows import list_models
from tasks.flows.parts import deployments
from tasks.kinds.storage import DeleteModel, ListModels
from tasks.remote.node import Remote
from tasks.run import Run, raise_any


def run(run: Run, params: DeleteModel) -> None:
    model, nodes = params.model.strip(), run.members(params.nodes)
    if not weights.is_repository(model):
        raise Problem("storage.model", f"“{model[:100]}” is not a model's name.", "Write it as OWNER/NAME.")
    if users := storage.users_of(model, nodes, deployments.reconcile(run)):
        raise Problem("storage.in_use", f"{model} is in use by {listed(users)}.", "Stop that first.")

    def delete(remote: Remote) -> bool:
        folder = weights.folder_on(remote.gather(Request()), model)
        if not remote.call("find", patterns=[glob.escape(folder)]):
            return False
        for root in (False, True):  # a container may have downloaded it as root
            if (output := remote.run(["rm", "-rf", folder], root, timeout=600)).ok:
                return True
        summary = f"{remote.name} could not delete {model}: {last_line(output.err)}"
        raise Problem("storage.delete", summary, f"Remove {folder} by hand.", [remote.name])

    held, failed = run.attempt("Delete", delete, nodes)
    list_models.run(run, ListModels())
    if deleted := tuple(node for node in held if held[node]):
        run.report(Result("storage.delete", "pass", deleted, f"{model} is deleted from {listed(deleted)}."))
    raise_any(failed.values())
    if not deleted:
        raise Problem("storage.model", f"{model} is not cached on {listed(nodes)}.", "Check its name in the list.")
