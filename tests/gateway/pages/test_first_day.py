"""From an invitation to counted answers, in a browser and a shell, over the panel's own HTTPS."""

import re
import subprocess

from playwright.sync_api import expect

from tasks.demo.engines.routes.reply import ANSWER
from tests.gateway.pages import following
from tests.support.driving import barriers, follow
from tests.support.harness import HTTP, Panel, wait_for

CLIENTS = ("curl", "openai-client-for-python", "anthropic-client-for-python")


def test_a_user_gets_answers_and_their_usage_outlasts_a_restore(chromium, complaints, tmp_path):
    with Panel(tmp_path / "home", demo=True, env=following.PUBLISHED) as panel:
        wait_for(lambda: panel.api("GET", "deployments?state=ready").json()["deployments"])
        page = chromium.new_page(ignore_https_errors=True, reduced_motion="reduce")
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        export = following.join_and_make_key(page, panel, tmp_path, "ann")
        assert not barriers(page)
        served = page.get_by_label("For the model").select_option(index=1)[0]
        expect(page.locator("#client-curl")).to_contain_text(served)
        expect(page.locator("#add-key")).to_contain_text(export)

        def output_of(commands):
            options = following.shell(tmp_path)
            done = subprocess.run(f"{export}\n{commands}", capture_output=True, **options)
            return done.stdout + done.stderr

        for client in CLIENTS:
            assert ANSWER[:20] in output_of(following.commands_of(page, client, tmp_path))
        curl = following.commands_of(page, "curl", tmp_path)
        save = page.locator("#certificate-command code").text_content()

        wait_for(lambda: [row["requests"] for row in panel.cli("usage")[1]["usage"]] == [3])
        follow(page, "Usage")
        legend = page.locator("#chart-requests .legend")
        expect(legend).to_contain_text("demo-pair-chat 3")
        page.locator("#chart-requests").press("ArrowLeft")
        expect(legend).to_contain_text("demo-pair-chat 0")
        page.locator("#chart-tokens .u-over").hover()
        expect(page.locator("#chart-tokens .legend")).to_contain_text("demo-pair-chat 0")
        assert not barriers(page)

        assert ANSWER[:20] in output_of(f"rm patchbay.crt\n{save}\n{curl}")
        wait_for(lambda: panel.cli("usage")[1]["usage"][0]["requests"] == 4)
        panel.cli("alias", "default", "demo-pair-chat")  # any change refreshes open pages
        expect(legend).to_contain_text("demo-pair-chat 4")

        follow(page, "Connect")
        key_id = panel.api("GET", "tokens").json()["tokens"][0]["id"]
        page.get_by_role("button", name="Revoke laptop").click()
        expect(page.get_by_role("button", name="Revoke laptop")).to_have_count(0)
        assert "invalid_api_key" in output_of(curl)
        page.close()

        (row,) = panel.cli("usage", "--days", "2")[1]["usage"]
        assert (row["person"], row["token"], row["model"]) == ("ann", "laptop", "demo-pair-chat")
        assert panel.run("usage").stdout.splitlines()[-1].split()[:2] == ["Total", "4"]
        assert panel.cli("usage", "--export", tmp_path / "usage.csv")[0] == 0
        assert '"ann","laptop","demo-pair"' in (tmp_path / "usage.csv").read_text()
        made = panel.run("token", "create", "kept", "--inference").stdout
        assert f"Use it at {panel.url}/v1" in made.replace("https:", "http:")
        kept = {"x-api-key": re.search(r"pbt_\S+", made)[0]}
        assert panel.cli("backup", tmp_path / "backup")[0] == 0

    restored = Panel(tmp_path / "restored")
    assert restored.cli("restore", tmp_path / "backup")[0] == 0
    with restored:
        assert restored.cli("usage")[1]["usage"] == [row]
        assert restored.cli("alias")[1]["aliases"] == {"default": "demo-pair-chat"}
        assert HTTP.get(f"{restored.url}/v1/models", headers=kept).status_code == 200
        assert restored.api("POST", "tokens", json={"name": "new"}).json()["id"] > key_id
