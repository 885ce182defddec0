"""Each target garbles one real input and reads it. It may raise `Problem`, and nothing else."""

import gzip
import json
from contextlib import suppress
from dataclasses import replace
from functools import cache

from cluster.network.cabling.discovery import owners_of_macs
from cluster.network.switches import change, misconfigurations, port_discovery, port_table
from cluster.network.switches.survey import Survey
from cluster.nodes import host_lists
from cluster.nodes.facts.network import netconfig, perftest
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.packages import apt, fwupd
from cluster.nodes.facts.raw import Output, Raw
from cluster.nodes.facts.system import earlyoom, gpu, known_bad, nccl_tests
from cluster.planner.formats import read_design
from cluster.recipes import archive
from cluster.serving import shell
from cluster.serving.bench import replies
from cluster.serving.fit.config import read_config
from cluster.serving.health import metrics, progress
from cluster.serving.service import review
from cluster.validation.checks.judge import judge
from cluster.validation.explain import explain
from cluster.validation.history import snapshot, watched_facts
from cluster.validation.reports import privacy, report
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.replay import replay
from tasks.nodes.observe import profile_of
from tests.fuzz import seeds
from tests.fuzz.mutating import mutated, mutated_bytes, mutated_value
from tests.planner import examples
from tests.support.harness import ROOT
from tests.validation.explain import outputs

SHARED = ROOT.parent / "shared"


@cache
def texts(folder, *patterns):
    paths = sorted(path for pattern in patterns for path in folder.rglob(pattern) if path.is_file())
    return [path.read_text(errors="replace")[:20_000] for path in paths]


@cache
def bundles():
    return [
        files.read(path.read_bytes()) for path in sorted((ROOT / "tests/replays").glob("*.json*"))
    ]


@cache
def small_bundle():
    return min(bundles(), key=lambda bundle: len(bundle.evidence.facts))


def pick(random, own, shared=()):
    """The same choice among our own, whether or not others' samples are there."""
    mine, theirs, use_theirs = random.choice(own), random.random(), random.random() < 0.6
    return mutated(shared[int(theirs * len(shared))] if shared and use_theirs else mine, random)


def tool_output(random):
    own = [*(case[-1] for case in outputs.CASES.values()), *seeds.TOOLS]
    return pick(random, own, texts(SHARED / "samples", "*.*"))


def is_json(value):
    """What a browser or PostgreSQL would refuse is a fault too."""
    json.dumps(value, allow_nan=False)


def pasted_text(random):
    is_json(explain(tool_output(random)).to_json())


def tools_outside_validation(random):
    text = tool_output(random)
    for parse in (apt.parse_changes, apt.parse_unfinished, apt.first_error, progress.progress_of):
        parse(text)
    for parse in (
        perftest.parse_bandwidth,
        perftest.parse_latency,
        nccl_tests.parse_report,
        metrics.read_metrics,
    ):
        is_json(parse(text))
    gpu.likely_models(Raw(commands={"gpu processes": Output(0, text)}))
    earlyoom.minimum_percent(text, 1 << 27)
    with suppress(ValueError):
        fwupd.parse_updates(pick(random, [seeds.FWUPD]))
    with suppress(replies.BadReply):
        events = [
            pick(random, [event]) if random.random() < 0.5 else event for event in seeds.STREAM
        ]
        replies.read_reply(200, [(float(at), f"data: {event}") for at, event in enumerate(events)])


def host_list(random):
    host_lists.parse_hosts(pick(random, seeds.HOSTS))


def known_bad_list(random):
    known_bad.parse_known_bad(
        pick(random, texts(ROOT / "cluster/nodes/facts/system", known_bad.FILE))
    ).kernel("7.0.0-1019")


def recipe(random):
    own = [
        *texts(ROOT / "cluster/recipes/catalogue", "*.yaml"),
        *texts(ROOT / "tasks/demo/recipes", "*.yaml"),
    ]
    is_json(review.review(pick(random, own, texts(SHARED / "recipes", "*.yaml", "*.json"))))


def recipe_command(random):
    shell.parse(pick(random, seeds.COMMANDS))


def recipe_archive(random):
    archive.unpack(
        mutated_bytes(
            archive.pack("chat", texts(ROOT / "tasks/demo/recipes", "*.yaml")[0], {}), random
        )
    )


def model_config(random):
    read_config(pick(random, [seeds.MODEL_CONFIG]))


def cluster_file(random):
    read_design(pick(random, [examples.OWN, examples.NVIDIA, examples.SPARKRUN]))


def network_file(random):
    path, text = random.choice(list(seeds.NETWORK_FILES.items()))
    text = pick(
        random, [text], texts(SHARED / "samples/netplan", "*") if path.endswith(".yaml") else ()
    )
    for version in (text, netconfig.without_secrets(path, text)):
        config = netconfig.NetConfig({path: version})
        for stanza in config.stanzas:
            list(config.users_of(stanza.id))


def garbled_report(raw, random):
    """The GID tables would otherwise take most of the damage."""
    found, commands = dict(raw.files), dict(raw.commands)
    for path in random.sample(
        [path for path in found if "/gid" not in path or path.endswith("/3")], 12
    ):
        found[path] = mutated(found[path], random)
    for name in random.sample(list(commands), 4):
        commands[name] = commands[name]._replace(out=mutated(commands[name].out, random))
    return replace(raw, files=found, commands=commands)


def node_report(random):
    """All that a validation does with a node's words. Only the first reading may refuse them."""
    evidence = small_bundle().evidence
    name = random.choice(list(evidence.facts))
    node = NodeFacts(name, garbled_report(evidence.facts[name].raw, random))
    _ = node.interfaces, node.routes
    evidence = replace(evidence, facts=evidence.facts | {name: node})
    _ = evidence.probes
    assert judge(evidence)
    is_json(
        [
            profile_of(node),
            report.describe(node),
            vars(watched_facts.parse_watched_facts(node.raw, "")),
        ]
    )
    is_json(
        [
            snapshot.take(evidence.facts, evidence.wiring, None, ()).to_json(),
            netconfig.scrubbed(node.raw).to_json(),
        ]
    )
    node.ipv6_holders(["fe80::1"])


def switch_answers(random):
    """The client hands on rows of text, whatever the switch sent."""
    evidence = next(bundle.evidence for bundle in bundles() if bundle.evidence.switch_facts)
    facts = random.choice(list(evidence.switch_facts.values()))
    menus = {menu: [dict(row) for row in rows] for menu, rows in facts.menus.items()}
    for row in random.sample([row for rows in menus.values() for row in rows], 20):
        key = random.choice(list(row))
        row[key] = mutated(row[key], random)
        if random.random() < 0.3:
            del row[key]
    if random.random() < 0.2:
        del menus[random.choice(list(menus))]
    switches = evidence.switch_facts | {facts.name: replace(facts, menus=menus)}
    switching = port_discovery.updated_switching(
        evidence.switching, switches, owners_of_macs(evidence.facts)
    )
    survey = Survey(switching, switches)
    misconfigurations.results(survey)
    is_json(
        [
            port_table.port_rows(switching, switch, switches[switch.name])
            for switch in switching.switches
        ]
    )
    for name, edits in change.changes(survey, random.choice((None, True, False))).items():
        change.describe(name, edits)
        change.revert_script(edits)


def bundle_file(random):
    raw = json.dumps(mutated_value(small_bundle().to_json(), random)).encode()
    if random.random() < 0.2:
        raw = mutated_bytes(
            gzip.compress(raw, 1, mtime=0) if random.random() < 0.5 else raw, random
        )
    is_json([result.to_json() for result in replay(files.read(raw)).results])


def bundle_making(random):
    """A cluster that reports nonsense is the one whose bundle is wanted."""
    bundle = small_bundle()
    facts = {
        name: NodeFacts(name, garbled_report(node.raw, random))
        for name, node in bundle.evidence.facts.items()
    }
    bundle = replace(bundle, evidence=replace(bundle.evidence, facts=facts, previous={}))
    files.write(privacy.anonymise_bundle(privacy.bundle_without_secrets(bundle), {}))


# Each with its rounds in an ordinary test run.
TARGETS = {
    pasted_text: 400,
    tools_outside_validation: 400,
    host_list: 1000,
    known_bad_list: 200,
    recipe: 100,
    recipe_command: 500,
    recipe_archive: 200,
    model_config: 500,
    cluster_file: 150,
    network_file: 500,
    node_report: 100,
    switch_answers: 50,
    bundle_file: 100,
    bundle_making: 10,
}
