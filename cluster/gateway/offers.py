"""Decides which copies of a model a name stands for, and lists the models that a key may use."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, get_args

from cluster.gateway.errors import Dialect, Refusal, invalid, unavailable
from cluster.text import listed

# Of several copies, the one whose state comes first explains why none answers.
State = Literal["ready", "loading", "stopping", "on_request", "unreachable", "dead"]
STATES: tuple[State, ...] = get_args(State)
MAX_NAMED = 30  # models in an error


@dataclass(frozen=True)
class Copy:
    """One copy of a model, running or not."""

    deployment: int  # 0 for a launch that has yet to start it
    cluster: int
    name: str  # its recipe's
    state: State
    cause: str = ""  # why it does not answer, for callers
    served: tuple[dict[str, Any], ...] = ()  # as its engine lists them
    created: int = 0
    in_doubt: bool = False  # its last test request failed

    @cached_property
    def served_names(self) -> dict[str, str]:
        return {entry["id"].casefold(): entry["id"] for entry in self.served}

    def served_as(self, asked: str) -> str:
        """Return the name to give its engine. An adapter has a name of its own."""
        first = next(iter(self.served_names.values()), asked)
        return self.served_names.get(asked.strip().casefold(), first)

    @property
    def refusal(self) -> Refusal:
        code = "loading" if self.state == "on_request" else self.state
        return unavailable(f"model_{code}", self.cause)


@dataclass(frozen=True)
class Offer:
    """A name that the gateway answers to."""

    id: str
    copy: Copy  # the nearest to answering
    kind: Literal["recipe", "served", "alias"]

    def to_json(self, dialect: Dialect) -> dict[str, Any]:
        copy = self.copy
        if dialect == "anthropic":
            created = datetime.fromtimestamp(copy.created, UTC).strftime("%FT%TZ")
            return {"type": "model", "id": self.id, "display_name": self.id, "created_at": created}
        served = copy.served_as(self.id)
        own = next((entry for entry in copy.served if entry["id"] == served), {})
        usual = {"id": self.id, "object": "model", "created": copy.created, "owned_by": "patchbay"}
        return own | usual | {"root": copy.name, "status": copy.state}


@dataclass(frozen=True)
class Models:
    copies: tuple[Copy, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)

    def named(self, name: str, clusters: Collection[int]) -> list[Copy]:
        """Return the copies to ask, or else those that explain why none answers, the best first.

        Raise if the name stands for none on these clusters.
        """
        if not name.strip():
            raise invalid(f"The request names no model. {self._on_offer(clusters)}")
        matches = [
            [copy for copy in copies if copy.cluster in clusters] for copies in self._matches(name)
        ]
        for copies in matches:
            ready = [copy for copy in copies if copy.state == "ready"]
            if ready:
                return ready
        others = [copy for copies in matches for copy in copies]
        if others:
            return sorted(others, key=lambda copy: STATES.index(copy.state))
        raise self._unknown(name, clusters)

    def _matches(self, name: str) -> list[list[Copy]]:
        """Return the copies that have it as their recipe's name, as a served name, as an alias."""
        wanted = name.strip().casefold()
        target = self._targets.get(wanted)
        return [
            [copy for copy in self.copies if copy.name.casefold() == wanted],
            [copy for copy in self.copies if wanted in copy.served_names],
            [copy for copy in self.copies if copy.name.casefold() == target],
        ]

    @cached_property
    def _targets(self) -> dict[str, str]:
        return {name.casefold(): model.casefold() for name, model in self.aliases.items()}

    def _unknown(self, name: str, clusters: Collection[int]) -> Refusal:
        on_offer = self._on_offer(clusters)
        is_elsewhere = any(self._matches(name))
        if name.strip().casefold() in self._targets and not is_elsewhere:
            message = f"The model behind the alias “{name}” is not running. {on_offer}"
            return unavailable("model_stopped", message)
        message = f"No model named “{name[:200]}” is running for this key. {on_offer}"
        return Refusal(404, "model_not_found", message)

    def _on_offer(self, clusters: Collection[int]) -> str:
        names = [offer.id for offer in self.offers(clusters)]
        return f"On offer: {listed(names[:MAX_NAMED])}." if names else "None is on offer now."

    def offers(self, clusters: Collection[int]) -> list[Offer]:
        """Return the names under which a model answers, or soon will."""
        return [offer for offer in self.all_names(clusters) if _is_offered(offer.copy)]

    def all_names(self, clusters: Collection[int]) -> list[Offer]:
        """Return every name that stands for a copy on these clusters, aliases first."""
        copies = [copy for copy in self.copies if copy.cluster in clusters]
        names: dict[str, Offer] = {}
        for offer in self._candidates(copies):
            best = self.named(offer.id, clusters)[0]
            names.setdefault(offer.id.casefold(), Offer(offer.id, best, offer.kind))
        return list(names.values())

    def _candidates(self, copies: list[Copy]) -> Iterator[Offer]:
        for alias, model in self.aliases.items():
            yield from (
                Offer(alias, c, "alias") for c in copies if c.name.casefold() == model.casefold()
            )
        yield from (Offer(copy.name, copy, "recipe") for copy in copies)
        for copy in copies:
            yield from (
                Offer(name, copy, "served") for name in copy.served_names.values() if name.strip()
            )


def _is_offered(copy: Copy) -> bool:
    return copy.state not in ("unreachable", "dead")


def listing(offers: list[Offer], dialect: Dialect) -> dict[str, Any]:
    entries = [offer.to_json(dialect) for offer in offers]
    if dialect == "openai":
        return {"object": "list", "data": entries}
    first, last = (offers[0].id, offers[-1].id) if offers else (None, None)
    return {"data": entries, "has_more": False, "first_id": first, "last_id": last}
