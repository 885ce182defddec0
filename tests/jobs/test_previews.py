"""The preview pages of repairs, PFC and switches offer the right next step."""

import pytest

from cluster.results import Result

NEEDED = {"needed_on": ["spark1"]}
DIFFS = {"switch_diffs": [{"switch": "core", "diff": "+x", "commands": "x", "undo": "y"}]}
CHANGES = {
    "repair": ("repair_preview", "repairs", {"setting": "remove-ipc"}, NEEDED),
    "lossless": ("lossless_preview", "lossless", {}, NEEDED),
    "switch_apply": ("switch_preview", "switch-changes", {}, DIFFS),
}


@pytest.fixture
def previewed(ring):
    def store(kind):
        preview_kind, folder, params, output = CHANGES[kind]
        job = ring.jobs.create(kind=preview_kind, state="passed", params=params, output=output)
        return job, f"/clusters/lab/{folder}/{job.pk}"

    return store


def try_to_apply(preview, kind, **fields):
    return preview.cluster.jobs.create(kind=kind, params={"preview": preview.pk}, **fields)


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_is_offered_until_it_is_tried(owner, previewed, kind):
    preview, address = previewed(kind)
    assert f'/start/{kind}"' in owner.get(address).text

    failed = try_to_apply(preview, kind, state="errored", verdict="error")
    page = owner.get(address).text
    assert 'id="again"' in page and f'/start/{kind}"' not in page
    assert f'href="{address}"' in owner.get(f"/jobs/{failed.pk}").text

    try_to_apply(preview, kind, state="passed", verdict="pass")
    page = owner.get(address).text
    assert "The change is made." in page and 'id="again"' not in page


def test_pfc_can_be_forced_after_a_running_model_refused_it(owner, previewed):
    preview, address = previewed("lossless")
    refusal = Result("deployment.running", "fail", (), "A model is running.").to_json()
    try_to_apply(preview, "lossless", state="errored", verdict="error", results=[refusal])
    assert 'name="force"' in owner.get(address).text


def test_switches_are_checked_again_if_the_change_left_a_warning(owner, previewed):
    preview, address = previewed("switch_apply")
    try_to_apply(preview, "switch_apply", state="passed", verdict="warn")
    assert 'id="again"' in owner.get(address).text
