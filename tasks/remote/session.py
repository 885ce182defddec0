"""Keeps one SSH connection to each node, which all jobs of a worker share."""

from __future__ import annotations

import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from cluster.nodes.facts.hardware import Hardware
from cluster.results import Problem
from tasks.remote import identify, ssh
from tasks.remote.agent_client import AgentClient
from tasks.remote.search import Search
from tasks.remote.target import Place, SudoNeedsPassword, Target, Unreachable

TRUSTED_SECONDS = 1  # a connection quiet for longer is tried before it is relied on
STALE_SECONDS = 3


class ConnectionFacts(NamedTuple):
    """What a new connection has shown of a node."""

    stored: Place
    found: Place
    hardware: Hardware


class Session:
    """The connection through which jobs and the watcher reach one node.

    It is never used before the unit is identified.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self._stored = target.place  # where the database has it; the target says where it was found
        self._search = Search()
        self.connection_facts: ConnectionFacts | None = None  # to be stored, if it is set
        self._transport: ssh.Transport | None = None
        self._agents: dict[bool, AgentClient] = {}
        self._connecting = threading.Lock()
        self._starting = {False: threading.Lock(), True: threading.Lock()}
        self._failure: tuple[float, Problem] | None = None
        self.sudo_asks: bool | None = None  # to be stored, if it is set

    def agent(self, root: bool) -> AgentClient:
        """Return the agent, as the login user or as root. Reconnect if the node has been away."""
        with self._starting[root]:
            agent = self._agents.get(root)
            # The password changed while the agent was starting.
            if root and agent and agent.target.password != self.target.password:
                agent.close()
            if agent and agent.alive and agent.transport.is_active():
                with suppress(Unreachable):
                    if time.monotonic() - agent.heard_at > TRUSTED_SECONDS:
                        agent.call("ping", {}, patience=STALE_SECONDS)
                    return agent
            try:
                transport = self._connection()
                # A new connection brings the agent that identified the unit.
                agent = self._agents.get(root)
                if not (agent and agent.alive and agent.transport is transport):
                    agent = self._agents[root] = AgentClient(transport, self.target, root)
            except SudoNeedsPassword:
                self.sudo_asks = True
                raise
            if root:
                self.sudo_asks = agent.sudo_asked
            return agent

    @property
    def is_connected(self) -> bool:
        return bool(self._transport and self._transport.is_active())

    @property
    def peer(self) -> tuple[Any, ...] | None:
        """Return the socket address that the open connection leads to, unless it uses a proxy."""
        if self._transport and isinstance(self._transport.sock, socket.socket):
            with suppress(OSError):
                return tuple(self._transport.sock.getpeername())
        return None

    @property
    def heard_at(self) -> float:
        return max((agent.heard_at for agent in list(self._agents.values())), default=0.0)

    def allow_search(self) -> None:
        """Let the next failed connection search at once.

        The watcher may have searched just before the node came up.
        """
        self._search.end_pause()

    def serves(self, target: Target) -> bool:
        """Say whether the node's stored details still describe this connection."""
        own = self.target
        same_key = bool(set(target.host_keys) & set(own.host_keys))
        return same_key and target.user == own.user and target.place in (self._stored, own.place)

    def retarget(self, target: Target) -> None:
        """Take the node's stored details. A new password closes the agent that runs as root."""
        self._stored = target.place
        self._update(replace(target, address=self.target.address, port=self.target.port))

    def _update(self, target: Target) -> None:
        former, self.target = self.target, target
        if former.password != target.password:
            as_root = self._agents.pop(True, None)
            if as_root:
                as_root.close()
        for agent in list(self._agents.values()):
            agent.target = target

    def _connection(self) -> ssh.Transport:
        asked_at = time.monotonic()
        with self._connecting:
            # Connecting failed while this caller waited its turn.
            if self._failure and self._failure[0] > asked_at:
                raise self._failure[1]
            if not (self._transport and self._transport.is_active()):
                try:
                    return self.adopt(self._reach())
                except Problem as problem:
                    self._failure = time.monotonic(), problem
                    raise
            return self._transport

    def _reach(self) -> identify.Identified:
        try:
            return identify.connect(self.target)
        except Problem as problem:
            found = self._search.try_after(problem, self.target, _peers_of(self.target))
            if found:
                return found
            raise

    def adopt(self, found: identify.Identified) -> ssh.Transport:
        """Use this connection from now on."""
        place = found.agent.target.place
        hardware = self.target.hardware.updated(found.hardware)
        if (place, hardware) != (self._stored, self.target.hardware):
            self.connection_facts = ConnectionFacts(self._stored, place, hardware)
        self._agents[False] = found.agent
        self._transport = found.agent.transport
        self._search = Search()
        self._update(
            replace(self.target, address=place.address, port=place.port, hardware=hardware)
        )
        return self._transport

    def close(self) -> None:
        if self._transport:
            self._transport.close()


class JobSession(Session):
    """Lends a kept connection to one job, with a root channel for that job alone.

    The password that opens the channel was given for that job.
    """

    def __init__(self, kept: Session, password: str) -> None:
        super().__init__(replace(kept.target, password=password))
        self._kept = kept
        self._refusal: SudoNeedsPassword | None = None

    @property
    def is_connected(self) -> bool:
        return self._kept.is_connected

    @property
    def peer(self) -> tuple[Any, ...] | None:
        return self._kept.peer

    @property
    def heard_at(self) -> float:
        return self._kept.heard_at

    def agent(self, root: bool) -> AgentClient:
        if not root:
            agent = self._kept.agent(root=False)
            self._follow()
            return agent
        if self._refusal:  # a mistyped password is tried once, or it might lock the account
            raise self._refusal
        try:
            return super().agent(root=True)
        except SudoNeedsPassword as refusal:
            self._refusal = refusal
            raise

    def _connection(self) -> ssh.Transport:
        transport = self._kept._connection()
        self._follow()
        return transport

    def _follow(self) -> None:
        """Take the address at which the kept connection found the node."""
        place = self._kept.target.place
        if self.target.place != place:
            self.target = replace(self.target, address=place.address, port=place.port)

    def close(self) -> None:
        with self._starting[True]:
            self._update(replace(self.target, password=""))


_kept: dict[str, Session] = {}  # by machine, since an address may pass from one node to another
_kept_lock = threading.Lock()


def session_for(target: Target) -> Session:
    with _kept_lock:
        session = _kept.get(target.machine)
        if not (session and session.serves(target)):
            session = _kept[target.machine] = Session(target)
        session.retarget(target)
        return session


def kept_for(machine: str) -> Session | None:
    return _kept.get(machine)


def _peers_of(target: Target) -> list[AgentClient]:
    """Return the running agents of the other nodes on this node's LAN."""
    sessions = (
        kept_for(other.machine)
        for other in target.others
        if other.hardware.lan == target.hardware.lan
    )
    agents = (
        session._agents.get(False) for session in sessions if session and session.is_connected
    )
    return [agent for agent in agents if agent and agent.alive]


def keep(session: Session) -> None:
    """Keep the connection that enrolled a node, so that no second login is needed."""
    drop(session.target)
    with _kept_lock:
        _kept[session.target.machine] = session


def drop(target: Target) -> None:
    with _kept_lock:
        session = _kept.pop(target.machine, None)
    if session:
        session.close()
