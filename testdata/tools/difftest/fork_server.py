"""Runs `ansible-playbook` once for each line of JSON on standard input, and answers with its status and its errors.

It runs in the Python of one Ansible. Most of a small run is spent on loading Ansible, and on loading its plugins again
in each worker. So this loads them once, and forks for each run. The configuration is read once too, which rules out a
project with an `ansible.cfg`.
"""

import gc
import json
import os
import signal
import sys
import tempfile
from typing import Any

import ansible.cli
from ansible.cli.playbook import PlaybookCLI
from ansible.plugins import loader

PLUGINS = {
    "action": "assert command debug fail gather_facts group_by include_vars normal set_fact template",
    "become": "sudo",
    "connection": "local",
    "lookup": "items template vars",
    "shell": "sh",
    "filter": "bool regex_replace to_json urlsplit unique",
    "test": "failed exists subset",
}


def load() -> None:
    loader.init_plugin_loader()
    # A second call would warn that the first has happened.
    ansible.cli.init_plugin_loader = lambda *_: None
    for kind, names in PLUGINS.items():
        for name in names.split():
            getattr(loader, f"{kind}_loader").get(name, class_only=True)
    gc.freeze()


def run(request: dict[str, Any], errors: int) -> None:
    os.chdir(request["cwd"])
    os.environ.update(request["env"])
    nothing = os.open(os.devnull, os.O_RDWR)
    for source, stream in enumerate([nothing, nothing, errors]):
        os.dup2(stream, source)
    signal.alarm(request["seconds"])
    PlaybookCLI.cli_executor(["ansible-playbook", *request["args"]])


def main() -> None:
    load()
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as errors:
            if (child := os.fork()) == 0:
                run(json.loads(line), errors.fileno())
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            errors.seek(0)
            print(json.dumps([status, errors.read()]), flush=True)


if __name__ == "__main__":
    main()
