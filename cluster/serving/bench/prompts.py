"""The prompts of a benchmark.

Each opens with a salt, or the engine would answer from its prefix cache.
"""

import json
import random

# Speculative decoding gains far more on code and maths than on prose, so they are measured apart.
DECODE = {
    "prose": (
        "Write a long story about a lighthouse keeper who finds a letter addressed to next year."
    ),
    "code": (
        "Write a Python module with an LRU cache class,"
        " type annotations, docstrings and unit tests."
    ),
    "maths": (
        "Solve 3x^2 - 14x + 8 = 0 step by step,"
        " then find the area between that curve and the x axis."
    ),
}
QUESTION, ANSWER = "What is 17 times 23? Answer with the number only.", "391"
THINKING_BUDGET = 1024  # with less, a thinking model may end before it answers

# Each is one token in common vocabularies, so a prompt comes out near the length that was asked
# for.
_WORDS = (
    "time year people way day man thing world life hand part"
    " child eye place work week case point water room"
)


def salted(text: str, salt: str) -> str:
    return f"[{salt}] {text}"


def filler(tokens: int, salt: str) -> str:
    words = random.Random(salt).choices(_WORDS.split(), k=tokens)
    return salted(f"{' '.join(words)}\nName the first of these words.", salt)


def body(model: str, prompt: str, max_tokens: int, to_the_end: bool = True) -> str:
    """Return a request's body.

    `to_the_end` keeps the model going, so that each generates as much.
    """
    return json.dumps(
        {
            "model": model,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": max_tokens,
            "temperature": 0,
            "ignore_eos": to_the_end,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    )
