import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's resource limits")
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path):
    command = [sys.executable, "-m", "tests.fuzzing", tmp_path, "60"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert run.returncode == 0, run.stderr
    assert re.fullmatch(r"\d{4} files\n", run.stdout), run.stdout
