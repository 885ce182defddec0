"""What must hold after every interruption, whatever the job."""

import time

from tests.rig.control import PASSWORD
from tests.rig.interruptions.site import HUB_PORT, name_of

SETTLE_SECONDS = 45
LISTENER_SECONDS = 45  # a validation's own close after 20 s
LEFTOVERS = r"""
# Docker starts on first use, which is slow, so its folder is asked first.
[ -z "$(ls /var/lib/docker/containers 2>/dev/null)" ] || docker ps -a --format 'container {{.Names}}'
nft list tables | grep patchbay_ || true
systemctl list-units --plain --no-legend --state=running 'patchbay-*' 'memory-guard-*' | cut -d' ' -f1
ls /var/lib/patchbay/network/pending 2>/dev/null || true
pgrep -af '^(ssh -T|python3 -I -c import sys;exec|tail --lines|[^ ]*docker (logs|save|load)|[^ ]*ib_write)' || true
"""


def eventually(look, seconds=SETTLE_SECONDS):
    """What `look` still finds after that time."""
    deadline = time.monotonic() + seconds
    while (found := look()) and time.monotonic() < deadline:
        time.sleep(1)
    return found


def check_logins(site):
    def refusing():
        become_root = ("sudo", "-Skp", "''", "id", "-u")
        ask = lambda node: site.rig("ssh", node, *become_root, stdin=f"{PASSWORD}\n", check=False)  # noqa: E731
        return [name_of(node) for node in site.rig.nodes if ask(node) != "0\n"]

    nodes = eventually(refusing)
    assert not nodes, f"locked out of {nodes}"


def check_events(site, job, earlier):
    """`earlier` is what was stored at the moment of the blow."""
    served = site.api("GET", f"jobs/{job}/events")["events"]
    kept = [{key: event[key] for key in earlier[0]} for event in served[: len(earlier)]]
    assert kept == earlier, "a stored event was lost or changed"
    assert [event["number"] for event in served] == list(range(1, len(served) + 1)), (
        "the events have a gap"
    )
    assert [event["number"] for event in served if event["kind"] == "end"] == [len(served)], (
        "it did not end once"
    )


def check_words(jobs):
    bugs = [
        result["summary"]
        for job in jobs
        for result in job["results"]
        if result["check"] == "job.bug"
    ]
    assert not bugs, bugs[0]


def leftovers(site):
    """By node: containers, firewall rules, units, an unsettled change and processes."""
    found = {node: site.rig.sh(node, LEFTOVERS).splitlines() for node in site.rig.nodes}
    return {name_of(node): lines for node, lines in found.items() if lines}


def check_nothing_is_left(site):
    found = eventually(lambda: leftovers(site))
    assert not found, f"left behind: {found}"


def old_listeners(site, seconds=LISTENER_SECONDS):
    """Test servers close by themselves.

    Rather than wait for that, each look judges those that earlier looks saw.
    """
    listening = (
        f"ss -Hltn 'sport != :22 and sport != :{HUB_PORT} and not src 127.0.0.0/8' | awk '{{print"
        " $4}'"
    )
    now = time.monotonic()
    found = [
        (name_of(node), port)
        for node in site.rig.nodes
        for port in site.rig.sh(node, listening).split()
    ]
    site.listeners = {one: site.listeners.get(one, now) for one in found}
    return [one for one, since in site.listeners.items() if now - since >= seconds]


def named(jobs, *checks):
    """The nodes that the panel's findings of these kinds point at."""
    results = [result for job in jobs for result in job["results"] if result["check"] in checks]
    return {
        node
        for result in results
        if result["status"] in ("fail", "unknown")
        for node in result["nodes"]
    }
