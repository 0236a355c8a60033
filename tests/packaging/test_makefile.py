import shutil
import subprocess
from pathlib import Path


def test_make_says_so_when_no_python_will_do(tmp_path):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    command = ["make", "demo", "PYTHON=false no-such-python"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert "jobbot needs Python 3.11 or newer" in done.stderr
    assert not (tmp_path / ".venv").exists()
