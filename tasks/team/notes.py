"""Notes on nodes and cables."""

from django.db import transaction

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import MAX_NOTE, Note
from cluster.network.wiring import Cable, Wiring
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks import edits, pubsub


def subject_of(thing: Cable | str) -> str:
    """A cable is known by its ports, so its note is there again when discovery finds it again."""
    return " ".join(sorted(end.key for end in thing.ends)) if isinstance(thing, Cable) else thing


def subject_named(cluster: Cluster, name: str) -> str:
    """`name` is a node, either port of a cable, or the subject of a note whose cable is no longer recorded."""
    wiring = cluster.wiring()
    known = {
        subject.lower(): subject for subject in cluster.notes.values_list("subject", flat=True)
    }
    known |= {subject.lower(): subject for subject in subjects(wiring)}
    known |= {end.key.lower(): subject_of(cable) for cable in wiring.cables for end in cable.ends}
    found = known.get(" ".join(tidy(name).lower().split()))
    if found:
        return found
    fix = f"Name a node ({listed(wiring.nodes)}), or a port that holds a cable, like spark1:0."
    raise Problem("note.subject", f"{cluster} has no node or cable “{name[:160]}”.", fix)


def subjects(wiring: Wiring) -> list[str]:
    return [*wiring.nodes, *map(subject_of, wiring.cables)]


def version_of(text: str) -> str:
    return edits.version({"note": text})


def write(
    user: access.Person, cluster: Cluster, name: str, text: str, based_on: str | None = None
) -> Note:
    """Empty text removes the note."""
    access.require(user, "operator", cluster)
    text = audit.storable(tidy(text).strip())
    if len(text) > MAX_NOTE:
        raise Problem(
            "note.text",
            f"A note holds at most {MAX_NOTE} characters, and this has {len(text)}.",
            "Shorten it.",
        )
    with transaction.atomic():
        cluster.lock()
        subject = subject_named(cluster, name)
        note = cluster.notes.filter(subject=subject).first() or Note(
            cluster=cluster, subject=subject
        )
        if text == note.text:
            return note
        edits.require_unchanged(based_on, {"note": note.text}, "note.edit", subject, cluster)
        audit.record_change(
            user, "note.edit", subject, cluster, {"note": note.text}, {"note": text}
        )
        note.text, note.saved_by = text, user.get_username()
        if text:
            note.save()
        else:
            note.delete()
    pubsub.publish()
    return note
