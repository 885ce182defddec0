"""One kept SSH connection a node, shared by all jobs of a worker."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

import paramiko

from cluster.results import Problem
from tasks.remote import login
from tasks.remote.script import Script
from tasks.remote.target import SudoNeedsPassword, Target, Unreachable

TRUSTED_SECONDS = 1  # a connection quiet for longer is tried before it is relied on
STALE_SECONDS = 3


class Session:
    def __init__(self, target: Target, transport: paramiko.Transport | None = None) -> None:
        self.target = target
        self._transport = transport
        self._scripts: dict[bool, Script] = {}
        self._connecting = threading.Lock()
        self._starting = {False: threading.Lock(), True: threading.Lock()}
        self._failure: tuple[float, Problem] | None = None
        self.sudo_asks: bool | None = None  # news for the database, if there is any

    def script(self, root: bool) -> Script:
        """The script as the login user or as root, after connecting again if the node has been away."""
        with self._starting[root]:
            script = self._scripts.get(root)
            if root and script and script.target.password != self.target.password:  # it changed as the script started
                script.close()
            if script and script.alive and script.transport.is_active():
                with suppress(Unreachable):
                    if time.monotonic() - script.heard_at > TRUSTED_SECONDS:
                        script.call("ping", {}, patience=STALE_SECONDS)
                    return script
            try:
                script = self._scripts[root] = Script(self._connection(), self.target, root)
            except SudoNeedsPassword:
                self.sudo_asks = True
                raise
            if root:
                self.sudo_asks = script.sudo_asked
            return script

    @property
    def is_connected(self) -> bool:
        return bool(self._transport and self._transport.is_active())

    @property
    def heard_at(self) -> float:
        return max((script.heard_at for script in list(self._scripts.values())), default=0.0)

    def retarget(self, target: Target) -> None:
        """Root goes with the password that opened it."""
        former, self.target = self.target, target
        if former.password != target.password and (as_root := self._scripts.pop(True, None)):
            as_root.close()
        for script in list(self._scripts.values()):
            script.target = target

    def _connection(self) -> paramiko.Transport:
        asked_at = time.monotonic()
        with self._connecting:
            if self._failure and self._failure[0] > asked_at:  # it failed while this caller waited its turn
                raise self._failure[1]
            if not (self._transport and self._transport.is_active()):
                try:
                    transport, _ = login.connect(self.target)
                    login.log_in(transport, self.target)
                except Problem as problem:
                    self._failure = time.monotonic(), problem
                    raise
                self._transport = transport
            return self._transport

    def close(self) -> None:
        if self._transport:
            self._transport.close()


class Loan(Session):
    """A kept connection, with a root channel that is one job's alone, opened by a password given for that job."""

    def __init__(self, kept: Session, password: str) -> None:
        super().__init__(replace(kept.target, password=password))
        self._kept = kept
        self._refusal: SudoNeedsPassword | None = None

    @property
    def is_connected(self) -> bool:
        return self._kept.is_connected

    @property
    def heard_at(self) -> float:
        return self._kept.heard_at

    def script(self, root: bool) -> Script:
        if not root:
            return self._kept.script(root=False)
        if self._refusal:  # a mistyped password is tried once, or it might lock the account
            raise self._refusal
        try:
            return super().script(root=True)
        except SudoNeedsPassword as refusal:
            self._refusal = refusal
            raise

    def _connection(self) -> paramiko.Transport:
        return self._kept._connection()

    def close(self) -> None:
        with self._starting[True]:
            self.retarget(replace(self.target, password=""))


_kept: dict[tuple[str, int, str, str], Session] = {}
_keeping = threading.Lock()


def _key(target: Target) -> tuple[str, int, str, str]:
    return target.address, target.port, target.user, target.host_key


def session_for(target: Target) -> Session:
    with _keeping:
        session = _kept.setdefault(_key(target), Session(target))
        session.retarget(target)
        return session


def keep(session: Session) -> None:
    """Takes over the connection that enrolled a node, so that no second login is needed."""
    drop(session.target)
    with _keeping:
        _kept[_key(session.target)] = session


def drop(target: Target) -> None:
    with _keeping:
        session = _kept.pop(_key(target), None)
    if session:
        session.close()
