"""What a client of `default` sees in the demo, while its model is swapped and its nodes updated."""

from tests.gateway import clients
from tests.serving.swapping.callers import TOO_LARGE, Caller, asking
from tests.support.harness import ROOT, Panel, wait_for

OLD, NEW = "patchbay-demo/chat-120b", "patchbay-demo/next-120b"


def test_only_whole_answers_or_503_across_a_replace_a_failed_replace_and_an_update(tmp_path):
    text = (ROOT / "tasks/demo/recipes/demo-pair-chat.yaml").read_text()
    (tmp_path / "next.yaml").write_text(text.replace(OLD, NEW))
    (tmp_path / "broken.yaml").write_text(text.replace(OLD, "patchbay-demo/broken"))
    with Panel(tmp_path / "home", demo=True) as panel:
        [model] = wait_for(
            lambda: panel.api("GET", "deployments?state=ready").json()["deployments"]
        )
        cluster = model["cluster"]
        wait_for(lambda: not panel.api("GET", f"clusters/{cluster}").json()["active_jobs"])
        assert panel.cli("recipe", "add", *tmp_path.glob("*.yaml"))[0] == 0
        assert panel.cli("alias", "default", model["recipe"])[0] == 0
        key = panel.cli("token", "create", "loop", "--inference")[1]["secret"]
        client = clients.openai_client(panel.url, key)
        # The stream takes a second, so one is running whenever a job wants to stop the model.
        callers = Caller(client, "default", False), Caller(client, "default", True, tokens=400)
        with asking(*callers) as await_answers:
            await_answers()
            assert panel.cli("launch", cluster, "next", "--replace")[0] == 0
            await_answers()
            [broken] = (f"{name}={value}" for name, value in TOO_LARGE.items())
            assert panel.cli("launch", cluster, "broken", "--replace", "--set", broken)[0] == 1
            await_answers()
            assert panel.cli("update", cluster, "--yes", "--quick")[0] == 0
            await_answers()
        for caller in callers:
            assert caller.story == [OLD, 503, NEW, 503, NEW, 503, NEW]
        causes = " ".join(callers[0].causes)
        assert "is being replaced" in causes and "stopped for the update" in causes
        assert "Traceback" not in panel.output
