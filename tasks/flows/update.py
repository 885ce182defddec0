"""Updates packages and firmware a node at a time, and halts at the first that leaves the cluster worse."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from cluster.facts.apt import Change
from cluster.facts.node import NodeFacts
from cluster.results import Problems, Result
from cluster.text import counted, listed
from cluster.upkeep.offer import KNOWN_BAD, Offer
from cluster.upkeep.regressions import Marks, is_skew, marks_of
from tasks.flows.parts import deployments, detached, offered, pausing, restarting, revalidation
from tasks.flows.parts.in_use import refuse_if_serving
from tasks.flows.parts.observe import read_facts
from tasks.kinds.upkeep import Update
from tasks.run import Run, raise_any
from tasks.updates import still_to_update

VERSIONS = {"os": "OS", "kernel": "kernel", "driver": "GPU driver"}
MAX_NAMED = 3
COLUMNS = {"repair": "Mend dpkg", "packages": "Packages", "firmware": "Firmware"}

# All that a panel which has come back needs to finish a node. It is kept in the job's output.
InHand = dict[str, Any]


def run(run: Run, params: Update) -> None:
    nodes = run.members(params.nodes)
    run.output |= {"updated": [], "left": nodes, "changes": []}
    _, away = run.attempt("", lambda remote: detached.wait_if_running(run, remote))  # on any member
    raise_any(problem for name, problem in away.items() if name in nodes or problem.result.check == "update.install")
    offers, failed = offered.look(run, nodes, params.skip_firmware)
    raise_any(failed.values())
    _refuse_bad_kernels(list(offers.values()), params)
    run.report(*(r for offer in offers.values() for r in (offer.notes if offer.has_work else offer.results())))
    due = run.output["left"] = [name for name in nodes if offers[name].has_work]
    if not due:
        return
    _refuse_foreign_models(run, due, params)
    pausing.announce(run, due, "the update")
    own = restarting.panel_nodes(run)
    due.sort(key=lambda name: name in own)
    run.save_output()
    marks: Marks | None = None
    try:
        for name in list(due):
            run.check()  # between nodes is the one place where a cancel or the deadline acts
            with run.shielded():
                pausing.pause(run, [name], "the update")
                refuse_if_serving(run, [name], "the update", params.force)
                if marks is None:
                    marks = marks_of(revalidation.validate(run, "Validate", due, params.full).as_results())
            run.check()
            with run.shielded():
                marks = _see_through(run, _take_in_hand(run, name, marks, params, name in own))
            if marks is None:
                break
    finally:
        _wind_up(run)


def resume(run: Run) -> None:
    """Finishes the node that an interrupted job had in hand, and begins no other."""
    in_hand = run.output["in_hand"]
    [name] = run.members([in_hand["node"]])
    try:
        with run.shielded():
            if in_hand["rebooting"]:
                restarting.order_if_missed(run, {name: in_hand["boot"]})
            else:
                run.each("Wait", lambda r: detached.require_success(r, detached.wait_if_running(run, r)), [name])
                refuse_if_serving(run, [name], "the rest of the update", in_hand["params"]["force"])
            _see_through(run, in_hand)
    finally:
        _wind_up(run)


def _refuse_bad_kernels(offers: list[Offer], params: Update) -> None:
    bad = [note for offer in offers for note in offer.notes if note.check == KNOWN_BAD and note.is_problem]
    if bad and not params.allow_bad_kernel:
        raise Problems(replace(note, status="fail", summary=f"The update was refused. {note.summary}") for note in bad)


def _refuse_foreign_models(run: Run, nodes: list[str], params: Update) -> None:
    ours = {name for deployment in deployments.reconcile(run, nodes) for name in deployment.nodes}
    refuse_if_serving(run, [name for name in nodes if name not in ours], "the update", params.force)


def _facts(run: Run, name: str) -> NodeFacts:
    return run.each("", read_facts, [name])[name]


def _take_in_hand(run: Run, name: str, marks: Marks, params: Update, runs_panel: bool) -> InHand:
    identity = _facts(run, name).identity
    in_hand = run.output["in_hand"] = {
        "kind": params.kind,
        "params": params.model_dump(),
        "node": name,
        "runs_panel": runs_panel,
        "boot": identity.boot,
        "versions": {key: getattr(identity, key) for key in VERSIONS},
        "links": restarting.links_now(run),
        "marks": marks,
        "packages": [],
        "firmware": [],
        "rebooting": False,
    }
    return in_hand


def _see_through(run: Run, in_hand: InHand) -> Marks | None:
    """How the cluster stands afterwards, or None if it is worse."""
    name, params = in_hand["node"], Update(**in_hand["params"])
    if not in_hand["rebooting"]:
        _install(run, in_hand, params)
        in_hand |= {"rebooting": True, "boot": _facts(run, name).identity.boot}
        run.save_output()
        restarting.order(run, [name], [name] if in_hand["runs_panel"] else [])
    # Packages, too, may bring firmware that is written during the boot.
    restarting.await_return(run, {name: in_hand["boot"]}, restarting.FIRMWARE_MINUTES)
    restarting.await_links(run, in_hand["links"])
    changes = _changes(run, in_hand)
    run.output["updated"].append(name)
    run.output["left"].remove(name)
    run.output["changes"].append(f"{name}: {changes}")
    job = revalidation.validate(run, "Revalidate", [name], params.full)
    del run.output["in_hand"]
    run.save_output()
    if worse := revalidation.worse_than(in_hand["marks"], job):
        run.mark("Revalidate", [name], "failed")
        summary = f"The cluster is worse since {name} was updated, so the update halted. What changed: {changes}."
        fix = f"Mend what follows (job {job.pk} has the whole validation), then update again to go on."
        run.report(Result("update.regression", "fail", (name,), summary, fix), *worse)
        return None
    run.report(Result("update.node", "pass", (name,), f"Updated {name}, with no regression: {changes}."))
    if not run.output["left"]:
        run.report(*(result for result in job.as_results() if result.is_problem and is_skew(result)))
    return marks_of(job.as_results())


def _install(run: Run, in_hand: InHand, params: Update) -> None:
    """Looks again before each step: apt refreshes its lists by itself, and packages may bring a newer fwupd."""
    name = in_hand["node"]
    run.cluster.mark_changed()
    offer = None
    for step, column in COLUMNS.items():
        if offer is None:
            offers, failed = offered.look(run, [name], params.skip_firmware, refresh=False)
            raise_any(failed.values())
            offer = offers[name]
        if step in offer.steps:
            _refuse_bad_kernels([offer], params)
            if step != "repair":
                in_hand[step] = [asdict(change) for change in getattr(offer, step)]
            run.save_output()
            run.each(column, partial(detached.carry_out, run, step=step), [name])
            offer = None


def _changes(run: Run, in_hand: InHand) -> str:
    name, old = in_hand["node"], in_hand["versions"]
    now = _facts(run, name).identity
    moved = [key for key in VERSIONS if old[key] != getattr(now, key)]
    words = [f"{VERSIONS[key]} {old[key] or 'none'} to {getattr(now, key) or 'none'}" for key in moved]
    words += [f"firmware of {change}" for change in _firmware_that_took(run, in_hand)]
    packages = [Change(**change) for change in in_hand["packages"]]
    if packages:
        words.append(listed(packages) if len(packages) <= MAX_NAMED else counted(len(packages), "package"))
    return "; ".join(words) or "only a reboot"


def _firmware_that_took(run: Run, in_hand: InHand) -> list[Change]:
    """fwupdmgr also exits 0 when it passes a device over, or when the boot does not write what it staged."""
    name, wanted = in_hand["node"], [Change(**change) for change in in_hand["firmware"]]
    after = Offer(name)
    if wanted:
        run.each("", lambda remote: offered.add_firmware(remote, after, refresh=False), [name])
    run.report(*after.notes)
    for change in (change for change in wanted if change in after.firmware):
        summary = f"{name}'s {change.name} still has firmware {change.old}, not {change.new}."
        fix = "Some devices need the unit shut down and switched on. See there: sudo fwupdmgr get-history"
        run.report(Result("update.firmware", "warn", (name,), summary, fix))
    return [] if after.notes else [change for change in wanted if change not in after.firmware]


def _wind_up(run: Run) -> None:
    """Bring the models back and say what is left, however the update has ended."""
    run.output.pop("in_hand", None)  # only a job that the panel left has anything to hand on
    run.save_output()
    pausing.bring_back(run)
    if left := run.output["left"]:
        run.report(still_to_update(left))
