import pytest
from django.contrib.auth.models import User

from cluster.models.jobs import Event
from cluster.models.nodes import Cluster
from tasks.jobs.log import reader

TEXTS = ["Loading", "ÉCHEC du rang", "100% of a_b", "Ошибка", "loaded", "1000 of a b"]


@pytest.fixture
def job(db):
    job = Cluster.objects.create(name="lab").jobs.create(kind="logs")
    Event.objects.bulk_create(
        Event(job=job, number=number, kind="line", node="ab"[number % 2], text=text)
        for number, text in enumerate(TEXTS, 1)
    )
    return job


def pages(job, **search):
    found, before = [], None
    while before != 1:
        page = reader.earlier(job.pk, reader.Search(before=before, **search))
        found.append([event["number"] for event in page["events"]])
        before = page["before"]
    return found


@pytest.mark.parametrize(
    ("search", "numbers"),
    [
        ({"q": "LOAD"}, [1, 5]),
        ({"q": "échec"}, [2]),
        ({"q": "àchec"}, []),
        ({"q": "ОШИБ"}, [4]),
        ({"q": "0%"}, [3]),
        ({"q": "a_b"}, [3]),
        ({"node": "a"}, [2, 4, 6]),
        ({"node": "a", "q": " of "}, [6]),
    ],
)
def test_a_search_is_literal_and_ignores_letter_case(job, search, numbers):
    assert pages(job, **search) == [numbers]


def test_a_search_goes_back_in_stretches_and_misses_nothing(job, monkeypatch):
    monkeypatch.setattr(reader, "WINDOW", 2)
    monkeypatch.setattr(reader, "STRETCH", 3)
    job.events.create(number=7, kind="end", data={"state": "passed"})
    assert pages(job) == [[6, 7], [4, 5], [2, 3], [1]]
    assert pages(job, q="loading") == [[7], [], [1]]


@pytest.mark.parametrize("query", ["before=x", "before=0", f"before={2**63}", "q=%00", "node=%00"])
def test_a_bad_search_is_refused_by_name(job, client, query):
    client.force_login(User.objects.create(username="owner", is_superuser=True))
    answer = client.get(f"/jobs/{job.pk}/earlier?{query}")
    assert answer.status_code == 400 and answer.text.startswith(f"“{query.partition('=')[0]}” ")
