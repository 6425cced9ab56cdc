"""The fuzz targets, under gcc's sanitizers, on their seeds and on each input that once failed."""

import os
import sys

import pytest

from harness import ROOT, make, run

pytestmark = pytest.mark.slow

FUZZ = ROOT / "tests" / "fuzz"
REPLAY = "replay" if "COVERAGE" in os.environ else "asan/replay"


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    path = os.pathsep.join(str(ROOT / "tests" / name) for name in ("e2e", "faults"))
    run(sys.executable, FUZZ / "seeds.py", folder, env=os.environ | {"PYTHONPATH": path})
    return folder


@pytest.mark.parametrize("target", ["container", "perfdata", "samples", "event_syntax", "jit",
                                    "spe", "converter"])
def test_replay(target, seeds):
    inputs = sorted([*seeds.glob(f"{target}/*"), *FUZZ.glob(f"regressions/{target}/*")])
    result = run(make(f"{REPLAY}/{target}"), *inputs, cwd=seeds)
    assert result.stderr.count("replaying ") == len(inputs) > 0
