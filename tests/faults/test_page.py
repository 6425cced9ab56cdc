"""tests/README.md names only tests that exist."""

import re

from harness import ROOT


def test_each_named_test_exists():
    files = [*ROOT.glob("tests/e2e/test_*.py"), *ROOT.glob("tests/faults/test_*.py")]
    known = {path.name for path in files}.union(
        *(re.findall(r"^def (test_\w+)", path.read_text(), re.M) for path in files))
    named = set(re.findall(r"`(test_[\w.]+)`", (ROOT / "tests/README.md").read_text()))
    assert named and not named - known
