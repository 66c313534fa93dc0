"""Starts Ansible by way of `fork_server.py`, for less than a process of its own would cost."""

import functools
import json
import subprocess
import tempfile
from pathlib import Path

from conformance import environment


@functools.cache
def server(venv: Path) -> tuple[subprocess.Popen[str], tempfile.TemporaryDirectory[str]]:
    """It ends when this process does, with the end of its input."""
    home = tempfile.TemporaryDirectory()
    command = [str(venv / "bin/python"), "-P", str(Path(__file__).with_name("fork_server.py"))]
    env, pipe = environment(venv, home.name), subprocess.PIPE
    return subprocess.Popen(command, cwd=home.name, env=env, stdin=pipe, stdout=pipe, text=True), home


def fork(venv: Path, args: list[str], cwd: Path, env: dict[str, str], seconds: int) -> tuple[int, str]:
    process, _ = server(venv)
    assert process.stdin and process.stdout
    print(json.dumps({"args": args, "cwd": str(cwd), "env": env, "seconds": seconds}), file=process.stdin, flush=True)
    status, errors = json.loads(process.stdout.readline())
    if status < 0:
        raise TimeoutError(f"signal {-status} ended ansible-playbook")
    return status, errors
