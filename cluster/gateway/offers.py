"""Decides which copies of a model a name stands for, and lists the models that a key may use."""

from collections.abc import Collection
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

    def is_named(self, name: str) -> bool:
        return self.name.casefold() == name.casefold()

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
class AliasTarget:
    model: str
    # By cluster, what has replaced the model there. It serves the keys that reach no other copy.
    successors: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Models:
    copies: tuple[Copy, ...] = ()
    aliases: dict[str, AliasTarget] = field(default_factory=dict)

    def named(self, name: str, clusters: Collection[int]) -> list[Copy]:
        """Return the copies to ask, or else those that explain why none answers, the best first.

        Raise if the name stands for none on these clusters.
        """
        if not name.strip():
            raise invalid(f"The request names no model. {self._on_offer(clusters)}")
        matches = self._matches(name, clusters)
        for copies in matches:
            ready = [copy for copy in copies if copy.state == "ready"]
            if ready:
                return ready
        others = [copy for copies in matches for copy in copies]
        if others:
            return sorted(others, key=lambda copy: STATES.index(copy.state))
        raise self._unknown(name, clusters)

    def _matches(self, name: str, clusters: Collection[int]) -> list[list[Copy]]:
        """Return the copies that the name stands for on these clusters, in groups, the best first.

        An alias comes first, so that no later model of that name gets its callers' prompts.
        """
        wanted = name.strip().casefold()
        visible = [copy for copy in self.copies if copy.cluster in clusters]
        target = self._targets.get(wanted)
        if target:
            behind = [copy for copy in visible if copy.is_named(target.model)] or [
                copy for copy in visible if copy.is_named(target.successors.get(copy.cluster, ""))
            ]
            if behind or not self._has_copy(target.model):
                return [behind]
        return [
            [copy for copy in visible if copy.is_named(wanted)],
            [copy for copy in visible if wanted in copy.served_names],
        ]

    @cached_property
    def _targets(self) -> dict[str, AliasTarget]:
        return {name.casefold(): target for name, target in self.aliases.items()}

    def _has_copy(self, model: str) -> bool:
        return any(copy.is_named(model) for copy in self.copies)

    def _unknown(self, name: str, clusters: Collection[int]) -> Refusal:
        on_offer = self._on_offer(clusters)
        target = self._targets.get(name.strip().casefold())
        if target and not self._has_copy(target.model):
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
        served = (name for copy in copies for name in copy.served_names.values() if name.strip())
        offers: dict[str, Offer] = {}
        for name in (*self.aliases, *(copy.name for copy in copies), *served):
            if any(self._matches(name, clusters)):
                offers.setdefault(name.casefold(), Offer(name, self.named(name, clusters)[0]))
        return list(offers.values())


def _is_offered(copy: Copy) -> bool:
    return copy.state not in ("unreachable", "dead")


def listing(offers: list[Offer], dialect: Dialect) -> dict[str, Any]:
    entries = [offer.to_json(dialect) for offer in offers]
    if dialect == "openai":
        return {"object": "list", "data": entries}
    first, last = (offers[0].id, offers[-1].id) if offers else (None, None)
    return {"data": entries, "has_more": False, "first_id": first, "last_id": last}
