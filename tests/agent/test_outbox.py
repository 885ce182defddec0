import json
import queue

from tasks.agent import outbox


def test_lines_share_a_write_and_a_result_takes_them_along(monkeypatch):
    monkeypatch.setattr(outbox.threading.Timer, "start", lambda timer: None)
    writes = []
    box = outbox.Outbox(writes.append)
    messages = [*({"line": str(number)} for number in range(outbox.MAX_WAITING + 2)), {"result": 0}]
    for message in messages:
        box.put(message)
    assert [write.count(b"\n") for write in writes] == [outbox.MAX_WAITING, 3]
    assert list(map(json.loads, b"".join(writes).splitlines())) == messages


def test_a_lone_line_is_sent_unasked():
    writes = queue.SimpleQueue()
    box = outbox.Outbox(writes.put)
    for text in ("first", "second"):
        box.put({"line": text})
        assert json.loads(writes.get(timeout=60)) == {"line": text}
