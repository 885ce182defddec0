import pytest

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from web.core import paging


@pytest.mark.parametrize(
    ("number", "rows", "total", "more"),
    [
        ("", (1, 30), "130 or more", True),
        ("-2", (1, 30), "130 or more", True),
        ("4", (91, 120), "130 or more", True),
        ("5", (121, 150), "200", True),
        ("7", (181, 200), "200", False),
        ("999", (181, 200), "200", False),
    ],
)
def test_a_list_is_counted_only_a_little_past_the_page(db, monkeypatch, number, rows, total, more):
    monkeypatch.setattr(paging, "COUNTED", 100)
    cluster = Cluster.objects.create(name="lab")
    Job.objects.bulk_create(Job(cluster=cluster, title=str(place)) for place in range(200, 0, -1))
    page = paging.page_of(Job.objects.all(), number)
    assert [int(job.title) for job in page] == list(range(rows[0], rows[1] + 1))
    assert (page.paginator.total, page.has_next()) == (total, more)
