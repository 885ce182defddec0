import subprocess

from cluster.nodes.facts.ssh.known_hosts import KeyChange, keys_of, rekeyed

OLD, A, B = (f"ssh-ed25519 {blob}" for blob in ("OLD", "A", "B"))
CHANGES = [KeyChange({"a", "10.0.0.1"}, {OLD: A}), KeyChange({"[b]:23"}, {OLD: B})]
UNTOUCHED = f"# a {OLD}\n@revoked a {OLD}\n|1|damaged {OLD}\na ssh-rsa OTHER\n\n"
TEXT = f"{UNTOUCHED}A,[b]:23,stranger\t{OLD} mine\n10.0.0.1 {OLD}\n"


def test_each_name_gains_its_own_key_before_it_loses_the_shared_one():
    both = rekeyed(TEXT, CHANGES, keep_old=True)
    assert [keys_of(both, name) for name in ("10.0.0.1", "[b]:23", "stranger")] == [
        [OLD, A],
        [OLD, B],
        [OLD],
    ]
    assert rekeyed(both, CHANGES, keep_old=True) == both
    after = rekeyed(both, CHANGES, keep_old=False)
    assert after == f"{UNTOUCHED}stranger {OLD} mine\nA {A}\n[b]:23 {B}\n10.0.0.1 {A}\n"
    assert rekeyed(TEXT, CHANGES, keep_old=False) == rekeyed(after, CHANGES, keep_old=True) == after


def test_hashed_names_stay_hashed(tmp_path):
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", tmp_path / "key"],
        check=True,
    )
    old, path = (tmp_path / "key.pub").read_text().strip(), tmp_path / "known_hosts"
    path.write_text(f"spark,stranger {old}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", path], check=True, capture_output=True)
    after = rekeyed(path.read_text(), [KeyChange({"spark"}, {old: A})], keep_old=False)
    assert (keys_of(after, "spark"), keys_of(after, "stranger")) == ([A], [old])
    assert "spark" not in after
