"""libformat on a big-endian machine."""

import os
import re

import pytest

from harness import BUILD, ROOT, make, need, run, run_make

pytestmark = pytest.mark.slow


def test_check_suite_on_s390x():
    need("s390x-linux-gnu-gcc", "qemu-s390x", "apt-get")
    fetched = run_make(os.path.relpath(BUILD / "s390x/sysroot/.unpacked", ROOT), status=None)
    if fetched.returncode:
        pytest.skip(f"cannot fetch the libraries for s390x: {fetched.stderr.strip()}")
    suite = make("s390x/check/libformat")
    assert suite.read_bytes()[5] == 2, "the ELF header says big-endian"
    # In a process of its own, each test would have qemu translate its code again.
    result = run("qemu-s390x", suite, cwd=ROOT, status=None, env=os.environ | {"CK_FORK": "no"})
    assert re.search(r"Checks: [1-9]\d*, Failures: 0, Errors: 0", result.stdout), result.stdout
    assert result.returncode == 0
