"""Each bundle here is a cluster whose causes are known. README.md says how to add one."""

from pathlib import Path

import pytest

from cluster.text import decode
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.replay import replay

FOLDER = Path(__file__).parent
NAMES = sorted(
    {path.name.partition(".")[0] for kind in ("*.json*", "*.causes") for path in FOLDER.glob(kind)}
)


@pytest.mark.parametrize("name", NAMES)
def test_the_causes_are_the_expected_ones(name):
    (file,) = FOLDER.glob(f"{name}.json*")
    bundle = files.read(file.read_bytes())
    assert bundle.about["anonymous"], (
        "a bundle with its owner's names does not belong in the repository"
    )
    found = sorted(
        f"{r.status} {r.key}" for r in replay(bundle).results if r.is_problem and not r.caused_by
    )
    expected = FOLDER / f"{name}.causes"
    assert expected.exists(), "\n".join([f"Write {expected.name}. Today's causes are:", *found])
    lines = (
        " ".join(line.partition("#")[0].split())
        for line in decode(expected.read_bytes()).splitlines()
    )
    assert found == sorted(filter(None, lines))
