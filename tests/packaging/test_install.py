"""Installs jobbot as a user would, and plays the tour far from the checkout. Needs the network."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, cwd=folder)
    return next(folder.glob("jobbot-*.whl"))


def last_commit(_):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_a_fresh_install_plays_the_tour(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(programs / "pip", "install", source(tmp_path), cwd=tmp_path)
    (tmp_path / ".env").write_text("the demo must not read this")

    run(programs / "jobbot", "demo", "--tour", cwd=tmp_path)

    mcp = subprocess.run([programs / "jobbot", "mcp"], capture_output=True, text=True, input="")
    assert (mcp.returncode, mcp.stdout, len(mcp.stderr.splitlines())) == (2, "", 1)
    assert "jobbot[mcp]" in mcp.stderr

    manifest = run(programs / "jobbot", "manifest", cwd=tmp_path)
    assert manifest == (CHECKOUT / "manifest.yml").read_text()
