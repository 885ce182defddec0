"""Secrets on real nodes: real sshd, sudo and Docker, with every program that starts there written
down.
"""

import subprocess
from contextlib import contextmanager

from tests.rig.test_serving import ENGINES, IMPORT_STAND_IN, STAND_IN, add_recipes
from tests.support.harness import wait_for

PASSWORD, API_KEY, TOKEN, STORED = (
    "planted-password",
    "planted-api-key",
    "hf_" + "planted" * 5,
    "planted-stored",
)
AS_ROOT = "pgrep -u root -f 'python3 -I -c.*patchbay-is-read[y]' || true"
# Its own command line must not hold what it looks for, so it prints all that it sees.
PROCESS_LIST = """
import glob, select, sys
seen = set()
print("looking", flush=True)
while not select.select([sys.stdin], [], [], 0.002)[0]:
    for path in glob.glob("/proc/[0-9]*/cmdline"):
        try:
            seen.add(open(path, errors="replace").read().replace("\\0", " "))
        except OSError:
            pass
print(*seen, sep="\\n")
"""


@contextmanager
def process_list(rig, node):
    """Every command line that `ps` would have shown meanwhile."""
    seen = []
    argv = [*rig.prefix, "root", str(node), "python3", "-c", PROCESS_LIST]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as looking:
        assert looking.stdout.readline() == "looking\n"
        yield seen
        seen += looking.communicate("stop\n")[0].splitlines()


def test_no_secret_shows_on_a_node_and_root_ends_with_the_job(rig, start_panel, tmp_path):
    rig.up(1, "none")
    rig.sh(1, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    rig.sh(1, "chpasswd; gpasswd -d spark docker", stdin=f"spark:{PASSWORD}\n")
    rig.write(
        1, "/etc/sudoers.d/tickets", "Defaults timestamp_type=global\n"
    )  # one ticket would serve every login
    panel = start_panel()
    assert panel.cli("secret", "set", "LICENCE", stdin=STORED)[0] == 0
    add_recipes(
        panel, tmp_path, solo=STAND_IN + f"env: {{HF_TOKEN: {TOKEN}, LICENCE: '${{LICENCE}}'}}\n"
    )

    with process_list(rig, 1) as seen:
        options = "--user", "spark", "--password-stdin", "--accept-host-keys", "--no-keep-password"
        assert panel.cli("add", "lab", *rig.hosts(), *options, stdin=PASSWORD)[0] == 0
        launch = "launch", "lab", "solo", "--set", f"api_key={API_KEY}", "--sudo-password-stdin"
        done = panel.run(*launch, stdin=PASSWORD)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "starts with key ********" in done.stderr
    given = rig.sh(1, "docker inspect --format '{{.Config.Env}}' patchbay-solo-rank0")
    assert all(secret in given for secret in (API_KEY, TOKEN, STORED))
    assert all(
        any(words in line for line in seen) for words in ("sudo -k -S", "docker run", "vllm serve")
    )
    assert [line for line in seen if "planted" in line] == []
    assert "planted" not in rig.sh(
        1, "journalctl --no-pager; grep -rs planted /etc /home /run/patchbay* /tmp || true"
    )

    wait_for(lambda: not rig.sh(1, AS_ROOT), "the script under sudo to end")
    code, refused = panel.cli("stop", "lab", "solo")
    assert code == 2 and "needs a password" in str(refused["results"])
    assert panel.cli("stop", "lab", "solo", "--sudo-password-stdin", stdin=PASSWORD)[0] == 0
