import re

from cluster.models.serving import Benchmark


def test_under_a_comparison_each_delete_button_removes_the_run_that_it_names(owner, ring):
    first, second = (
        ring.benchmarks.create(recipe="tiny", setup=[], figures=[], correct=True) for _ in range(2)
    )
    page = owner.get(f"/clusters/lab/benchmarks/{first.pk}", {"against": second.pk}).text
    beside_the_choice = page.partition('name="against"')[2]
    address, number = re.search(
        r'(?s) action="([^"]*/delete)".*?Delete benchmark (\d+)', beside_the_choice
    ).groups()
    owner.post(address)
    assert (int(number), list(Benchmark.objects.all())) == (second.pk, [first])


def test_the_engines_flags_are_folded_away(owner, ring):
    first, second = (
        ring.benchmarks.create(
            recipe="tiny", setup=[["Model", model], ["--dtype", model]], figures=[], correct=True
        )
        for model in ("small", "large")
    )
    for query in ({}, {"against": second.pk}):
        page = owner.get(f"/clusters/lab/benchmarks/{first.pk}", query).text
        shown, folded = page.split('<details class="fold" id="engine-settings">')
        assert "small" in shown and "--dtype" not in shown
        assert "<code>--dtype</code>" in folded
