"""Text stays readable in a real browser: on a phone, at twice its size, and when it is long."""

from django.contrib.auth.models import User

from cluster.models.validation import ValidationSnapshot
from cluster.results import Result
from tests.core.test_accessibility import pages_of, show
from tests.support import world
from tests.support.driving import open_chromium

LONG_ERROR = f"Could not open /{'deep_folder' * 20}."
NODES = [f"workshop-spark-{number}-by-the-window" for number in (1, 2)]
PAGES = ("", "history", "bandwidth", "deployments", "audit", "repairs", "setup/validate")
# Returns the innermost boxes whose content spills over their side, and so over their neighbour.
SPILLING = """() => {
  const spilling = [...document.querySelectorAll("body *:not(svg *, select, input)")].filter(
    (box) => box.checkVisibility() && box.clientWidth > 0 && box.scrollWidth > box.clientWidth + 1
      && getComputedStyle(box).overflowX === "visible");
  return spilling.filter((box) => !spilling.some((other) => other !== box && box.contains(other)))
    .map((box) => box.outerHTML.replace(/\\s+/g, " ").slice(0, 150));
}"""


def test_no_text_is_cut_hidden_or_laid_over_other_text(db, client):
    lab = world.build()
    ends = {"from": NODES[0], "from_port": 0, "to": NODES[1], "to_port": 0}
    lab.jobs.filter(kind="validate").update(
        results=[
            Result("a", status, ("spark1",), LONG_ERROR, LONG_ERROR).to_json()
            for status in ("fail", "unknown", "pass")
        ],
        output={
            "changes": ["spark1: kernel 6.14 to 6.17"],
            "bandwidth": [ends | {"gbps": 196.0}],
        },
    )
    ValidationSnapshot.objects.get_or_create(job_id=1, defaults={"snapshot": {}})
    client.force_login(User.objects.get(username="founder"))
    pages = pages_of(client, [f"/clusters/lab/{page}" for page in PAGES])
    assert len(pages) == len(PAGES)

    with open_chromium() as browser:
        page, faults = browser.new_page(), []
        for width, text_size in ((1280, "200%"), (390, "100%")):
            page.set_viewport_size({"width": width, "height": 720})
            for address, html in pages.items():
                show(page, html)
                page.evaluate(f"document.documentElement.style.fontSize = '{text_size}'")
                faults += [f"{address} at {width}: {box}" for box in page.evaluate(SPILLING)]
        assert not faults, "\n".join(faults)

        show(page, pages["/clusters/lab/history"])
        assert page.get_by_text("kernel 6.14 to 6.17").first.is_visible()
        show(page, pages["/clusters/lab/bandwidth"])
        assert page.locator(".heat thead th").all_inner_texts() == NODES
