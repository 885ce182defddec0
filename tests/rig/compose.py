"""Runs docker-compose.yml's commands as processes: each with its own host name, /tmp and process
ids, not as root.
"""

import os
import pwd
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support import postgres
from tests.support.harness import PATCHBAY, ROOT, wait_for

NOBODY = pwd.getpwnam("nobody").pw_uid
# The checkout and its Python may lie where only root can look, so the processes keep the right to
# read.
# Changing user clears the signal by which `unshare --kill-child` ends them, so setpriv sets it
# again.
ENTER = """
hostname "$SERVICE"; mount --bind "$STACK_FOLDER/hosts" /etc/hosts; mount --bind "$STACK_FOLDER/srv" /srv; cd /srv
mount --bind "$STACK_FOLDER/tmp-$SERVICE" /mnt
exec setpriv --reuid "$AS" --regid "$AS" --clear-groups --no-new-privs --pdeathsig KILL \
  --inh-caps +dac_read_search --ambient-caps +dac_read_search "$@"
"""


def config(password):
    has_plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    )
    argv = [*(["docker", "compose"] if has_plugin else ["docker-compose"]), "config"]
    env = {"PATH": os.environ["PATH"], "PATCHBAY_DB_PASSWORD": password}
    env |= dict.fromkeys(
        ("PATCHBAY_BIND", "PATCHBAY_PUBLIC_URL", "PATCHBAY_TRUSTED_PROXIES"), ""
    )  # whatever .env says
    return subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)


class Stack:
    def __init__(self, folder, prefix, password):
        self.folder, self.prefix, self.running = folder, prefix, {}
        self.services = yaml.safe_load(config(password).stdout)["services"]
        image = (ROOT / "Dockerfile").read_text()
        self.image_env = dict(re.findall(r"^ENV (\w+)=(\S+)", image, re.MULTILINE))
        self.image_user = int(re.search(r"^USER (\d+)", image, re.MULTILINE)[1])
        (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(self.services)}\n")
        for name, owner in (("patchbay", self.image_user), ("data", NOBODY)):
            (folder / "srv" / name).mkdir(parents=True)
            os.chown(folder / "srv" / name, owner, owner)

    def start(self, name, probe=True):
        """`worker-2` is a replica of `worker`."""
        service = self.services[name.partition("-")[0]]
        with (self.folder / f"{name}.log").open("a") as log:
            self.running[name] = self._spawn(name, service["command"], stdout=log, stderr=log)
        if probe:
            self.await_healthy(name)

    def await_healthy(self, name):
        wait_for(
            lambda: self.is_healthy(name) or self._assert_alive(name), f"{name} to be healthy", 120
        )

    def is_healthy(self, name):
        kind, *argv = self.services[name.partition("-")[0]]["healthcheck"]["test"]
        return self.run(name, argv if kind == "CMD" else ["sh", "-c", *argv]).returncode == 0

    def run(self, name, argv, stdin=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self._spawn(name, argv, text=True, **pipes) as process:
            out, err = process.communicate(stdin, timeout=300)
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def start_postgres(self):
        """First what its image's entry point does."""
        first = (
            'initdb -N -E UTF8 -A scram-sha-256 -U "$POSTGRES_USER" --pwfile <(echo'
            ' "$POSTGRES_PASSWORD")'
        )
        database = 'echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres'
        sockets = "echo \"unix_socket_directories = ''\" >> $PGDATA/postgresql.conf"
        done = self.run("postgres", ["bash", "-ec", f"{first}; {database}; {sockets}"])
        assert done.returncode == 0, done.stderr
        self.start("postgres")

    def kill(self, name):
        process = self.running.pop(name)
        process.kill()
        process.wait()
        (self.folder / f"tmp-{name}/pulse").unlink(
            missing_ok=True
        )  # a new container has an empty /tmp

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _assert_alive(self, name):
        assert self.running[name].poll() is None, self.log(name)

    def _spawn(self, name, argv, **options):
        service = self.services[name.partition("-")[0]]
        own = self.folder / f"tmp-{name}"
        own.mkdir(exist_ok=True)
        own.chmod(0o1777)
        # A checkout under /tmp must stay in sight, so the private /tmp is mounted elsewhere and
        # named in its place.
        argv = [word.replace("/tmp/", "/mnt/") for word in map(str, argv)]
        argv = [
            *{"patchbay": PATCHBAY, "python": [sys.executable]}.get(argv[0], argv[:1]),
            *argv[1:],
        ]
        built = "build" in service
        env = (self.image_env if built else {"PGDATA": "/srv/data"}) | service.get(
            "environment", {}
        )
        env = {
            key: value.replace("$$", "$") for key, value in env.items()
        }  # `config` writes it for another reading
        env |= {
            "SERVICE": name,
            "STACK_FOLDER": self.folder,
            "AS": self.image_user if built else NOBODY,
        }
        env |= {
            "PATH": f"{postgres.SEARCH}:{Path(sys.executable).parent}",
            "PATCHBAY_HUB_URL": "http://127.0.0.1:9",
        }
        apart = ["unshare", "--mount", "--uts", "--pid", "--kill-child", "sh", "-ec", ENTER, "sh"]
        outside = {key: value for key, value in os.environ.items() if key.startswith("RIG_")}
        env = outside | {key: str(value) for key, value in env.items()}
        return subprocess.Popen([*self.prefix, *apart, *argv], env=env, **options)
