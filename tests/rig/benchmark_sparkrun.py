"""Sets sparkrun up to work on a rig, so that the benchmark can time it doing the same jobs."""

import pwd
import shutil
import subprocess
from pathlib import Path

VERSION = "0.4.2"
# OpenSSH finds ~ in the password file rather than in HOME, so sparkrun gets a password file of its
# own.
ENTER = 'mount --bind "$HOME/passwd" /etc/passwd && exec "$@"'


def install(python, folder):
    """Returns the command."""
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", f"sparkrun=={VERSION}"], check=True)
    return folder / "bin/sparkrun"


class Sparkrun:
    """Gives it what it needs first, untimed: a private home, key login and sudo without a password."""

    def __init__(self, command, rig, home):
        self.command, self.rig, self.home = command, rig, home
        keys = home / ".ssh"
        keys.mkdir(0o700, parents=True)
        # Else it tries to clone its recipe registries.
        config = home / ".config/sparkrun"
        config.mkdir(parents=True)
        (config / "registries.yaml").write_text("{config_version: 1, registries: []}\n")
        users = Path("/etc/passwd").read_text()
        (home / "passwd").write_text(users.replace(f":{pwd.getpwuid(0).pw_dir}:", f":{home}:", 1))
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519"], check=True
        )
        (keys / "known_hosts").write_text(rig("ctl", "ssh-keyscan", *rig.hosts()))
        for node in rig.nodes:
            rig(
                "ssh",
                node,
                "cat >> .ssh/authorized_keys",
                stdin=(keys / "id_ed25519.pub").read_text(),
            )
            rig.write(node, "/etc/sudoers.d/zz-sparkrun", "spark ALL=(ALL) NOPASSWD: ALL\n")
        self.run(
            "cluster",
            "create",
            "lab",
            "--hosts",
            ",".join(rig.hosts()),
            "--user",
            "spark",
            "--default",
        )

    def bring_up(self):
        self.setup("cx7")
        self.setup("ssh", "--no-include-self")
        self.setup("check")

    def setup(self, step, *options):
        self.run("setup", step, "--cluster", "lab", *options)

    def run(self, *words):
        settings = [f"HOME={self.home}", "SPARKRUN_NO_TELEMETRY=1", "SPARKRUN_NO_DEFAULT_PLUGINS=1"]
        private = [shutil.which("unshare"), "--mount", "sh", "-c", ENTER, "sh"]
        argv = [
            *self.rig.prefix,
            "ctl",
            "env",
            "-i",
            "PATH=/usr/bin:/bin",
            "HF_HUB_OFFLINE=1",
            *settings,
            *private,
            self.command,
            *words,
        ]
        done = subprocess.run(argv, input="y\n", capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
