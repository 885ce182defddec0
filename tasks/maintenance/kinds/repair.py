"""The jobs that preview and make a repair of a setting on the nodes."""

from typing import NamedTuple

from pydantic import Field, field_validator

from cluster.results import Problem, Result
from cluster.text import listed
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.host_keys import REPAIR as HOST_KEYS
from cluster.validation.checks.repairs import SETTINGS, HostChange
from tasks.jobs.output import Json
from tasks.jobs.previewed import PREVIEW_ID, ApplyKind, PreviewKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.maintenance import host_keys
from tasks.nodes import host_changes
from tasks.nodes.host_changes import HostChangesOutput


class RepairOutput(HostChangesOutput):
    always_stored = ("repaired", "needed_on", "diffs")

    setting: str = ""
    repaired: list[str] = []

    def nodes_to_change(self) -> list[str]:
        return self.needed_on

    def changes_for_audit(self, passed: bool) -> Json:
        return {"repaired": self.repaired} | super().changes_for_audit(passed)


class RepairPlan(NamedTuple):
    setting: str
    evidence: Evidence
    changes: dict[str, HostChange]

    def content(self) -> list[Json]:
        """Return what a preview shows. The rest of a file may change, and is kept as it then is."""
        return [
            {"node": name, "renderer": self.setting, **change.describe()}
            for name, change in self.changes.items()
        ]


@register("repair_preview")
class RepairPreview(PreviewKind[RepairOutput, RepairPlan]):
    """Shows what a repair would change."""

    label = "Preview a repair"

    setting: str = Field(description="A finding's `repair`.")
    nodes: list[str] = Field([], description="All that need it, if none is named.")

    @field_validator("setting")
    @classmethod
    def _check_setting(cls, setting: str) -> str:
        name = setting.strip().lower().replace("_", "-")
        if name not in SETTINGS:
            raise ValueError(f"choose from {listed(SETTINGS)}")
        return name

    @property
    def title(self) -> str:
        return f"Preview: {SETTINGS[self.setting].title}"

    def make_plan(self, run: Run[RepairOutput]) -> RepairPlan:
        nodes = run.node_names(self.nodes)
        run.output.setting = self.setting
        evidence = host_changes.read_nodes(run, nodes, "Read")
        changes = host_changes.plan(run, SETTINGS[self.setting], evidence, nodes)
        return RepairPlan(self.setting, evidence, changes)

    def plan_again(self, run: Run[RepairOutput], shown: RepairOutput) -> RepairPlan:
        if not shown.needed_on:
            fix = "Revalidate to see what is left."
            raise Problem("repair.preview", "The preview found nothing to repair.", fix)
        return RepairPreview(setting=self.setting, nodes=shown.needed_on).make_plan(run)

    def show(self, run: Run[RepairOutput], plan: RepairPlan) -> None:
        setting = SETTINGS[self.setting]
        run.output.needed_on = list(plan.changes)
        run.output.diffs = plan.content()
        unchanged = [name for name in run.node_names(self.nodes) if name not in plan.changes]
        awaits_reboot = setting.awaits_reboot
        waiting = tuple(
            name
            for name in unchanged
            if awaits_reboot and awaits_reboot(plan.evidence.facts[name], plan.evidence)
        )
        if plan.changes:
            summary = f"The repair would change {listed(plan.changes)}. {setting.afterwards}"
            run.report(Result("repair.preview", "info", tuple(plan.changes), summary.strip()))
        if waiting:
            summary = f"The change is already made on {listed(waiting)}. {setting.afterwards}"
            run.report(Result("repair.preview", "info", waiting, summary, repair="reboot"))
        if not (plan.changes or waiting):
            run.report(Result("repair.preview", "info", (), "No node needs this repair."))


@register("repair")
class Repair(ApplyKind[RepairOutput, RepairPlan]):
    """Makes the repair that a preview showed."""

    label = "Repair a setting"
    previewed_by = RepairPreview
    refusal_check = "repair.preview"

    preview: int = Field(ge=1, lt=1 << 31, description=PREVIEW_ID)

    def apply(self, run: Run[RepairOutput], plan: RepairPlan) -> None:
        setting = SETTINGS[plan.setting]
        evidence = plan.evidence
        nodes = list(plan.changes)
        run.output.needed_on = nodes
        run.output.diffs = plan.content()
        run.check()
        run.cluster.mark_changed()
        if plan.setting == HOST_KEYS:
            host_keys.replace(run, evidence.facts, nodes)
            run.output.repaired = nodes
            return
        with run.shielded():  # a cancel must not leave a file written and its command not run
            done, failed = run.attempt(
                "Repair",
                lambda r: host_changes.apply(r, evidence.facts[r.name], plan.changes[r.name]),
                nodes,
            )
            run.report(*(problem.result for problem in failed.values()))
            left = {}
            if done:
                after = host_changes.read_nodes(run, list(done), "Check")
                left = host_changes.plan(run, setting, after, list(done))
        if left:
            summary = f"The change was made on {listed(left)}, but the fault is still there."
            fix = "Validate, and fix the rest by hand."
            run.report(Result("repair.done", "fail", tuple(left), summary, fix))
        repaired = [name for name in done if name not in left]
        if repaired:
            run.output.repaired = repaired
            summary = f"{setting.title}: done on {listed(repaired)}. {setting.afterwards}".strip()
            if setting.awaits_reboot:
                run.report(Result("repair.done", "info", tuple(repaired), summary, repair="reboot"))
            else:
                run.report(Result("repair.done", "pass", tuple(repaired), summary))
