"""Reboots nodes, waits until they are back, and says what is worse than at the last validation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from cluster.maintenance import hazards
from cluster.maintenance.regressions import Marks, marks_of, regressions
from cluster.models.jobs import last_validation
from cluster.results import Problems, Result
from cluster.text import listed
from cluster.validation.checks.speed.bandwidth import RECORDED, is_slow_link
from cluster.validation.history.change_messages import STOOD_BACK
from tasks.jobs.run import Run
from tasks.kinds import Reboot
from tasks.maintenance import available_updates, detached, nic_firmware, pausing, rebooting
from tasks.nodes import known_bad
from tasks.nodes.observe import read_facts
from tasks.serving.in_use import refuse_if_serving
from tasks.validation import revalidation


def run(run: Run, params: Reboot) -> None:
    nodes = run.members(params.nodes)
    facts = run.each("Read", read_facts, nodes)
    refuse_if_serving(run, nodes, "the reboot", params.force)
    run.each("", lambda remote: detached.wait_if_running(run, remote), nodes)
    rebooting.await_installers(run, nodes)  # before a model is stopped for it
    _refuse_bad_kernels(run, nodes, params.allow_bad_kernel)
    pausing.announce(run, nodes, "the reboot")
    with _models_brought_back(run):
        pausing.pause(run, nodes, "the reboot")
        _reboot(run, params, {name: node.identity.boot for name, node in facts.items()})


def _refuse_bad_kernels(run: Run, nodes: list[str], allow_known_bad: bool) -> None:
    """Raise if a node would boot another kernel, which is unfit. An update may have installed it and stopped there."""
    known, alone = known_bad.load(), len(run.nodes) == 1
    unfit = [
        replace(result, status="fail")
        for name, system in run.each("", available_updates.system_of, nodes).items()
        for release in system.next_kernels
        if release != system.running
        for result in hazards.of_boot(name, release, system, known, alone)
        if not (allow_known_bad and result.check == hazards.KNOWN_BAD)
    ]
    if unfit:
        raise Problems(unfit)


@contextmanager
def _models_brought_back(run: Run) -> Iterator[None]:
    """Launch the stopped models again. If the reboot is cut short, their nodes may be down, so the watcher does it."""
    try:
        yield
    except BaseException:
        pausing.leave_to_watcher(run)
        raise
    run.save_output()
    pausing.bring_back(run)


def _reboot(run: Run, params: Reboot, boots: dict[str, str]) -> None:
    nodes = list(boots)
    own = [name for name in rebooting.panel_nodes(run) if name in nodes]
    others = [name for name in nodes if name not in own]
    last = last_validation(run.cluster)
    slow = last is not None and any(map(is_slow_link, last.as_results()))
    if last and run.cluster.jobs.filter(pk__gt=last.pk, output__has_key="change").exists():
        last = None  # it judged another network, so what differs now is not the reboot's doing
    in_hand: dict[str, Any] = {
        "kind": params.kind,
        "boots": {name: boots[name] for name in others},
        "links": rebooting.links_now(run),
        "marks": marks_of(last.as_results()) if last else None,
        "measures": slow,
    }
    run.output["in_hand"] = in_hand
    run.save_output()
    rebooting.order(run, others, own)
    if own:  # last, since this job goes down with it
        rebooting.await_return(run, in_hand["boots"])
        in_hand["boots"] = boots
        run.save_output()
        rebooting.order(run, own, own)
    _finish(run, in_hand)


def resume(run: Run) -> None:
    """For a panel that has come back, with the interrupted job's output as its own."""
    in_hand = run.output["in_hand"]
    in_hand["boots"] = {name: boot for name, boot in in_hand["boots"].items() if name in run.nodes}
    with _models_brought_back(run):
        rebooting.order_if_missed(run, in_hand["boots"])
        _finish(run, in_hand)


def _finish(run: Run, in_hand: dict[str, Any]) -> None:
    boots = in_hand["boots"]
    rebooting.await_return(run, boots)
    run.report(Result("node.reboot", "pass", tuple(boots), f"Rebooted and back: {listed(boots)}."))
    run.cluster.refresh_from_db(fields=["seen"])
    seen = run.cluster.seen
    if seen:
        seen["replugged"] = {
            name: boot for name, boot in seen["replugged"].items() if name not in boots
        }
        run.cluster.save(update_fields=["seen"])
    rebooting.await_links(run, in_hand["links"])
    run.report(
        *(
            result
            for found in run.each("", nic_firmware.troubles, boots).values()
            for result in found
        )
    )
    _revalidate(run, list(boots), in_hand["marks"], bool(in_hand.get("measures")))
    del run.output["in_hand"]


def _revalidate(run: Run, nodes: list[str], marks: Marks | None, measures: bool) -> None:
    """Report what is worse and, if a slow link was to be cured, how it measures now."""
    if (
        marks is None and not measures
    ):  # a cluster that is still being set up has no verdict to renew
        return
    job = revalidation.validate(run, "Revalidate", nodes, full=measures)
    worse = [] if marks is None else regressions(marks, job.as_results())
    links = [
        r for r in job.as_results() if measures and r.check in ("bandwidth", RECORDED, *STOOD_BACK)
    ]
    run.report(*revalidation.excerpt(list(dict.fromkeys([*worse, *links]))))
