"""Reads and writes the notes on nodes and cables."""

from django.db import transaction

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import MAX_NOTE, Note
from cluster.network.wiring import Cable, Wiring
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks import edits


def subject_of(thing: Cable | str) -> str:
    """Return a note's key. A cable's is its ports, so its note returns when it is found again."""
    return " ".join(sorted(end.key for end in thing.ends)) if isinstance(thing, Cable) else thing


def subject_named(cluster: Cluster, name: str) -> str:
    """Return the key for a node, a cable's port, or a note whose cable is no longer recorded."""
    wiring = cluster.wiring()
    known = {
        subject.lower(): subject for subject in cluster.notes.values_list("subject", flat=True)
    }
    known |= {subject.lower(): subject for subject in subjects(wiring)}
    known |= {end.key.lower(): subject_of(cable) for cable in wiring.cables for end in cable.ends}
    subject = known.get(" ".join(tidy(name).lower().split()))
    if subject:
        return subject
    fix = f"Name a node ({listed(wiring.nodes)}), or a port that holds a cable, like spark1:0."
    raise Problem("note.subject", f"{cluster} has no node or cable “{name[:160]}”.", fix)


def subjects(wiring: Wiring) -> list[str]:
    return [*wiring.nodes, *map(subject_of, wiring.cables)]


def version_of(text: str) -> str:
    return edits.version({"note": text})


def note_on(cluster: Cluster, subject: str) -> Note:
    """Return the stored note, or an empty one that is not stored."""
    return cluster.notes.filter(subject=subject).first() or Note(cluster=cluster, subject=subject)


def write(
    user: access.Person, cluster: Cluster, name: str, text: str, based_on: str | None = None
) -> Note:
    """Store the note. Empty text removes it."""
    access.require(user, "operator", cluster)
    text = audit.storable(tidy(text).strip())
    if len(text) > MAX_NOTE:
        summary = f"A note holds at most {MAX_NOTE} characters, and this has {len(text)}."
        raise Problem("note.text", summary, "Shorten it.")
    with transaction.atomic():
        cluster.lock()
        subject = subject_named(cluster, name)
        note = note_on(cluster, subject)
        if text == note.text:
            return note
        edits.require_unchanged(based_on, {"note": note.text}, "note.edit", subject, cluster)
        audit.record_change(
            user, "note.edit", subject, cluster, {"note": note.text}, {"note": text}
        )
        note.text = text
        note.saved_by = user.get_username()
        if text:
            note.save()
        else:
            note.delete()
    return note
