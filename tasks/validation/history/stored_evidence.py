"""Stores the evidence that a validation judged, so that it can be bundled and judged again."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import replace

from cluster.models.validation import StoredEvidence
from cluster.network.switches.facts import HOSTS, SCHEDULER, SwitchFacts
from cluster.nodes.facts.network.netconfig import scrubbed
from cluster.nodes.facts.node import NodeFacts
from cluster.results import Result
from cluster.validation.checks.evidence import Evidence
from cluster.validation.reports.bundle.contents import Bundle
from tasks.jobs.run import Run


def keep(run: Run, evidence: Evidence, judged: Sequence[Result]) -> None:
    """Store the evidence, without secrets. Call it once the results are reported."""
    facts = {name: NodeFacts(name, scrubbed(node.raw)) for name, node in evidence.facts.items()}
    switches = {name: _settings_of(switch) for name, switch in evidence.switch_facts.items()}
    others = tuple(result for result in run.results if result not in judged)
    bundle = Bundle(replace(evidence, facts=facts, switch_facts=switches), tuple(judged), others)
    text = json.dumps(run.recorder.clean(bundle.to_json()))
    packed = gzip.compress(text.encode(), compresslevel=3)
    StoredEvidence.objects.create(job=run.job, packed=packed)


def _settings_of(switch: SwitchFacts) -> SwitchFacts:
    """Drop the LAN's hosts and the owner's comments. They are private, and no check reads them."""
    menus = {
        menu: [{key: value for key, value in row.items() if key != "comment"} for row in rows]
        for menu, rows in switch.menus.items()
        if menu not in (HOSTS, SCHEDULER)
    }
    return replace(switch, menus=menus)
