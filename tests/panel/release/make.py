"""Runs the release, and saves what it stored as the fixtures of tests/panel/test_release.py.

    mkdir /tmp/release && git archive c5cbc71 | tar -x -C /tmp/release
    python -m tests.panel.release.make /tmp/release

It runs the release on SQLite and on PostgreSQL, and writes two files for each beside itself:

    KIND.tar.xz   the data folder, without the simulated units and the logs.
                  For PostgreSQL, it also holds the output of `pg_dump`, as dump.sql.
    KIND.sealed   `patchbay backup` of that folder, under PASSPHRASE

Their keys and passwords were made for this test, and open nothing else.
"""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import postgres
from tests.support.harness import Panel, wait_for
from tests.support.webhook import Webhook

HERE = Path(__file__).parent
CLUSTER = "demo-pair"
PASSPHRASE = "correct horse, café"
PASSWORD = "a long enough phrase"
HUB_TOKEN = "made-up-hub-token"
API_KEY = "made-up-api-key"
QUESTION = "Is this kept?"
SETTING = r'a\\b\n"c #d'
RECIPE = """\
model: org/tiny
runtime: vllm
container: vllm/vllm-openai:1
env: {HF_TOKEN: "${HF_TOKEN}"}
command: vllm serve {model}
"""


def fill(panel, webhook_url, folder):
    """Use the panel as a small team would."""

    def run(*words, stdin=""):
        status, report = panel.cli(*words, stdin=stdin)
        assert status == 0, report
        return report

    def post(route, **body):
        return panel.api("POST", route, json=body).raise_for_status().json()

    def is_idle():
        return not run("status", CLUSTER)["clusters"][0]["active_jobs"]

    wait_for(lambda: "ready" in panel.run("status", CLUSTER).stdout and is_idle(), seconds=180)
    for name, role in (("owner", ["--admin"]), ("viewer", ["--role", "viewer"])):
        secret = run("invite", *role)["link"].rpartition("/")[2]
        code = f"from web.team.accounts import join; join({secret!r}, {name!r}, {PASSWORD!r})"
        panel.run("django", "shell", "-c", code).check_returncode()
    run("token", "create", "wall", "--cluster", CLUSTER)
    run("status-link", "create", CLUSTER, "--note", "hall")
    run("secret", "set", "HF_TOKEN", stdin=HUB_TOKEN)
    recipe = folder / "tiny.yaml"
    for text in (RECIPE, f"{RECIPE}description: édité\n"):
        recipe.write_text(text)
        run("recipe", "add", recipe)
    run("stop", CLUSTER, "demo-pair-chat")
    run("validate", CLUSTER, "--full", "--seconds", 1)
    launched = run("launch", CLUSTER, "tiny", "--restart", "--set", f"api_key={API_KEY}")
    question = {"deployment": launched["deployment"], "message": QUESTION}
    post("jobs", cluster=CLUSTER, kind="chat", params=question)
    wait_for(is_idle)
    run("bench", CLUSTER, "tiny", "--repeats", 1, "--streams", 1, "--prompt-tokens", 128)
    run("note", CLUSTER, "pair-1", "Under the desk")
    run("reserve", CLUSTER, "--for", "2h")
    post(f"clusters/{CLUSTER}/schedules", every="day", at="03:00")
    post("destinations", name="hook", url=webhook_url)
    wait_for(is_idle)
    # Only a job that is under way has a row in cluster_outset.
    endless = {"full": True, "seconds": 60, "force": True}
    number = post("jobs", cluster=CLUSTER, kind="validate", params=endless)["id"]
    wait_for(lambda: panel.api("GET", f"jobs/{number}").json()["state"] == "running")


def pack(home, target):
    def anonymous(entry):
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(home.iterdir()):
            if path.is_file() and path.suffix != ".log":
                archive.add(path, path.name, filter=anonymous)


def save(release, kind, folder):
    home = folder / "home"
    env = {"PATCHBAY_PASSPHRASE": PASSPHRASE}
    if kind == "postgresql":
        env |= postgres.env_for(home)
    command = [sys.executable, str(Path(release, "manage.py"))]
    panel = Panel(home, demo=True, command=command, bare=True, env=env)
    with Webhook() as webhook, panel:
        fill(panel, webhook.url, folder)
    shutil.rmtree(home / "demo")
    (home / "settings.env").write_text(f'PGPASSWORD="{SETTING}"\n')
    if kind == "postgresql":
        pg_dump = shutil.which("pg_dump", path=postgres.SEARCH)
        dump = subprocess.check_output([pg_dump, "--inserts", "-O", env["PATCHBAY_DATABASE_URL"]])
        # These two lines are commands for psql, which the test does not use.
        (home / "dump.sql").write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*", b"", dump))
    pack(home, HERE / f"{kind}.tar.xz")
    assert panel.cli("backup", folder / "panel.backup")[0] == 0
    shutil.copyfile(folder / "panel.backup", HERE / f"{kind}.sealed")


if __name__ == "__main__":
    for kind in ("sqlite", "postgresql"):
        with tempfile.TemporaryDirectory(prefix="patchbay-", dir="/tmp") as scratch:
            save(sys.argv[1], kind, Path(scratch))
