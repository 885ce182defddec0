"""Accepting a warning: it stays in sight as a note, and no longer makes the verdict warn."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import Job, last_validation
from cluster.models.nodes import Cluster
from cluster.models.validation import MAX_REASON, Acceptance
from cluster.results import Problem, Result, causes_first, verdict_of
from cluster.text import listed, tidy
from cluster.validation.checks.acceptance import reworded, still_holds
from cluster.validation.reports.bundle import files
from tasks import pubsub

State = Acceptance.State


def with_accepted(cluster: Cluster, results: Iterable[Result]) -> list[Result]:
    """Return a new validation's results, with the accepted warnings turned into notes.

    An acceptance lapses for good if its finding has changed or got worse. It waits if its finding
    is absent.
    """
    results = list(results)
    problems = [result for result in results if result.status in ("warn", "fail")]
    for acceptance in cluster.acceptances.filter(state=State.ACTIVE):
        keys = {key for key, _ in _warnings_of(acceptance)}
        if any(result.key in keys and not _covers(acceptance, result) for result in problems):
            _add_todays_wording(acceptance)
        again = [result for result in problems if result.key == acceptance.key]
        if again and not any(_covers(acceptance, result) for result in again):
            cluster.acceptances.filter(pk=acceptance.pk).update(
                state=State.LAPSED, ended_at=timezone.now()
            )
    return _marked(cluster, results)


def accept(
    user: access.Person, cluster: Cluster, finding: str, reason: str, summary: str = ""
) -> Acceptance:
    """`finding` is a key, or a check's name. `summary` is what the person was looking at."""
    access.require(user, "operator", cluster)
    reason = " ".join(tidy(reason).split())
    if not (0 < len(reason) <= MAX_REASON and reason.isprintable()):
        fix = f"Say in at most {MAX_REASON} characters of plain text why it can stay."
        raise Problem("acceptance.reason", "A warning is accepted only with a reason.", fix)
    with transaction.atomic():
        results = _current(cluster)
        chosen = _warning(results, finding.strip(), summary)
        follow = [
            [r.key, r.summary] for r in results if r.caused_by == chosen.key and r.status == "warn"
        ]
        made = cluster.acceptances.create(
            key=chosen.key,
            summary=chosen.summary,
            consequences=follow,
            reason=reason,
            accepted_by=user.get_username(),
        )
        audit.record(
            user,
            "warning.accept",
            made.key,
            cluster,
            after={"warning": made.summary, "reason": reason},
        )
        _restate(cluster)
    return made


def revoke(user: access.Person, acceptance: Acceptance) -> None:
    access.require(user, "operator", acceptance.cluster)
    with transaction.atomic():
        active = Acceptance.objects.filter(pk=acceptance.pk, state=State.ACTIVE)
        if not active.update(
            state=State.REVOKED, revoked_by=user.get_username(), ended_at=timezone.now()
        ):
            raise Problem(
                "acceptance.ended",
                f"Acceptance {acceptance.pk} is no longer in force.",
                "Accept the warning again if it still shows.",
            )
        before = {"warning": acceptance.summary, "reason": acceptance.reason}
        audit.record(user, "warning.revoke", acceptance.key, acceptance.cluster, before=before)
        _restate(acceptance.cluster)
    acceptance.refresh_from_db()


def _warnings_of(acceptance: Acceptance) -> list[tuple[str, str]]:
    return [(acceptance.key, acceptance.summary), *acceptance.consequences]


def _covers(acceptance: Acceptance, result: Result) -> bool:
    return result.status == "warn" and any(
        key == result.key and still_holds(was, result.summary)
        for key, was in _warnings_of(acceptance)
    )


def _add_todays_wording(acceptance: Acceptance) -> None:
    """Make the acceptance also cover its warnings as this version of Patchbay words them.

    The wording comes from judging the last validation that had those warnings again.
    """
    for job in acceptance.cluster.jobs.filter(stored_evidence__isnull=False).iterator():
        results = map(_unmarked, job.as_results())
        covered = [result for result in results if _covers(acceptance, result)]
        if not covered:
            continue
        with suppress(Problem):  # if the evidence cannot be read, the warning counts as changed
            evidence = files.read(bytes(job.stored_evidence.packed)).evidence
            for old, summary in reworded(covered, evidence).items():
                if [old.key, summary] not in acceptance.consequences:
                    acceptance.consequences.append([old.key, summary])
            acceptance.save(update_fields=["consequences"])
        return


def _unmarked(result: Result) -> Result:
    return replace(result, status="warn", accepted="") if result.accepted else result


def _marked(cluster: Cluster, results: list[Result]) -> list[Result]:
    active = list(cluster.acceptances.filter(state=State.ACTIVE))

    def mark(result: Result) -> Result:
        plain = _unmarked(result)
        one = next((one for one in active if _covers(one, plain)), None)
        return replace(plain, status="info", accepted=str(one)) if one else plain

    return causes_first(map(mark, results))


def _standing_runs(cluster: Cluster) -> list[Job]:
    """The last validation, and the last full one, whose measurements a quick run does not replace."""
    last_full = cluster.jobs.filter(
        kind="validate", params__full=True, state__in=("passed", "failed")
    ).first()
    return list(
        dict.fromkeys(
            job for job in (last_validation(cluster), last_full) if job and job.state != "errored"
        )
    )


def _current(cluster: Cluster) -> list[Result]:
    """Of each check, what the latest run that made it found."""
    results: list[Result] = []
    for job in _standing_runs(cluster):
        made = {result.check for result in results}
        results += [result for result in job.as_results() if result.check not in made]
    return results


def _warning(results: list[Result], finding: str, summary: str) -> Result:
    named = [
        r
        for r in results
        if finding.lower() in (r.key.lower(), r.check) and (r.is_problem or r.accepted)
    ]
    warnings = [
        r
        for r in named
        if r.status == "warn" and (not summary or still_holds(tidy(summary), r.summary))
    ]
    if len({result.key for result in warnings}) == 1:
        return warnings[0]
    keys = listed(
        dict.fromkeys(result.key for result in warnings or results if result.status == "warn")
    )
    fix = f"Choose from {keys}." if keys else "The last validation has no warning left to accept."
    if warnings:
        raise Problem("acceptance.finding", f"Several warnings are named {finding}.", fix)
    if any(result.status == "warn" for result in named):
        raise Problem(
            "acceptance.finding", "That warning has changed since you read it.", "Read it again."
        )
    if named and named[0].accepted:
        raise Problem(
            "acceptance.finding",
            f"{named[0].key} was accepted already, {named[0].accepted}",
            "Revoke that first to give another reason.",
        )
    if named:
        why = "is a fault" if named[0].status == "fail" else "could not be read"
        raise Problem(
            "acceptance.finding",
            f"{named[0].key} {why}, and only a warning can be accepted.",
            named[0].fix,
        )
    raise Problem(
        "acceptance.finding", f"The last validation has no warning named “{finding[:200]}”.", fix
    )


def _restate(cluster: Cluster) -> None:
    """So that the verdict follows at once, without another run."""
    for job in _standing_runs(cluster):
        results = _marked(cluster, job.as_results())
        Job.objects.filter(pk=job.pk).update(
            results=[r.to_json() for r in results], verdict=verdict_of(results)
        )
    transaction.on_commit(pubsub.publish)
