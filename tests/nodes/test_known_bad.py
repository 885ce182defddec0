import pytest

from tasks.nodes import known_bad

OWN = "Drivers:\n\n  - Version: 590.10\n    problem: Hangs.\n    Status: WARN\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
    return tmp_path / "known-bad.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [OWN, f"```yaml\n{OWN}```\n", OWN.replace("  ", "\t")], ids=["plain", "fenced", "tabs"]
)
def test_additions_are_read_as_people_save_them(file, text, encoding):
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    known = known_bad.load()
    assert (known.problem, known.driver("590.10.01").status) == (None, "warn")
    assert known.driver("590.1") is known.driver("590.100") is None


@pytest.mark.parametrize("text", ["", "# none yet\n", "kernels:\n", "---\n"])
def test_an_empty_file_adds_nothing(file, text):
    file.write_text(text)
    assert known_bad.load() == known_bad.shipped()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kernel: []", "line 1: `kernel` is not one of kernels and drivers"),
        ("kernels: 7.0", "must be a list"),
        ("kernels:\n  - 7.0", "line 2: expected `version:`"),
        ("kernels:\n  - version: 7", "lacks `problem`"),
        (OWN.replace("WARN", "bad"), "line 5: `status` must be fail, warn, info or ok"),
        (OWN + "    unless_option: a; reboot", "`unless_option` must be one kernel option"),
        (OWN + OWN, "given twice"),
        ("kernels:\n  - version: [7", "line 2: expected ','"),
        ("[" * 5000, "nested deeper"),
        ("\0", "control character"),
        pytest.param("#" * 70000, "larger than 64 KB", id="large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_named_and_the_shipped_list_still_holds(file, text, words):
    file.write_text(text)
    known = known_bad.load()
    assert known.problem.status == "unknown" and words in known.problem.summary
    assert known.kernel("7.0.0-1019.19~24.04.1").unless_option == "kho=off"
