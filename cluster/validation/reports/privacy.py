"""Takes secrets and identifying details out of reports and bundles."""

import re
from collections.abc import Iterable
from dataclasses import replace

from cluster import redaction
from cluster.network.switches.facts import ETHERNET, MONITOR
from cluster.nodes.facts.node import Facts
from cluster.recipes import secrets
from cluster.results import Result
from cluster.validation.reports.anonymiser import WITHHELD, Anonymiser, KnownWords
from cluster.validation.reports.bundle.contents import Bundle
from cluster.validation.reports.bundle.rewriting import rewritten
from cluster.validation.reports.bundle.trimming import trimmed
from cluster.validation.reports.pseudonyms import Parseable, Readable
from cluster.validation.reports.report import Report

_ASSIGNMENT = r"(?<![\w.-])([\w.-]{1,80})=(\"[^\"]*\"|'[^']*'|[^\s,;]+)"


def without_secrets(text: str) -> str:
    def mask(match: re.Match[str]) -> str:
        return f"{match[1]}={redaction.MASK}" if secrets.is_secret(match[1]) else match[0]

    return re.sub(_ASSIGNMENT, mask, secrets.masked(text, secrets.found_in(text)))


def bundle_without_secrets(bundle: Bundle) -> Bundle:
    """Mask what looks like a secret. The panel's own secrets, and netplan's, were never stored."""

    def mask(text: str) -> str:
        return redaction.mask_by_pattern(without_secrets(text))

    return rewritten(bundle, mask, mask)


def anonymise_report(report: Report, facts: Facts, known: KnownWords) -> Report:
    """Return the report with readable pseudonyms."""
    anonymiser = Anonymiser(Readable(facts), report.wiring)
    for name, node in facts.items():
        anonymiser.learn_node(name, node.raw, node.identity.machine.split("/"))
        anonymiser.learn_as(node.raw.login.get("home", "").rstrip("/"), "~")
    anonymiser.learn("switch", (cable.switch for cable in report.wiring.cables))
    for result in report.results:
        anonymiser.learn("host", result.nodes)
        anonymiser.learn("switch", [result.subject.partition("/")[0]])
        anonymiser.learn_as(result.accepted, WITHHELD)
    for change in report.changes or ():
        if "left the cluster" in change:  # only this sentence still names those nodes
            anonymiser.learn("host", re.split(", | and ", change.partition(": ")[0]))
    anonymiser.learn_known(known)
    anonymiser.learn_as(report.cluster, "cluster")
    report = report.rewritten(anonymiser.rewriter(), anonymiser.name)
    results = list(_without_reasons(report.results))
    return replace(report, cluster="cluster", results=results, anonymous=True)


def anonymise_bundle(bundle: Bundle, known: KnownWords) -> Bundle:
    """Return the bundle with parseable pseudonyms, and without what no check reads."""
    evidence = trimmed(bundle.evidence)
    style = Parseable()
    anonymiser = Anonymiser(style, evidence.wiring)
    for result in (*evidence.earlier, *bundle.others):
        anonymiser.learn("host", result.nodes)
    for name, node in (*evidence.facts.items(), *evidence.previous.items()):
        anonymiser.learn_node(name, node.raw)
    anonymiser.learn("switch", (switch.name for switch in evidence.switching.switches))
    for facts in evidence.switch_facts.values():
        for row in facts.rows(MONITOR):
            anonymiser.learn("serial", [row.get("sfp-vendor-serial", "").strip()])
        for row in facts.rows(ETHERNET):
            if row.get("name") != row.get("default-name"):
                anonymiser.learn("port", [row.get("name", "")])
    # Netplan reads its files in the order of their names, so the ids in those keep their order.
    paths = " ".join(path for node in evidence.facts.values() for path in node.raw.files)
    for identifier in sorted(re.findall(style.shapes["id"], paths)):
        style.id(identifier)
    rewrite_facts = anonymiser.rewriter()
    anonymiser.learn_known(known)  # these words can only be in the panel's own sentences
    bundle = Bundle(
        replace(evidence, earlier=_without_reasons(evidence.earlier)),
        _without_reasons(bundle.judged),
        _without_reasons(bundle.others),
        bundle.about,
    )
    return rewritten(bundle, rewrite_facts, anonymiser.rewriter())


def _without_reasons(results: Iterable[Result]) -> tuple[Result, ...]:
    """Withhold who accepted each warning, and why."""
    return tuple(replace(result, accepted=result.accepted and WITHHELD) for result in results)
