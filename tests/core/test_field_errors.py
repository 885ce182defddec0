"""A refused value is named in plain words, never in pydantic's."""

import pytest

from cluster.results import Problem
from tasks.jobs import registry


@pytest.mark.parametrize(
    ("kind", "values", "summary"),
    [
        ("bench", {"recipe": "r", "streams": [99]}, "Each value of “streams” must be at most 32."),
        ("bench", {"recipe": "r", "tokens": "many"}, "“tokens” must be a whole number."),
        ("bench", {"colour": 1}, "“recipe” is needed. “colour” is not a known field."),
        ("validate", {"full": "maybe"}, "“full” must be true or false."),
        ("launch", {"recipe": "r", "deployment": 1}, "`deployment` needs `relaunch`."),
    ],
)
def test_a_wrong_parameter_is_described(kind, values, summary):
    with pytest.raises(Problem) as refusal:
        registry.read_params(kind, values)
    assert refusal.value.result.summary == summary
