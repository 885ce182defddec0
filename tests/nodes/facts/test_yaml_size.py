import pytest

from cluster.nodes.facts.network.netconfig import network_tree, without_secrets

DOUBLING = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    "text", [DOUBLING, "a: &a [*a]\n", f"a: {'[' * 40}{']' * 40}\n"], ids=["bomb", "loop", "deep"]
)
def test_a_netplan_file_that_is_too_large_to_build_counts_as_unreadable(text):
    assert network_tree(text + "network: {version: 2}") is None


def test_depth_that_comes_from_aliases_counts_too():
    lines = (f"a{n}: &a{n} {'[' * 25}*a{n - 1}{']' * 25}\n" for n in range(1, 60))
    text = "a0: &a0 [x]\n" + "".join(lines)
    assert without_secrets("/etc/netplan/deep.yaml", text).startswith("# Not valid YAML")


def test_an_ordinary_alias_is_read():
    tree = network_tree("network: {ethernets: {a: &same {mtu: 9000}, b: *same}}")
    assert tree["ethernets"]["b"] == {"mtu": "9000"}
