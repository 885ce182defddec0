"""Reads the OpenSSH set-up of the panel's user: ~/.ssh/config, known_hosts, keys and agent."""

from __future__ import annotations

import io
import os
import pwd
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from cluster.nodes.facts.ssh import known_hosts
from cluster.results import Problem
from tasks.remote import ssh

READ_SECONDS = 15  # `Match exec` runs a command, and CanonicalizeHostname asks DNS


class NameNotFound(Problem):
    """CanonicalizeHostname found no such host, and the file allows no other name."""


@dataclass(frozen=True)
class Settings:
    """What `ssh ADDRESS` would use."""

    hostname: str
    port: int
    user: str  # empty if there is no config file
    proxy_command: str = ""
    key_alias: str = ""
    identity_files: tuple[str, ...] = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
    known_hosts_files: tuple[str, ...] = ("~/.ssh/known_hosts",)

    @property
    def known_as(self) -> str:
        """Return the name under which known_hosts lists the host."""
        return self.key_alias or known_hosts.name_for(self.hostname, self.port)


def settings_for(address: str, port: int | None = None, user: str = "") -> Settings:
    """Ask OpenSSH for its settings.

    A given port or user wins over the file's, and counts for `Match`.
    """
    path = Path.home() / ".ssh/config"
    if not path.exists():
        return Settings(address, port or 22, user)
    lines = [line.partition(" ")[::2] for line in _dump(path, address, port, user)]
    values = dict(lines)
    hostname, own_user = values["hostname"], values["user"]
    own_port = int(values["port"])
    alias = values.get("hostkeyalias", "")
    tokens = {"%": "%", "d": str(Path.home()), "h": hostname, "k": alias or address, "n": address}
    tokens |= {
        "p": str(own_port),
        "r": own_user,
        "u": pwd.getpwuid(os.getuid()).pw_name,
        "i": str(os.getuid()),
    }

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text)

    jumps = values.get("proxyjump")
    if jumps:
        *earlier, last = jumps.split(",")
        hops = ["-J", ",".join(earlier)] if earlier else []
        proxy = shlex.join(
            ["ssh", "-oBatchMode=yes", *hops, "-W", f"[{hostname}]:{own_port}", f"ssh://{last}"]
        )
    elif values.get("proxycommand"):
        proxy = shlex.join(["sh", "-c", f"exec {expand(values['proxycommand'])}"])
    else:
        proxy = ""
    identities = tuple(
        os.path.expandvars(expand(value)) for key, value in lines if key == "identityfile"
    )
    known_hosts_files = _paths(values.get("userknownhostsfile", ""))
    return Settings(hostname, own_port, own_user, proxy, alias, identities, known_hosts_files)


def _dump(path: Path, address: str, port: int | None, user: str) -> list[str]:
    """Return what `ssh -G` prints.

    It needs -F, since ssh ignores HOME when it looks for the file.
    """
    given = [*(["-p", str(port)] if port else []), *(["-l", user] if user else [])]
    argv = ["ssh", "-G", "-T", "-F", str(path), *given, "--", address]
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=READ_SECONDS
        )
    except OSError as error:
        fix = "Install OpenSSH's client on the panel's machine: sudo apt install openssh-client"
        raise Problem(
            "ssh.config", f"Cannot run ssh to read {path}: {error.strerror}.", fix
        ) from None
    except subprocess.TimeoutExpired:
        summary = f"ssh did not finish reading {path} in {READ_SECONDS} s."
        raise Problem("ssh.config", summary, f"See what `ssh -G {address}` waits for.") from None
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode and "Could not resolve host" in complaint:
        fix = f"Check the spelling and CanonicalDomains in {path}, or use its IP address."
        summary = f"{address} is unreachable: its name does not resolve."
        raise NameNotFound("node.reachable", summary, fix, [address])
    if done.returncode:
        reason = " ".join(complaint.splitlines()[:2])
        raise Problem("ssh.config", f"Cannot read {path}: {reason}", "Correct that file.")
    return os.fsdecode(done.stdout).splitlines()


def _paths(text: str) -> tuple[str, ...]:
    """Split a list of paths that ssh prints without quotes, and move its ~/.ssh under HOME."""
    account_folder = pwd.getpwuid(os.getuid()).pw_dir.rstrip("/") + "/.ssh/"
    paths = (path for path in re.split(" (?=[/~])", text) if path not in ("", "none"))
    return tuple(
        f"~/.ssh/{path.removeprefix(account_folder)}" if path.startswith(account_folder) else path
        for path in paths
    )


def known_host_keys(settings: Settings) -> list[str]:
    keys = []
    for path in settings.known_hosts_files:
        with suppress(OSError):
            text = Path(path).expanduser().read_text(errors="replace")
            keys += known_hosts.keys_of(text, settings.known_as)
    return keys


def public_text(key: ssh.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


def read_private_key(text: str) -> ssh.PKey:
    kinds: list[type[ssh.PKey]] = [ssh.Ed25519Key, ssh.ECDSAKey, ssh.RSAKey]
    for kind in kinds:
        with suppress(ssh.SSHException, ValueError, TypeError, IndexError):
            return kind.from_private_key(io.StringIO(text.strip() + "\n"))
    if "PRIVATE KEY" not in text:
        raise Problem(
            "ssh.key", "That is not a private key.", "Give the file without .pub in its name."
        )
    fix = (
        "If it has a passphrase, load it into ssh-agent on the panel's machine,"
        " or log in by password."
    )
    raise Problem("ssh.key", "The private key cannot be read.", fix)


def own_keys(settings: Settings) -> Iterator[ssh.PKey]:
    """Yield the keys that `ssh ADDRESS` would try."""
    for path in settings.identity_files:
        with suppress(OSError, ValueError, RuntimeError, Problem):
            yield read_private_key(Path(path).expanduser().read_text())
    with suppress(ssh.SSHException), closing(ssh.Agent()) as agent:
        yield from agent.get_keys()
