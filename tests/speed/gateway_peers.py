"""Runs LiteLLM's proxy and a plain nginx in front of an engine, for the gateway's benchmark."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support.harness import ROOT, wait_for

LITELLM_VERSION = "1.108.22"
LITELLM_KEY = "sk-benchmark-0123456789abcdef0123456789"
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 2048; }}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    client_body_buffer_size 1m;
    keepalive_requests 1000000;
    upstream engine {{ server 127.0.0.1:{engine}; keepalive 16; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://engine;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }}
    }}
}}
"""


def install_litellm():
    """Returns its command. It gets an environment of its own, which later runs use again."""
    folder = ROOT / ".venv" / f"litellm-{LITELLM_VERSION}"
    if not (folder / "installed").exists():
        print(f"Installing LiteLLM {LITELLM_VERSION} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", f"litellm[proxy]=={LITELLM_VERSION}"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder / "bin/litellm"


def find_nginx():
    command = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    return command or sys.exit("This benchmark needs nginx. Install it with your package manager.")


def litellm(command, folder, model, engine_port):
    """It checks a master key, and has no database. So it stores no usage, which favours it."""
    port = _free_port()
    base = f"http://127.0.0.1:{engine_port}/v1"
    params = {"model": "hosted_vllm/acme/tiny", "api_base": base, "api_key": "engine"}
    config = {
        "model_list": [{"model_name": model, "litellm_params": params}],
        "general_settings": {"master_key": LITELLM_KEY},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    argv = [command, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    # As its guide to production advises. It would otherwise also fetch a list of prices.
    env = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HOME": str(folder), "PATH": os.environ["PATH"]}
    return _running(argv, folder, port, env)


def nginx(command, folder, engine_port):
    port = _free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, engine=engine_port))
    return _running([command, "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder, port, None)


@contextmanager
def _running(argv, folder, port, env):
    log = folder / f"{port}.log"

    def listens():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with log.open("w") as output:
        process = subprocess.Popen(argv, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        wait_for(listens, argv[0], seconds=300)
        yield port
    finally:
        process.kill()
        process.wait()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
