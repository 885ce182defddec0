"""What the code counts on from whichever database it runs on."""

import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from cluster.models.nodes import Cluster


def test_a_look_and_its_write_are_one_step(transactional_db):
    def add_if_none(number):
        with transaction.atomic():
            if not Cluster.objects.exists():
                time.sleep(0.05)
                Cluster.objects.create(name=f"c{number}")
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_if_none, range(6)))
    assert Cluster.objects.count() == 1


def test_whatever_a_node_prints_can_be_stored_and_searched(db):
    odd = "a\0b \\u0000 😀 " + "x" * 600
    Cluster.objects.create(name="lab", description=odd, seen={odd: [odd, "\udc80", 1.5, None]})
    stored = Cluster.objects.get(description=odd)
    [(key, (text, _, number, nothing))] = stored.seen.items()
    assert {found.replace("\ufffd", "\0") for found in (stored.description, key, text)} == {odd}
    assert (number, nothing) == (1.5, None)
