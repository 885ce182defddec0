"""Accepts warnings. An accepted warning stays as a note, and no longer affects the verdict."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit, pubsub
from cluster.models.jobs import Job, last_validation
from cluster.models.nodes import Cluster
from cluster.models.validation import MAX_REASON, Acceptance
from cluster.results import Problem, Result, causes_first, verdict_of
from cluster.text import listed, tidy
from cluster.validation.checks.acceptance import reworded, still_holds
from cluster.validation.reports.bundle import files

State = Acceptance.State


def with_accepted(cluster: Cluster, results: Iterable[Result]) -> list[Result]:
    """Return a new validation's results, with the accepted warnings turned into notes.

    An acceptance ends for good if its finding has changed or got worse. It stays while its finding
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
    """Accept a warning, named by its key or check. `summary` is the text that the person saw."""
    access.require(user, "operator", cluster)
    reason = " ".join(tidy(reason).split())
    if not (0 < len(reason) <= MAX_REASON and reason.isprintable()):
        fix = f"Say in at most {MAX_REASON} characters of plain text why it can stay."
        raise Problem("acceptance.reason", "A warning is accepted only with a reason.", fix)
    with transaction.atomic():
        results = _current(cluster)
        chosen = _warning(results, finding.strip(), summary)
        consequences = [
            [result.key, result.summary]
            for result in results
            if result.caused_by == chosen.key and result.status == "warn"
        ]
        created = cluster.acceptances.create(
            key=chosen.key,
            summary=chosen.summary,
            consequences=consequences,
            reason=reason,
            accepted_by=user.get_username(),
        )
        after = {"warning": created.summary, "reason": reason}
        audit.record(user, "warning.accept", created.key, cluster, after=after)
        _update_verdicts(cluster)
    return created


def active_first(cluster: Cluster) -> QuerySet[Acceptance]:
    return cluster.acceptances.order_by("state", "-pk")


def revoke(user: access.Person, acceptance: Acceptance) -> None:
    access.require(user, "operator", acceptance.cluster)
    with transaction.atomic():
        active = Acceptance.objects.filter(pk=acceptance.pk, state=State.ACTIVE)
        who = user.get_username()
        if not active.update(state=State.REVOKED, revoked_by=who, ended_at=timezone.now()):
            summary = f"Acceptance {acceptance.pk} has already ended."
            fix = "Accept the warning again if it still shows."
            raise Problem("acceptance.ended", summary, fix)
        before = {"warning": acceptance.summary, "reason": acceptance.reason}
        audit.record(user, "warning.revoke", acceptance.key, acceptance.cluster, before=before)
        _update_verdicts(acceptance.cluster)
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
        acceptance = next((acceptance for acceptance in active if _covers(acceptance, plain)), None)
        return replace(plain, status="info", accepted=str(acceptance)) if acceptance else plain

    return causes_first(map(mark, results))


def _current_validations(cluster: Cluster) -> list[Job]:
    """Return the last validation, and the last full one, whose measurements still count."""
    full = cluster.jobs.filter(kind="validate", params__full=True, state__in=("passed", "failed"))
    jobs = dict.fromkeys((last_validation(cluster), full.first()))
    return [job for job in jobs if job and job.state != "errored"]


def _current(cluster: Cluster) -> list[Result]:
    """Return each check's results from the latest validation that made that check."""
    results: list[Result] = []
    for job in _current_validations(cluster):
        checks = {result.check for result in results}
        results += [result for result in job.as_results() if result.check not in checks]
    return results


def _warning(results: list[Result], finding: str, summary: str) -> Result:
    """Return the one warning that the person means. Raise if there is none, or several."""
    named = [
        result
        for result in results
        if finding.lower() in (result.key.lower(), result.check)
        and (result.is_problem or result.accepted)
    ]
    warnings = [result for result in named if result.status == "warn"]
    unchanged = [
        result for result in warnings if not summary or still_holds(tidy(summary), result.summary)
    ]
    if len({result.key for result in unchanged}) == 1:
        return unchanged[0]
    keys = dict.fromkeys(result.key for result in unchanged or results if result.status == "warn")
    fix = "The last validation has no warning left to accept."
    if keys:
        fix = f"Choose from {listed(keys)}."
    if unchanged:
        refusal = f"Several warnings are named {finding}."
    elif warnings:
        refusal = "That warning has changed since you read it."
        fix = "Read it again."
    elif not named:
        refusal = f"The last validation has no warning named “{finding[:200]}”."
    elif named[0].accepted:
        refusal = f"{named[0].key} was accepted already, {named[0].accepted}"
        fix = "Revoke that first to give another reason."
    else:
        why = "is a fault" if named[0].status == "fail" else "could not be read"
        refusal = f"{named[0].key} {why}, and only a warning can be accepted."
        fix = named[0].fix
    raise Problem("acceptance.finding", refusal, fix)


def _update_verdicts(cluster: Cluster) -> None:
    """Mark the current validations again, so that the verdict follows without a new one."""
    for job in _current_validations(cluster):
        results = _marked(cluster, job.as_results())
        Job.objects.filter(pk=job.pk).update(
            results=[result.to_json() for result in results], verdict=verdict_of(results)
        )
    transaction.on_commit(pubsub.publish)
