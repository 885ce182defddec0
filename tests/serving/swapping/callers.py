"""Callers who ask a model in a loop with the official client, and keep what they were told."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby

import openai

from tests.gateway import clients
from tests.support.harness import wait_for

# The demo's engines take the size of the weights from any word of the command. So this passes every
# check, and then runs out of memory.
TOO_LARGE = {"served_model_name": "too-large-900b"}


def said(job, check="launch.replace"):
    return " ".join(result["summary"] for result in job["results"] if result["check"] == check)


def answer_or_cause(pair, model):
    try:
        return pair.ask(model)
    except openai.InternalServerError as error:
        assert error.status_code == 503
        return error.body["message"]


def await_hearing(pair, model, words):
    wait_for(lambda: words in answer_or_cause(pair, model), f"“{words}”")


class Caller:
    """Anything but a whole answer, or a 503 that says when to ask again, is an error."""

    def __init__(self, client, model, stream, tokens=40):
        self.heard = []  # the name of the model that answered, or 503
        self.causes = set()
        self._chat, self._stream, self._tokens = client.chat.completions, stream, tokens
        self._model = model

    @property
    def story(self):
        """What it heard, without repeats."""
        return [heard for heard, _ in groupby(self.heard)]

    def loop(self, stop):
        while not stop.is_set():
            try:
                self.heard.append(self._ask())
            except openai.InternalServerError as error:
                assert error.status_code == 503 and int(error.response.headers["Retry-After"]) > 0
                self.heard.append(503)
                self.causes.add(error.body["message"])
            time.sleep(0.05)

    def _ask(self):
        ask = {"model": self._model, "messages": clients.QUESTION, "max_tokens": self._tokens}
        ask["extra_body"] = {"ignore_eos": True}
        if self._stream:
            options = {"include_usage": True}
            *chunks, answer = self._chat.create(**ask, stream=True, stream_options=options)
            assert chunks[-1].choices[0].finish_reason == "length"
        else:
            answer = self._chat.create(**ask)
        assert answer.usage.completion_tokens == self._tokens
        return answer.model


@contextmanager
def asking(*callers):
    """Runs the callers meanwhile. Yields a function that waits until each has a new answer."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(callers)) as pool:
        loops = [pool.submit(caller.loop, stop) for caller in callers]

        def await_answers():
            def are_answered():
                assert not any(loop.done() and loop.result() for loop in loops)
                return all(set(caller.heard[seen:]) - {503} for caller, seen in before.items())

            before = {caller: len(caller.heard) + 1 for caller in callers}
            wait_for(are_answered, "every caller to be answered")

        try:
            yield await_answers
        finally:
            stop.set()
    for loop in loops:
        loop.result()


def _main(url, model):
    """For the rig's namespace. Reads a key, and then waits for answers once for each line."""
    client = clients.openai_client(url, input())
    callers = Caller(client, model, False, tokens=8), Caller(client, model, True)
    with asking(*callers) as await_answers:
        for _ in sys.stdin:
            await_answers()
            print(json.dumps([caller.story for caller in callers]), flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
