"""The real llama.cpp, started in each of the ways that owners start it, is adopted and stopped."""

import subprocess
import sys

from tests.gateway import clients
from tests.rig.test_serving import ENGINES, add_recipes, install_llama
from tests.support.harness import wait_for

KEY = "sk-owners-own-0123456789"
SNAPSHOT = "hub/models--rig--SmolLM2-135M-Instruct-GGUF/snapshots/*/*.gguf"
ID = "sparkrun_0123456789abcdef_0123456789ab"
STARTS = f"""
cd ~spark; chown -R spark: .cache; cache=$PWD/.cache/huggingface
gguf=$(cd $cache; echo {SNAPSHOT})
inside="llama-server -m /cache/huggingface/$gguf -c 512 -t 1"
outside="/opt/llama/usr/local/bin/llama-server -m $cache/$gguf -c 512 -t 1"
image="-v $cache:/cache/huggingface rig/llama-cpp"

docker run -d --rm --network host --user $(id -u spark):$(id -g spark) --name {ID}_solo \\
  --label sparkrun.cluster_id={ID} --label sparkrun.recipe=smol $image sleep infinity
echo "$inside --host 0.0.0.0 --port 8000 --api-key {KEY}" |
  docker exec -i {ID}_solo bash -c 'cat >/tmp/sparkrun_serve.sh'
docker exec -d {ID}_solo bash -c 'exec bash /tmp/sparkrun_serve.sh >/tmp/sparkrun_serve.log 2>&1'

docker run -d --name bridged --restart always -p 8001:8080 $image $inside -a bridged --host 0.0.0.0

docker run -d --name workshop --network host -e LLAMA_API_KEY={KEY} $image sleep infinity
docker exec -d workshop $inside -a workshop --port 8002

cat >/etc/systemd/system/llm.service <<END
[Service]
User=spark
ExecStart=$outside -a service --port 8003
Restart=always
END
systemctl start llm

systemd-run --unit=session --uid=spark python3 -c "
import subprocess, time
subprocess.run('exec $outside -a typed --port 8004 >~/typed.log 2>&1', shell=True)
time.sleep(3600)"
"""
STARTED_BY = {
    "smol": "sparkrun",
    "bridged": "Docker",
    "workshop": "Docker",
    "service": "systemd",
    "typed": "hand",
}
THROUGH_THE_GATEWAY = """
import json, sys, urllib.request
messages = [{"role": "user", "content": "What is the capital of France?"}]
body = {"model": sys.argv[2], "messages": messages, "temperature": 0, "max_tokens": 12}
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + sys.stdin.read()}
request = urllib.request.Request(sys.argv[1] + "/v1/chat/completions", json.dumps(body).encode(), headers)
reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
print(json.load(reply)["choices"][0]["message"]["content"])
"""


def answer_of(rig, panel, model):
    argv = (sys.executable, "-c", THROUGH_THE_GATEWAY, panel.url, model)
    return wait_for(lambda: rig("ctl", *argv, stdin=panel.token, check=False), model, 30)


def official_clients(rig, panel, model, *tasks):
    key = panel.cli("token", "create", model, "--inference")[1]["secret"]
    for task in tasks:
        rig("ctl", sys.executable, clients.__file__, panel.url, model, task, stdin=key)


def serving(panel):
    (cluster,) = panel.cli("status", "lab")[1]["clusters"]
    return {row["name"]: row for row in cluster["found"] if row["state"] == "serving"}


def first_line_with(panel, model, text):
    with panel.spawn("logs", "lab", model) as logs:
        line = next((line for line in logs.stdout if text in line), "")
        logs.terminate()
    return line


def test_llama_cpp_is_adopted_however_it_was_started(rig, start_panel, tmp_path):
    install_llama(rig.up(1, "none"))
    image = subprocess.check_output([ENGINES / "build-llama-image"], text=True).split()[0]
    with open(image) as file:
        rig.sh(1, "mkdir /opt/llama; tar -C /opt/llama -x", stdin=file)
    rig.sh(1, STARTS)
    panel = start_panel()
    rig.enrol(panel)
    wait_for(lambda: "smol" in serving(panel), "the watcher to find it")
    wait_for(lambda: len(panel.cli("adopt", "lab", "--dry-run")[1]["adopted"]) == 5, "all five")
    pids = rig.sh(1, "grep -l '^llama-server$' /proc/[0-9]*/comm")

    code, report = panel.cli("adopt", "lab", "--yes")
    adopted = {row["name"]: row for row in report["adopted"]}
    assert code == 0 and {name: row["started_by"] for name, row in adopted.items()} == STARTED_BY
    assert [name for name, row in adopted.items() if row["open"]] == ["bridged"]
    assert adopted["bridged"]["endpoint"] == "http://10.77.0.11:8001/v1"
    assert adopted["typed"]["endpoint"] == "http://127.0.0.1:8004/v1"
    for name in adopted:
        assert "Paris" in answer_of(rig, panel, name)
    official_clients(rig, panel, "smol", "stream")
    for name in ("smol", "bridged", "service", "typed"):
        assert first_line_with(panel, name, "llama"), name
    assert pids == rig.sh(1, "grep -l '^llama-server$' /proc/[0-9]*/comm")

    draft = panel.run("draft", "lab", "smol").stdout
    assert KEY not in draft + str(report) + str(panel.cli("status")) + panel.output
    for name in adopted:
        code, report = panel.cli("stop", "lab", name)
        assert code == 0, report
    assert not rig.sh(1, "grep -l '^llama-server$' /proc/[0-9]*/comm", check=False)
    assert rig.sh(1, "docker ps --format '{{.Names}}'").split() == ["workshop"]
    assert rig.sh(1, "systemctl is-active session llm", check=False).split() == [
        "active",
        "inactive",
    ]

    for name in ("bridged", "service"):
        code, report = panel.cli("relaunch", "lab", name)
        assert code == 0 and "Paris" in answer_of(rig, panel, name), report
    assert panel.cli("stop", "lab", "service")[0] == 0
    rig.sh(1, "rm /etc/systemd/system/llm.service; systemctl daemon-reload")
    code, report = panel.cli("relaunch", "lab", "service", "--dry-run")
    assert code == 2 and "llm.service" in report["results"][0]["summary"], report
    add_recipes(panel, tmp_path, smol=draft)
    code, report = panel.cli("launch", "lab", "smol")
    assert code == 0 and "Paris" in answer_of(rig, panel, "smol"), (draft, report)
    assert panel.cli("adopt", "lab", "--dry-run")[1]["adopted"] == []
