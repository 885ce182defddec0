"""Against real repositories, made on disk and served on loopback."""

import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.contrib.auth.models import User

from cluster.access import Forbidden
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from cluster.recipes import files
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from tasks.recipes import imports, library, repository

TEXT = "model: a/b\nruntime: vllm\ncontainer: c\n"


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, contents):
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        (folder / path).chmod(0o755 if path.endswith(".sh") else 0o644)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path):
    contents = {
        "recipes/deep/one.yaml": TEXT + "mods: [mods/fix]\n",
        "recipes/bad.yaml": "recipe_version: 2\nmodel: [",
        "mods/fix/run.sh": "echo first\n",
        "mods/fix/data/a.patch": "patch\n",
        "compose.yaml": "services: {}\n",
    }
    commit(tmp_path / "origin", contents)
    return tmp_path / "origin"


@pytest.fixture
def served(origin, settings):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/moved/"):
                self.wfile.write(
                    f"HTTP/1.0 301 Moved\r\nLocation: /origin/{self.path[7:]}\r\n\r\n".encode()
                )
                return
            path, _, query = self.path.partition("?")
            env = {
                "GIT_PROJECT_ROOT": str(origin.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH": os.environ["PATH"],
            }
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            env |= {
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "GIT_PROTOCOL": "version=2",
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = subprocess.run(
                ["git", "http-backend"], input=body, env=env, capture_output=True, check=False
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        settings.GIT_HOSTS += f", http://127.0.0.1:{server.server_port}"
        yield f"http://127.0.0.1:{server.server_port}/origin"
        server.shutdown()


@pytest.fixture
def operator(db):
    user = User.objects.create_user("operator")
    Cluster.objects.create(name="theirs").memberships.create(user=user, role="operator")
    return user


def test_recipes_come_with_their_mods_at_the_commit_that_was_looked_at(operator, origin, served):
    seen = imports.import_repository(operator, served, dry_run=True)
    assert [(found.name, found.ok, found.files) for found in seen.found] == [
        ("bad", False, 0),
        ("one", True, 2),
    ]
    assert not Recipe.objects.exists()
    commit(origin, {"mods/fix/run.sh": "echo later\n"})
    done = imports.import_repository(operator, served, seen.commit)
    assert done.stored == ["one"] and "recipes/bad.yaml: Line 2" in done.results[0].summary
    recipe = Recipe.objects.get()
    assert (recipe.approved, recipe.origin["commit"]) == (False, seen.commit)
    assert files.placed(read_recipe(recipe.text), recipe.files()) == {
        "/workspace/mods/fix/run.sh": files.File(b"echo first\n", True),
        "/workspace/mods/fix/data/a.patch": files.File(b"patch\n"),
    }
    assert (
        "already a recipe"
        in imports.import_repository(operator, served, "", ["recipes/deep"]).results[0].summary
    )


def test_nothing_runs_and_nothing_outside_is_read(admin_user, origin, tmp_path, monkeypatch):
    private = tmp_path / "private"
    private.write_text("private")
    (origin / "mods/fix/link").symlink_to(private)
    commit(origin / "mods/fix/inner", {"a": "a"})
    asks = TEXT + (
        f"mods: [fix]\nfiles: [.hidden]\npre_exec: [{{copy: {private}}}]\npost_commands: [touch"
        f" {tmp_path}/ran]"
    )
    commit(origin, {"asks.yaml": asks, ".hidden": "x", ".gitattributes": "* filter=own\n"})
    hook = tmp_path / "reference-transaction"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    hook.chmod(0o755)
    settings = (
        f"[core]\nhooksPath={tmp_path}\n[filter"
        f' "own"]\nsmudge={hook}\n[uploadpack]\npackObjectsHook={hook}\n'
    )
    (tmp_path / ".gitconfig").write_text(settings)
    monkeypatch.setenv("HOME", str(tmp_path))
    done = imports.import_repository(admin_user, str(origin), "", ["asks.yaml"])
    assert list(Recipe.objects.get().files()) == ["mods/fix/data/a.patch", "mods/fix/run.sh"]
    for said in ("mods/fix/link is left out", "mods/fix/inner is left out", "panel's machine"):
        assert said in " ".join(done.found[0].notes)
    assert not (tmp_path / "ran").exists() and not Recipe.objects.get().approved


@pytest.mark.parametrize(
    "url", ["ext::true", "--upload-pack=true", "ssh://127.0.0.1/a", "http://a:b@127.0.0.1/a", ""]
)
def test_other_addresses_are_refused_before_git_starts(url):
    with pytest.raises(Problem) as raised:
        repository.address(url)
    assert raised.value.result.check == "import.url"


def test_only_an_admin_reads_the_panels_disk_or_approves(operator, origin, served):
    with pytest.raises(Forbidden):
        imports.import_repository(operator, str(origin))
    with pytest.raises(Forbidden):
        imports.import_repository(operator, served, approve=True)


def test_an_operator_makes_the_panel_connect_to_listed_hosts_only(operator, admin_user):
    with socket.create_server(("127.0.0.1", 0)) as inner:
        url = f"http://127.0.0.1:{inner.getsockname()[1]}/a"
        text = (
            TEXT + f"mods: [fix]\nfiles: [{{path: a, repository: '{url}', commit: '{'a' * 40}'}}]\n"
        )
        proposed = library.save_recipe(operator, "r", text)
        for attempt in (
            lambda: imports.import_repository(operator, url, dry_run=True),
            lambda: imports.fetch_mods(operator, proposed, url),
            lambda: imports.fetch_files(operator, proposed),
            lambda: imports.fetch_files(admin_user, proposed),
        ):
            with pytest.raises(Forbidden, match="only from github"):
                attempt()
        inner.setblocking(False)
        with pytest.raises(BlockingIOError):
            inner.accept()


def test_a_listed_host_is_matched_whole():
    assert repository.is_on("https://Git.example/a/b", "other.example, git.example")
    for url in (
        "http://git.example/a",
        "https://git.example:8443/a",
        "https://git.example.test/a",
        "/git.example",
    ):
        assert not repository.is_on(url, "git.example")


def test_a_redirect_is_followed_for_an_admin_only(operator, admin_user, served):
    moved = served.replace("origin", "moved")
    with pytest.raises(Problem, match="redirects"):
        imports.import_repository(operator, moved, dry_run=True)
    assert imports.import_repository(admin_user, moved, dry_run=True).found


def test_limits_of_size_and_time(origin, monkeypatch):
    commit(origin, {"large": os.urandom(300_000).hex()})
    monkeypatch.setattr(repository, "MAX_BYTES", 200_000)
    with pytest.raises(Problem, match="passes the limit"), repository.fetched(str(origin)):
        pass
    monkeypatch.setattr(repository, "MAX_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a"
        with pytest.raises(Problem, match="did not arrive"), repository.fetched(url):
            pass


def test_an_authors_files_follow_the_commit_in_the_text(admin_user, operator, origin, served):
    first, second = (
        git(origin, "rev-parse", "HEAD"),
        commit(origin, {"mods/fix/run.sh": "echo later\n"}),
    )
    text = (
        TEXT
        + f"mods: [fix]\nfiles: [{{path: mods/fix, repository: '{served}', commit: '{first}'}}]\n"
    )
    recipe = imports.fetch_files(admin_user, library.save_recipe(admin_user, "r", text))
    assert recipe.approved and recipe.files()["mods/fix/run.sh"].content == b"echo first\n"
    recipe = library.save_recipe(admin_user, "r", text.replace(first, second))
    assert not recipe.manifest
    with pytest.raises(Forbidden):
        imports.fetch_files(operator, recipe)
    recipe = imports.fetch_files(admin_user, recipe)
    assert recipe.approved and recipe.files()["mods/fix/run.sh"].content == b"echo later\n"


def test_mods_come_from_another_repository(admin_user, served):
    recipe = library.save_recipe(admin_user, "r", TEXT + "mods: ['@other/fix', absent]")
    recipe = imports.fetch_mods(admin_user, recipe, served)
    assert [need.what for need in files.missing(read_recipe(recipe.text), recipe.files())] == [
        "the mod absent"
    ]
    with pytest.raises(Problem, match="no mod named absent"):
        imports.fetch_mods(admin_user, recipe, served)


def test_what_nobody_has_read_inherits_no_approval(admin_user, operator, origin):
    edited = library.save_recipe(operator, "one", TEXT + "pre_exec: [unread]\n").versions.get()
    assert library.save_recipe(admin_user, "one", TEXT).approved
    assert not library.restore_recipe(admin_user, edited).approved
    approved = library.save_recipe(admin_user, "one", TEXT + "mods: [mods/fix]\n")
    assert approved.approved and not imports.fetch_mods(admin_user, approved, str(origin)).approved
    assert library.save_recipe(admin_user, "one", TEXT, {}).approved
    imports.import_repository(admin_user, str(origin), "", ["recipes/deep"], overwrite=True)
    assert not Recipe.objects.get().approved
