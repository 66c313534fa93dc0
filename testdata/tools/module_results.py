#!/usr/bin/env python3
"""Hold playproof's idea of what modules return against real runs of them.

    module_results.py record  --cache DIR --ansible DIR     only the runs that are not yet in the cache
    module_results.py compare --cache DIR --binary PLAYPROOF
    module_results.py run     --cache DIR --ansible DIR --binary PLAYPROOF

The tasks are in module_results.yml. README.md describes the rest.
"""

import argparse
import json
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import yaml

from analysis import analyze
from conformance import Json, play
from difftest.project import Project

KeyPath = tuple[str | int, ...]

TASKS = Path(__file__).with_suffix(".yml")
FILES = ["text", "parts/two", "script.sh", "page.j2", "bundle.tar", "bundle.zip"]
"""What `prepare` makes on the controller. The analyzed project has these from the start."""
TESTS = ["changed", "failed", "skipped", "unreachable"]
DEEPEST = 4
NOT_ENTERED = {"invocation", "diff", "exception", "warnings", "deprecations", "async_result", "ansible_loop"}
SECONDS = 3600
DISAGREEMENTS = {("absent", "proven"), ("present", "fails"), ("holds", "not reached")}


@dataclass
class Recording:
    """One real run."""

    version: str
    check: bool
    results: list[tuple[str, Json, Json]]
    """Each task's module, the task, and what it registered."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["run", "record", "compare"])
    for option in ("--cache", "--ansible", "--binary"):
        parser.add_argument(option, type=lambda text: Path(text).absolute(), required=option == "--cache")
    parser.add_argument("--versions", default="2.16,2.21", help="default: %(default)s")
    parser.add_argument("--show", default="", help="also list the reads with this outcome, such as 'present, may_fail'")
    options = parser.parse_args()
    for needed, unless in [("ansible", "compare"), ("binary", "record")]:
        if options.verb != unless and getattr(options, needed) is None:
            parser.error(f"{options.verb} needs --{needed}")
    recordings = []
    for version in options.versions.split(","):
        for check in (False, True):
            path = options.cache / f"{version}{'-check' if check else ''}.json"
            if not path.exists():
                if options.verb == "compare":
                    parser.error(f"{path} is not recorded")
                options.cache.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(asdict(record(version, check, options.ansible))))
            recordings.append(Recording(**json.loads(path.read_text())))
    return 0 if options.verb == "record" else summarise(recordings, options.binary, options.show)


def tasks(modules: dict[str, list[Json]]) -> Iterator[tuple[str, Json]]:
    for module, (first, *others) in modules.items():
        variants = [first, first, first | {"when": False}, first | {"loop": [1]}, first | {"loop": [1], "when": False}]
        # An include refuses an unknown argument while the playbook loads.
        if isinstance(first[module], dict) and module not in ("include_role", "include_tasks"):
            for argument in ({"no_such_argument": 1}, {next(iter(first[module])): "{{ nowhere }}"}):
                variants.append(first | {module: first[module] | argument, "ignore_errors": True})
        yield from ((module, task) for task in variants + others)


def project(steps: list[Json], files: dict[str, Any], check: bool) -> Project:
    variables = {"ansible_async_dir": "{{ playbook_dir }}/async", "present": 1}
    site = [{"hosts": "all", "gather_facts": False, "vars": variables, "tasks": steps}]
    return Project({"hosts": "oak ansible_connection=local\n", "site.yml": site, **files}, [["--check"]] * check, [])


def record(version: str, check: bool, ansible: Path) -> Recording:
    """Every failure is ignored here, so that one play can hold all the tasks."""
    written = yaml.safe_load(TASKS.read_text())
    listed = list(tasks(written["modules"]))
    steps = [{"shell": written["prepare"], "check_mode": False}]
    steps += [task | {"register": f"result_{n}", "ignore_errors": True} for n, (_, task) in enumerate(listed)]
    steps.append({"debug": {"msg": [f"json {{{{ result_{n} | to_json }}}}" for n in range(len(listed))]}})
    with web_server() as address:
        real = project(json.loads(json.dumps(steps).replace("SERVER", address)), {}, check)
        rows, abort = play(real.case("", version), " ".join(real.args), ansible / version, [], SECONDS)
    if abort or rows[-1]["failed"]:
        sys.exit(f"Ansible {version} did not finish: {abort or rows[-2]}")
    results = [json.loads(text.removeprefix("json ")) for text in rows[-2]["message"]]
    return Recording(version, check, [(*task, result) for task, result in zip(listed, results, strict=True)])


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_response(200 if self.path == "/found" else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(b"{}")

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def web_server() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def key_paths(value: object, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The paths into a result, with the first item of each list."""
    yield path
    if len(path) < DEEPEST and not NOT_ENTERED.intersection(path):
        entries = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else []
        for key, inner in entries:
            yield from key_paths(inner, (*path, key))


def probes(result: Json, candidates: set[KeyPath]) -> Iterator[tuple[str, str, Json]]:
    """What is true of a result, what it is about, and a task that asks playproof the same."""
    present = set(key_paths(result))
    for path in sorted((path for path in candidates if path and path[:-1] in present), key=str):
        read = "result" + "".join(f"[{key!r}]" for key in path)
        yield "present" if path in present else "absent", read, {"debug": {"msg": f"{{{{ {read} }}}}"}}
    for test in TESTS:
        condition = f"result is {'' if result.get(test) else 'not '}{test}"
        yield "holds", condition, {"debug": {"msg": "{{ present }}"}, "when": condition}


def outcomes(
    recording: Recording, task: Json, result: Json, candidates: set[KeyPath], binary: Path
) -> Iterator[tuple[str, str, str]]:
    """The truth, the verdict and the subject of each probe. Its failure is ignored, so it narrows no later probe."""
    asked = list(probes(result, candidates))
    inner = [{"debug": {"msg": "inside"}}]
    files: Json = dict.fromkeys(FILES, "text\n") | {"loaded.yml": {"loaded": 1}}
    files |= {"inner.yml": inner, "roles/inner/tasks/main.yml": inner}
    files["probes.yml"] = "".join(f"- {json.dumps(probe | {'ignore_errors': True})}\n" for _, _, probe in asked)
    analyzed = project([task | {"register": "result"}, {"import_tasks": "probes.yml"}], files, recording.check)
    with tempfile.TemporaryDirectory() as scratch:
        analyzed.case("", recording.version).unpack(Path(scratch))
        report = analyze(binary, Path(scratch), ["--ansible-version", recording.version, *analyzed.args])
    reads = [read for read in report["reads"] if read["file"] == "probes.yml"]
    column = len('- {"debug": {"msg": "{{ ') + 1
    verdicts = {read["line"]: read["verdict"] for read in reads if read["column"] == column}
    for line, (truth, subject, _) in enumerate(asked, 1):
        yield truth, verdicts.get(line, "not reached"), subject


def summarise(recordings: list[Recording], binary: Path, show: str) -> int:
    seen: dict[str, set[KeyPath]] = defaultdict(lambda: {("no_such_key",), ("stdout",), ("rc",), ("msg",)})
    for recording in recordings:
        for module, _, result in recording.results:
            seen[module].update(key_paths(result))
    tally: Counter[tuple[str, str]] = Counter()
    differing = total = 0
    for recording in recordings:
        for module, task, result in recording.results:
            # A module is assumed to succeed unless its task expects a failure.
            variants = [task] if task.get("ignore_errors") or not result.get("failed") else []
            for variant in variants + ([] if task.get("ignore_errors") else [task | {"ignore_errors": True}]):
                listed = defaultdict(list)
                for truth, verdict, subject in outcomes(recording, variant, result, seen[module], binary):
                    tally[truth, verdict] += 1
                    if (truth, verdict) in DISAGREEMENTS or f"{truth}, {verdict}" == show:
                        listed[truth, verdict].append(subject)
                total += 1
                differing += not DISAGREEMENTS.isdisjoint(listed)
                for (truth, verdict), subjects in listed.items():
                    run = f"{recording.version}{' --check' if recording.check else ''}"
                    print(f"{run}: {json.dumps(variant)}: {truth}, {verdict}: {', '.join(subjects)}")
    print(f"{total - differing} of {total} tasks agree with Ansible. Their probes:")
    for (truth, verdict), count in sorted(tally.items()):
        print(f"{count:7} {truth}, {verdict}{' (a disagreement)' if (truth, verdict) in DISAGREEMENTS else ''}")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
