"""Replacing llama.cpp in real containers, under the gateway's callers and direct ones."""

import json
import subprocess
import sys

from tests.rig.test_serving import LLAMA, add_recipes, containers, install_llama
from tests.support.harness import ROOT

COMMAND = "command: llama-server -hf {model} --offline --host {host} --port {port} -t 1 -c 2048 "
RECIPES = {
    "old": LLAMA + COMMAND + "--alias old",  # without metrics, so its connections are counted
    "new": LLAMA + COMMAND + "--alias new --metrics",
    "broken": LLAMA + COMMAND + "--no-such-flag",
}
LONG_ANSWER = """
import json, sys, urllib.request
body = {"prompt": "Once", "max_tokens": 500, "ignore_eos": True, "stream": True}
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + input()}
request = urllib.request.Request(sys.argv[1] + "/completions", json.dumps(body).encode(), headers)
reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
print("begun", flush=True)
print(reply.read().decode().split()[-1])
"""


def client(rig, *args):
    """Python on the management network, with pipes."""
    argv = [*rig.prefix, "ctl", sys.executable, *args]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    return subprocess.Popen(argv, cwd=ROOT, text=True, **pipes)


def tell(process, line=""):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def test_no_answer_is_cut_off_by_a_replace_and_a_failed_one_brings_the_model_back(
    rig, start_panel, tmp_path
):
    install_llama(rig.up(1, "none"))
    panel = start_panel()
    rig.enrol(panel)
    add_recipes(panel, tmp_path, **RECIPES)
    assert panel.cli("launch", "lab", "old")[0] == 0
    assert panel.cli("alias", "default", "old")[0] == 0
    key = panel.cli("token", "create", "loop", "--inference")[1]["secret"]

    with client(rig, "-m", "tests.serving.swapping.callers", panel.url, "default") as callers:
        print(key, file=callers.stdin)
        tell(callers)
        code, launched = panel.cli("launch", "lab", "new", "--replace")
        assert code == 0
        tell(callers)
        code, failed = panel.cli("launch", "lab", "broken", "--replace")
        assert code == 1 and "--no-such-flag" in failed["results"][0]["summary"]
        assert json.loads(tell(callers)) == [["old", 503, "new", 503, "new"]] * 2
    assert callers.returncode == 0 and len(containers(rig)) == 1

    for successor in ("old", "new"):
        with client(rig, "-c", LONG_ANSWER, launched["endpoint"]) as direct:
            assert tell(direct, launched["api_key"]) == "begun"
            done = panel.run("relaunch", "lab", successor, "--replace", "--json")
            assert done.returncode == 0 and "1 request running" in done.stderr
            assert direct.stdout.read().strip() == "[DONE]"
        launched = json.loads(done.stdout)
