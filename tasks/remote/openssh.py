"""What the person who runs the panel has told OpenSSH: ~/.ssh/config, known_hosts, key files and the agent."""

import glob
import io
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.hostkeys import HostKeyEntry, HostKeys, InvalidHostKey

from cluster.results import Problem

MAX_INCLUDE_DEPTH = 8


def settings_for(address: str) -> paramiko.SSHConfigDict:
    path = Path.home() / ".ssh/config"
    try:
        return paramiko.SSHConfig.from_text(_with_includes(path) if path.exists() else "").lookup(address)
    except (OSError, ValueError, paramiko.SSHException) as error:
        raise Problem("ssh.config", f"Cannot read {path}: {error}", "Correct that file.") from None


def _with_includes(path: Path, depth: int = 0) -> str:
    """Paramiko ignores Include. After one, the including file's own Host or Match line holds again."""
    if depth > MAX_INCLUDE_DEPTH:
        raise ValueError(f"its Include lines nest more than {MAX_INCLUDE_DEPTH} deep")
    lines, scope = [], "Host *"
    for line in path.read_text("utf-8-sig", errors="replace").splitlines():
        if re.match(r"\s*(host|match)[\s=]", line, re.IGNORECASE):
            scope = line
        if not (include := re.match(r"\s*include[\s=]+(.*)", line, re.IGNORECASE)):
            lines.append(line)
        elif scope.split()[1:] == ["*"]:  # one that holds for some hosts only cannot be written out in place
            for pattern in shlex.split(include[1], comments=True):
                for found in sorted(glob.glob(os.path.join(Path.home(), ".ssh", os.path.expanduser(pattern)))):
                    with suppress(OSError):
                        lines += [_with_includes(Path(found), depth + 1), scope]
    return "\n".join(lines)


def proxy_command(address: str, port: int) -> str | None:
    settings = settings_for(address)
    if settings.get("proxyjump", "none") == "none":
        return settings.get("proxycommand")
    *earlier, last = settings["proxyjump"].split(",")
    hops = ["-J", ",".join(earlier)] if earlier else []
    return shlex.join(["ssh", "-oBatchMode=yes", *hops, "-W", f"[{settings['hostname']}]:{port}", f"ssh://{last}"])


def known_host_keys(address: str, port: int) -> list[str]:
    host = settings_for(address)["hostname"]
    name = host if port == 22 else f"[{host}]:{port}"
    found = []
    with suppress(OSError):
        # Line by line, since Paramiko gives up on the whole file at a marker such as @cert-authority.
        for line in (Path.home() / ".ssh/known_hosts").read_text(errors="replace").splitlines():
            with suppress(InvalidHostKey, paramiko.SSHException, ValueError, AssertionError):
                names = line.partition(" ")[0]
                hashed = names.startswith("|1|") and HostKeys.hash_host(name, names) == names
                if (hashed or name in names.split(",")) and (entry := HostKeyEntry.from_line(line)):
                    found.append(public_text(entry.key))
    return found


def public_text(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


def read_private_key(text: str) -> paramiko.PKey:
    kinds: list[type[paramiko.PKey]] = [paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey]
    for kind in kinds:
        with suppress(paramiko.SSHException, ValueError, TypeError, IndexError):
            return kind.from_private_key(io.StringIO(text.strip() + "\n"))
    if "PRIVATE KEY" not in text:
        raise Problem("ssh.key", "That is not a private key.", "Give the file without .pub in its name.")
    fix = "If it has a passphrase, load it into ssh-agent on the panel's machine, or log in by password."
    raise Problem("ssh.key", "The private key cannot be read.", fix)


def own_keys(address: str) -> Iterator[paramiko.PKey]:
    """The keys that `ssh ADDRESS` would try."""
    settings = settings_for(address)
    defaults = [f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")]
    for path in settings.get("identityfile") or defaults:
        with suppress(OSError, ValueError, Problem):
            yield read_private_key(Path(path).expanduser().read_text())
    with suppress(paramiko.SSHException):
        agent = paramiko.Agent()
        try:
            yield from agent.get_keys()
        finally:
            agent.close()
