"""The routes that need a running panel with nodes."""

from tests.support.harness import Panel


def test_a_script_puts_a_fault_in_reads_the_log_and_takes_the_fault_out(tmp_path):
    with Panel(tmp_path / "home", demo="pair") as panel:
        words = panel.api("GET", "clusters/demo-pair").json()["description"].split()
        hosts = [word.rstrip(",") for word in words if "127.0.0.1" in word]
        assert (
            panel.cli(
                "add",
                "demo-pair",
                *hosts,
                "--password-stdin",
                "--accept-host-keys",
                stdin=words[-1],
            )[0]
            == 0
        )

        route = "clusters/demo-pair/faults"
        assert panel.api("PUT", f"{route}/pair-2/power-cut").json()["units"] == {
            "pair-1": [],
            "pair-2": ["power-cut"],
        }
        status, found = panel.cli("validate", "demo-pair")
        cause = found["results"][0]
        assert (bool(status), cause["nodes"]) == (True, ["pair-2"])
        assert cause["summary"] in panel.api("GET", f"jobs/{found['job']}/log").text

        assert (
            panel.api("PUT", f"{route}/pair-2/gremlins").json()["results"][0]["check"]
            == "demo.fault"
        )
        assert panel.api("DELETE", f"{route}/pair-2/power-cut").status_code == 204
        assert panel.api("GET", route).json()["units"]["pair-2"] == []
