"""Adds a caution to any fix for a 200G port through which the node is also managed."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from cluster.network.addresses import uplinks
from cluster.network.wiring import End
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Result


def with_cautions(results: Iterable[Result], facts: Facts) -> list[Result]:
    """Return the results, with such fixes saying first how to manage the node another way."""
    results = list(results)
    named = {End.from_key(key).node for result in results if result.fix for key in result.ends}
    cautions = {}
    for name in named & facts.keys():
        with suppress(Problem):  # a report that cannot be parsed has a finding of its own
            for end, reason in uplinks.protected_ends(facts[name], facts).items():
                first = uplinks.fix_for_protected(facts[name])
                cautions[end.key] = f"Leave {end} alone while {reason}. {first}"
    return [_cautioned(result, cautions) for result in results]


def _cautioned(result: Result, cautions: dict[str, str]) -> Result:
    first = [cautions[key] for key in result.ends if key in cautions]
    if first and result.fix:
        return replace(result, fix=f"{' '.join(first)} Only then: {result.fix}")
    return result
