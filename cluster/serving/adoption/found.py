"""Puts the processes of a cluster's nodes together into models, and names each."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cluster.serving.adoption.containers import SPARKRUN
from cluster.serving.adoption.members import BY_HAND, Control, Member
from cluster.serving.adoption.processes import base_name, rank_in
from cluster.serving.engines import engine_named
from cluster.serving.engines.base import model_after, size_of
from cluster.serving.engines.llama_cpp import REPOSITORY
from cluster.serving.engines.vllm import BACKEND
from cluster.serving.weights import is_repository

MAX_NAME = 100
SNAPSHOT = re.compile(r".*/models--([\w.-]+?)--([\w.-]+)/snapshots/(\w+)(?:/(.*))?")
# "headless" is a worker whose first node was not found. "unread" has a port that only Docker knows.
# "left_over" was adopted and has died, although some of its processes still run.
State = Literal["serving", "loading", "headless", "unreachable", "unread", "left_over"]


@dataclass(frozen=True)
class Found:
    """One model. It has a member on each of its nodes, the head first."""

    members: tuple[Member, ...]
    name: str
    has_died: bool = False

    def __str__(self) -> str:
        return self.name

    @property
    def head(self) -> Member:
        return self.members[0]

    @property
    def nodes(self) -> list[str]:
        return [member.node for member in self.members]

    @cached_property
    def model(self) -> str:
        return model_of(self.head)

    @property
    def engine(self) -> str:
        return engine_named(self.head.engine).label

    @property
    def started_by(self) -> str:
        """Return words such as "started by sparkrun"."""
        return f"started by {self.head.launcher}"

    @property
    def state(self) -> State:
        if self.head.role != "head":
            return "headless"
        if self.head.obstacle:
            return "unread" if self.head.docker_refusal else "unreachable"
        if self.has_died:
            return "left_over"
        return "serving" if self.head.serves else "loading"

    @property
    def is_open(self) -> bool:
        return self.state == "serving" and self.head.is_on_network and not self.head.needs_key

    @property
    def missing_nodes(self) -> int:
        """Return how many of the nodes that its command names were not found."""
        command = self.head.call.command
        workers = [place for place in self.head.places if place.startswith("rpc ")]
        named = max(size_of(command, "--nnodes"), len(workers) + 1, _ranks_of(self.head))
        return max(0, named - len(self.members))

    def is_copy_of(self, model: str) -> bool:
        """Return whether it has these weights. One path may hold other weights elsewhere."""
        return model == self.model and "/" in model and is_repository(model.partition(":")[0])

    def member_on(self, node: str) -> Member:
        return self.members[self.nodes.index(node)]

    def shares_a_process_with(self, other: "Found") -> bool:
        engines = {member.identity for member in self.members if member.role != "ray"}
        return any(member.identity in engines for member in other.members)

    def is_same_as(self, other: "Found") -> bool:
        """Return whether the two are one model, now or after it was started again."""
        if self.shares_a_process_with(other):
            return True
        one, two = self.head, other.head
        if (one.node, one.uid, one.role, self.model) != (two.node, two.uid, two.role, other.model):
            return False
        if one.docker_refusal or two.docker_refusal:  # its port may be unknown
            return one.container == two.container or one.port == two.port
        return (one.port, one.launcher) == (two.port, two.launcher)

    def control_of(self, member: Member, running: Iterable["Found"]) -> Control:
        """Return what a stop may end. A container or service that runs another model is spared."""
        others = (one for one in running if one.state != "headless" and not one.is_same_as(self))
        is_shared = any(
            (theirs.container and theirs.container == member.container)
            or (theirs.unit and theirs.unit == member.unit)
            for other in others
            for theirs in other.members
            if theirs.node == member.node
        )
        if not is_shared:
            return member.control
        return "nothing" if member.role == "ray" else "process"

    @property
    def why_no_start(self) -> str:
        """Return why Patchbay could not start it again after a stop, or nothing if it could."""
        stuck = next((member for member in self.members if not member.can_start), None)
        if stuck is None:
            return "Patchbay has not found all of its nodes." if self.missing_nodes else ""
        if stuck.launcher == BY_HAND or stuck.control in ("process", "nothing"):
            return "It was started by hand, and Patchbay cannot repeat that."
        if stuck.control == "unit":
            return f"systemd forgets {stuck.unit} once it is stopped."
        if "Docker" in stuck.launcher:
            return f"Docker removes {stuck.place} once it is stopped."
        return f"Only {stuck.launcher} can start it again."


def models_of(members: Iterable[Member]) -> list[Found]:
    """Return the models that these processes make up, under the names that they would like."""
    everyone = sorted(members, key=lambda one: (rank_in(one.call.command), one.node, one.pid))
    free = [member for member in everyone if member.role != "head"]
    models = []
    for head in (member for member in everyone if member.role == "head"):
        models.append(_with_workers(head, free))
    # llama.cpp's and Ray's workers hold no model until a head gives them one.
    while orphans := [one for one in free if one.role == "worker" and one.engine != "llama-cpp"]:
        free.remove(orphans[0])
        models.append(_with_workers(orphans[0], free))
    return models


def _with_workers(head: Member, free: list[Member]) -> Found:
    """Return the head's model, and take its workers out of `free`."""
    places = set(head.places)
    if _uses_ray(head):
        beside = [one for one in free if (one.node, one.container) == (head.node, head.container)]
        places.update(place for one in beside if one.role == "ray" for place in one.places)
    # MPI's ranks are known only by their command, which a second copy has too.
    room = _ranks_of(head) if head.engine == "trtllm" else math.inf
    members = {head.node: head}
    for other in [one for one in free if places & set(one.places) and _may_join(head, one)]:
        if len(members) < room:
            members.setdefault(other.node, other)
        if other.node in members and other.role == "worker":
            free.remove(other)
    return Found(tuple(members.values()), _name_for(head))


def _may_join(head: Member, other: Member) -> bool:
    """Return whether they are one engine's, and sparkrun does not say that they are two models."""
    ids = {place for one in (head, other) for place in one.places if place.startswith("sparkrun ")}
    return head.engine == other.engine and len(ids) < 2


def _ranks_of(member: Member) -> int:
    """Return its tensor size times its pipeline size. A node has one GPU, so these are nodes."""
    flags, command = engine_named(member.engine).flags, member.call.command
    degrees = ("tensor_parallel", "pipeline_parallel")
    return math.prod(size_of(command, *flags.get(degree, ())) for degree in degrees)


def _uses_ray(head: Member) -> bool:
    command = head.call.command
    if head.engine != "vllm" or size_of(command, "--nnodes") > 1:
        return False
    return _ranks_of(head) > 1 or (
        command.get(BACKEND) == "ray" and command.get("--data-parallel-backend", "-dpb") == "ray"
    )


def weights_word(member: Member) -> str:
    """Return the model as the command names it: a repository or a path. It may name none."""
    command = member.call.command
    if member.engine == "llama-cpp":
        named = command.get(*REPOSITORY) or command.get("-m", "--model")
        return named or member.env.get("LLAMA_ARG_HF_REPO") or member.env.get("LLAMA_ARG_MODEL", "")
    flagged = command.get("--model-path", "--model", "--checkpoint-dir")
    return flagged or model_after(command.words, "serve") or _after_program(member)


def _after_program(member: Member) -> str:
    words = [word for word in member.call.command.words if word.value != "serve"]
    return model_after(words, ".*trtllm-serve")


def model_of(member: Member) -> str:
    """Return the model's repository where the command shows one, and else its path."""
    word = weights_word(member)
    cached = SNAPSHOT.fullmatch(word)
    return (f"{cached[1]}/{cached[2]}" if cached else word)[:255]


def _name_for(head: Member) -> str:
    served = head.call.command.get(*engine_named(head.engine).flags.get("served_model_name", ()))
    recipe = head.recipe if head.launcher == SPARKRUN else ""
    for text in (recipe, (served or "").partition(",")[0], model_of(head).partition(":")[0]):
        stem = re.sub(r"(-\d{5}-of-\d{5})?\.(gguf|ya?ml)$", "", base_name(text))
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", stem).strip("-._")[:MAX_NAME]
        if name:
            return name
    return f"{head.engine}-{head.port}"


def free_name(wanted: str, taken: Collection[str]) -> str:
    """Return the name, with a number if it is taken. `taken` is in lower case."""
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name.lower() not in taken)
