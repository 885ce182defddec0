"""Measures a running model from its head node, and stores the figures with all that could move them."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cluster.models.serving import Benchmark, Deployment
from cluster.results import Problem, Result
from cluster.serving.bench import prompts
from cluster.serving.bench.figures import Figure
from cluster.serving.bench.replies import BadReply, Reply, read_reply
from cluster.text import counted
from tasks.jobs.run import Run
from tasks.kinds.benchmarks import Bench
from tasks.remote.node import Remote
from tasks.serving import copies, deployments
from tasks.serving.bench_setup import setup_of
from tasks.serving.runtime.inference_probe import headers_for, served_name

STREAMS = (1, 2, 4, 8, 16, 32)
PROMPT_TOKENS = (1024, 8192)
SILENCE_SECONDS = 900  # a request may wait behind all the others of its batch
REFUSED = 400
QUEUE_FULL = (429, 503)


@dataclass
class Asker:
    head: Remote
    deployment: Deployment
    model: str

    def __call__(self, texts: Iterable[str], tokens: int, to_the_end: bool = True) -> list[Reply]:
        """All at once."""
        url = f"{self.deployment.local_url}/v1/chat/completions"
        bodies = [prompts.body(self.model, text, tokens, to_the_end) for text in texts]
        headers = headers_for(self.deployment.api_key)
        answers = self.head.call(
            "streams", url=url, bodies=bodies, headers=headers, timeout=SILENCE_SECONDS
        )
        return [read_reply(status, lines) for status, lines in answers]


def run(run: Run, params: Bench) -> None:
    deployment = _ready(run, params)
    for secret in deployment.secrets:
        run.recorder.hide(secret)
    setup, head = setup_of(run, deployment), deployment.nodes[0]
    ask = Asker(
        run.remotes[head],
        deployment,
        served_name(run.remotes[head], deployment.local_url, deployment.api_key),
    )
    figures: list[Figure] = []
    step = "Correctness"
    try:
        run.mark(step, [head], "running")
        correct, thought = _check_a_sum(run, ask)  # first, so that it also warms the engine up
        run.mark(step, [head], "done")
        for step, measure in (("Decode", _decode), ("Prefill", _prefill), ("Streams", _aggregate)):
            run.mark(step, [head], "running")
            for figure in measure(run, ask, params):
                figures.append(figure)
                run.log(f"{figure.name}: {figure}", head)
            run.mark(step, [head], "done")
    except BadReply as fault:
        run.mark(step, [head], "failed")
        summary = f"{deployment} could not be measured: {fault}"
        run.report(
            Result("bench", "fail", (head,), summary, "Look at its log. Nothing was stored.")
        )
        return
    setup |= {"Thinking": "on" if thought else "off", "Tokens a request": str(params.tokens)}
    stored = Benchmark.objects.create(
        cluster=run.cluster,
        recipe=deployment.recipe,
        simulated=run.cluster.simulated,
        setup=run.recorder.clean(list(setup.items())),
        figures=[figure.to_json() for figure in figures],
        correct=correct,
    )
    run.output |= {"benchmark": stored.pk, "figures": stored.figures, "setup": stored.as_setup()}
    summary = (
        f"{counted(len(figures), 'figure')} of {deployment} are stored as benchmark {stored.pk}."
    )
    run.report(Result("bench", "pass", tuple(deployment.nodes), summary))


def _ready(run: Run, params: Bench) -> Deployment:
    live = deployments.reconcile(run)
    chosen = copies.chosen(run, params.recipe, params.nodes, params.deployment)
    ready = [one for one in live if one in chosen and one.state == Deployment.State.READY]
    if not ready:
        raise Problem(
            "bench", f"“{params.recipe[:130]}” is not serving on {run.cluster}.", "Launch it first."
        )
    if ready[1:]:
        raise Problem(
            "bench", f"{len(ready)} copies of {ready[0]} are serving.", "Choose one with --nodes."
        )
    return ready[0]


def _salted(text: str) -> str:
    return prompts.salted(text, secrets.token_hex(4))


def _check_a_sum(run: Run, ask: Asker) -> tuple[bool, bool]:
    """A fast model that is silently wrong has happened, with a missing patch."""
    try:
        [reply] = ask([prompts.QUESTION], prompts.THINKING_BUDGET, to_the_end=False)
    except BadReply as fault:
        if fault.status != REFUSED:
            raise
        [reply] = ask(
            [prompts.QUESTION], 64, to_the_end=False
        )  # its context is shorter than the budget
    answer = reply.text.rpartition("</think>")[2].strip()
    correct = bool(re.search(rf"(?<![\d.,]){prompts.ANSWER}(?![.,]?\d)", answer))
    if correct:
        run.report(
            Result("bench.correct", "pass", (), f"It says that 17 times 23 is {prompts.ANSWER}.")
        )
    else:
        summary = (
            f"Asked for 17 times 23, which is {prompts.ANSWER}, it said {json.dumps(answer[:80])}."
        )
        fix = (
            "A very small model may simply not know. For a large one, check the recipe's image and"
            " patches."
        )
        run.report(Result("bench.correct", "warn", (), summary, fix))
    return correct, reply.thought


def _decode(run: Run, ask: Asker, params: Bench) -> Iterator[Figure]:
    for kind, text in prompts.DECODE.items():
        replies = [ask([_salted(text)], params.tokens)[0] for _ in range(params.repeats)]
        rates = tuple(rate for reply in replies if (rate := reply.decode_rate))
        if rates:
            yield Figure(f"Decode, {kind}", "tok/s", rates)
        else:
            run.report(
                Result(
                    "bench.decode",
                    "unknown",
                    (),
                    f"Its {kind} was not streamed as it was made, so has no rate.",
                )
            )


def _prefill(run: Run, ask: Asker, params: Bench) -> Iterator[Figure]:
    for size in sorted(set(params.prompt_tokens or PROMPT_TOKENS)):
        try:
            replies = [
                ask([prompts.filler(size, secrets.token_hex(4))], 1)[0]
                for _ in range(params.repeats)
            ]
        except BadReply as fault:
            if fault.status != REFUSED:
                raise
            run.report(
                Result(
                    "bench.prefill", "info", (), f"A prompt of {size} tokens was refused: {fault}"
                )
            )
            continue
        yield Figure(
            f"Prefill, {size} tokens", "tok/s", tuple(r.prompt_tokens / r.first_at for r in replies)
        )
        yield Figure(
            f"First token, {size} tokens", "ms", tuple(1000 * reply.first_at for reply in replies)
        )


def _aggregate(run: Run, ask: Asker, params: Bench) -> Iterator[Figure]:
    """End to end: all tokens over the time until the last, prefill and queueing included."""
    for count in sorted(set(params.streams or STREAMS)):
        texts = [prompts.DECODE["prose"]] * count
        try:
            batches = [ask(map(_salted, texts), params.tokens) for _ in range(params.repeats)]
        except BadReply as fault:
            if fault.status not in QUEUE_FULL or count == 1:
                raise
            run.report(
                Result(
                    "bench.streams",
                    "info",
                    (),
                    f"It does not take {count} requests at once: {fault}",
                )
            )
            return
        rates = tuple(
            sum(r.tokens for r in batch) / max(r.last_at for r in batch) for batch in batches
        )
        yield Figure(f"Aggregate, {counted(count, 'stream')}", "tok/s", rates)
