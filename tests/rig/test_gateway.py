"""The official clients, through the gateway, against llama.cpp on a node with a real sshd."""

import json
import re
import sys

from tests.gateway import clients
from tests.rig.test_serving import ENGINES, KEY, LLAMA, add_recipes, install_llama
from tests.support.harness import wait_for

TEMPLATE = "/cache/huggingface/tools.jinja"
COMMAND = (
    "command: llama-server -hf {model} --offline --host {host} --port {port} -t 1 -c 2048"
    f" --chat-template-file {TEMPLATE}"
)
FIREWALL = """
nft -f - <<END
table inet owner
delete table inet owner
table inet owner {{
  chain early {{ type filter hook prerouting priority raw; iif != lo tcp dport 8000 counter {}; }}
}}
END
"""
METRICS = """
import sys, urllib.request as http
key = {"Authorization": "Bearer " + sys.stdin.read()}
print(http.urlopen(http.Request("http://127.0.0.1:8000/metrics", headers=key)).read().decode())
"""


def call(rig, panel, key, task):
    return rig("ctl", sys.executable, clients.__file__, panel.url, "default", task, stdin=key)


def tokens_counted(panel):
    [row] = panel.cli("usage")[1]["usage"]
    return [row["prompt_tokens"], row["completion_tokens"]]


def gauge(rig, name):
    metrics = rig("root", 1, "python3", "-c", METRICS, stdin=KEY)
    return float(re.search(rf"^llamacpp:{name} (\S+)", metrics, re.MULTILINE)[1])


def hanging_up_frees_the_engine(rig, panel, key):
    before = gauge(rig, "n_decode_total")
    call(rig, panel, key, "hang up")
    wait_for(lambda: gauge(rig, "requests_processing") == 0)
    assert gauge(rig, "n_decode_total") - before < 500  # of the 900 that were asked for


def test_the_clients_work_directly_through_ssh_and_without_forwarding(rig, start_panel, tmp_path):
    install_llama(rig.up(1, "none"))
    template = (ENGINES / "tools.jinja").read_text()
    rig.sh(1, "cat > ~spark/.cache/huggingface/tools.jinja", stdin=template)
    panel = start_panel()
    rig.enrol(panel)
    add_recipes(panel, tmp_path, smol=LLAMA + COMMAND)
    assert panel.cli("launch", "lab", "smol", "--set", f"api_key={KEY}")[0] == 0
    assert panel.cli("alias", "default", "smol")[0] == 0
    key = panel.cli("token", "create", "laptop", "--inference")[1]["secret"]

    rig.sh(1, FIREWALL.format("accept"))
    by_the_engine = json.loads(call(rig, panel, key, "stream"))
    wait_for(lambda: tokens_counted(panel) == by_the_engine, "the counts", seconds=10)
    assert "packets 0 " not in rig.sh(1, "nft list table inet owner")
    call(rig, panel, key, "tools")
    hanging_up_frees_the_engine(rig, panel, key)

    rig.sh(1, FIREWALL.format("drop"))
    assert json.loads(call(rig, panel, key, "stream")) == by_the_engine
    hanging_up_frees_the_engine(rig, panel, key)

    rig.write(1, "/etc/ssh/sshd_config.d/00-closed.conf", "DisableForwarding yes\n")
    rig.sh(1, "systemctl reload ssh")
    panel.stop()
    panel.start()
    assert json.loads(call(rig, panel, key, "stream")) == by_the_engine
    hanging_up_frees_the_engine(rig, panel, key)

    rig("off", 1)
    assert re.match("503 smol (is unreachable|cannot be reached)", call(rig, panel, key, "fail"))
