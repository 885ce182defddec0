"""Reads one commit of an untrusted git repository.

It is never checked out. Files come straight from the object store, so hooks, filters, links and
submodules do nothing.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cluster.recipes.files import File
from cluster.recipes.gather import Listed
from cluster.results import Problem
from cluster.text import tidy

MAX_SECONDS = 50  # within the time that the command line waits for an answer
MAX_BYTES = 200 * 2**20
MAX_ENTRIES = 50_000
MAX_LISTING_BYTES = 16 * 2**20
AT_ONCE = threading.BoundedSemaphore(2)
_BY_HAND = "Clone it yourself, and store its recipes with `patchbay recipe add`."
_PASSED_ON = re.compile(
    r"PATH|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH)", re.IGNORECASE
)
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "credential.helper=",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.unpackLimit=1",
    "core.bigFileThreshold=16m",
    "pack.threads=1",
)
_BROWSED = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:tree|blob)/([^/]+)(?:/(.*))?")


def is_local(url: str) -> bool:
    return url.startswith(("/", "file://"))


def address(typed: str) -> tuple[str, str, str]:
    """Return the repository's address, with the branch and path if it is a page on GitHub."""
    url = re.sub(r"^(?=(github|gitlab)\.com/)", "https://", tidy(typed).strip())
    browsed = _BROWSED.fullmatch(url)
    if browsed:
        return browsed[1], browsed[2], browsed[3] or ""
    if re.match(r"\w+://[^/]*@", url):
        raise Problem("import.url", "A repository's address may hold no login.", _BY_HAND)
    is_address = is_local(url) or re.fullmatch(r"https?://\w[^\s?#]*", url)
    if len(url) > 500 or not url.isprintable() or not is_address:
        fix = "Give its https:// address, or its whole path on the panel's machine."
        raise Problem("import.url", "That is not an address from which Patchbay fetches.", fix)
    return url, "", ""


def is_on(url: str, hosts: str) -> bool:
    """Return whether the address is on one of the hosts, which have commas between them.

    Each is a name with any port, for HTTPS, or begins with `http://`.
    """
    names = hosts.lower().replace(",", " ").split()
    origins = {
        name.rstrip("/") if "://" in name else f"https://{name.rstrip('/')}" for name in names
    }
    return "/".join(url.lower().split("/")[:3]) in origins


class Commit(Listed):
    def __init__(self, git: "_Git", commit: str) -> None:
        self._git, self.id = git, commit
        self._objects: dict[str, tuple[str, bool]] = {}
        listing = git.run("ls-tree", "-r", "-l", "-z", commit, most=MAX_LISTING_BYTES)
        rows = listing.split(b"\0")[:-1]
        if len(rows) > MAX_ENTRIES:
            raise Problem(
                "import.size", f"The repository has more than {MAX_ENTRIES:,} files.", _BY_HAND
            )
        sizes, others = {}, []
        for row in rows:
            about, path = row.decode(errors="replace").split("\t", 1)
            mode, _, name, size = about.split()
            if mode.startswith("100") and size.isdecimal():
                sizes[path] = int(size)
                self._objects[path] = (name, mode == "100755")
            else:
                others.append(path)
        super().__init__(sizes, others)

    def read(self, paths: list[str]) -> dict[str, File]:
        wanted = "".join(f"{self._objects[path][0]}\n" for path in paths)
        output = self._git.run("cat-file", "--batch", given=wanted) if paths else b""
        contents, position = {}, 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            position = start + self.listing[path] + 1
            contents[path] = File(output[start : position - 1], self._objects[path][1])
        return contents


@contextmanager
def fetched(url: str, ref: str = "", redirects: bool = False) -> Iterator[Commit]:
    """Fetch a branch, a tag or a whole commit id. `url` must have passed `address`."""
    if ref and not re.fullmatch(r"\w[\w./+@-]{0,199}", ref, re.ASCII):
        summary = f"“{ref[:100]}” is no branch, tag or commit."
        raise Problem("import.ref", summary, "Leave it empty for the latest.")
    if not shutil.which("git"):
        raise Problem("import.git", "The panel's machine has no git.", "Install git.")
    if not AT_ONCE.acquire(blocking=False):
        raise Problem(
            "import.busy", "Other repositories are being fetched.", "Try again in a minute."
        )
    try:
        with tempfile.TemporaryDirectory(prefix="patchbay-git-") as folder:
            protocols = "https:http" if url.startswith("http:") else "https"
            git = _Git(Path(folder), "file" if is_local(url) else protocols)
            git.run("init", "--quiet", "--bare", "--template=")
            git.run("config", "http.followRedirects", "initial" if redirects else "false")
            # Or GitLab would redirect.
            source = re.sub(r"^(https://gitlab\.com/.*?)(\.git)?/?$", r"\1.git", url)
            options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
            git.run("fetch", *options, "--", source, ref or "HEAD")
            commit = git.run("rev-parse", "--verify", "FETCH_HEAD^{commit}").decode().strip()
            if re.fullmatch(r"[0-9a-f]{40}", ref) and commit != ref:
                summary = f"The repository gave {commit} for {ref}."
                raise Problem("import.ref", summary, "Name a commit, not a tag's id.")
            yield Commit(git, commit)
    finally:
        AT_ONCE.release()


class _Git:
    """Runs git within limits, and with none of the settings or credentials of the panel's user."""

    def __init__(self, folder: Path, protocols: str) -> None:
        self._folder = folder
        self._deadline = time.monotonic() + MAX_SECONDS
        self._env = {
            name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)
        } | {
            "HOME": str(folder),
            "LC_ALL": "C",
            "GIT_DIR": str(folder / "objects.git"),
            "GIT_ALLOW_PROTOCOL": protocols,
            "GIT_ALLOC_LIMIT": "256m",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }

    def run(self, *arguments: str, given: str = "", most: int | None = None) -> bytes:
        command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
        stdin, stdout, stderr = (self._folder / name for name in ("in", "out", "err"))
        stdin.write_text(given)
        with stdin.open("rb") as source, stdout.open("wb") as out, stderr.open("wb") as err:
            process = subprocess.Popen(
                command,
                stdin=source,
                stdout=out,
                stderr=err,
                cwd=self._folder,
                env=self._env,
                start_new_session=True,
            )
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
                self._check_limits(bool(most and stdout.stat().st_size > most))
                if process.returncode is not None:
                    break
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            with stderr.open(errors="replace") as errors:
                raise _failure(errors.read(10_000))
        return stdout.read_bytes()

    def _check_limits(self, too_much: bool) -> None:
        size = 0
        for folder, _, names in os.walk(self._folder):
            for name in names:
                with suppress(FileNotFoundError):  # git renames as it goes
                    size += Path(folder, name).stat().st_size
        if too_much or size > MAX_BYTES:
            limit = f"{MAX_BYTES >> 20} MB or {MAX_ENTRIES:,} files"
            raise Problem("import.size", f"The repository passes the limit of {limit}.", _BY_HAND)
        if time.monotonic() > self._deadline:
            summary = f"The repository did not arrive within {MAX_SECONDS} seconds."
            raise Problem("import.time", summary, _BY_HAND)


def _failure(errors: str) -> Problem:
    if "could not read Username" in errors:
        summary = "The repository is private, or does not exist."
        return Problem("import.fetch", summary, f"Check its address. {_BY_HAND}")
    if re.search(r"returned error: 30\d", errors):
        summary = (
            "That address redirects to another,"
            " which Patchbay follows only for an admin of the panel."
        )
        fix = "Give the address that it leads to. It may need .git at its end."
        return Problem("import.redirect", summary, fix)
    cause = next(
        (line for line in errors.splitlines() if line.startswith("fatal: ")), errors
    ).removeprefix("fatal: ")
    fix = "Check the address, and the branch, tag or commit. A commit needs all its 40 digits."
    return Problem(
        "import.fetch", f"git could not fetch it: {cause.strip()[:300].rstrip('.')}.", fix
    )
