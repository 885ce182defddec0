"""Says what a status link shows of a cluster: no address, log, key or person."""

from collections import Counter

from tasks.health import monitor
from tasks.jobs.output import Json
from tasks.monitoring.status.cluster_status import ClusterStatus


def public_summary(status: ClusterStatus) -> Json:
    """Return the summary. Findings are only counted, as their text holds addresses and logins."""
    causes = Counter(result.status for result in status.results if not result.caused_by)
    fault = monitor.fault()
    return {
        "cluster": status.cluster.name,
        "simulated": status.cluster.simulated,
        "verdict": status.verdict or None,
        "headline": status.headline,
        "validated_at": status.validation and status.validation.ended_at,
        "out_of_date": status.out_of_date,
        "faults": causes["fail"],
        "warnings": causes["warn"] + causes["unknown"],
        "nodes": list(status.wiring.nodes),
        "cables": [
            {"cable": str(cable), "state": mark.state, "gbps": mark.gbps}
            for cable, mark in status.marks.items()
        ],
        "away": sorted(status.away),
        "models": [
            {"recipe": model.recipe, "state": model.condition, "nodes": model.nodes}
            for model in (*status.running, *status.down)
        ],
        "panel_fault": fault.title if fault else None,
    }
