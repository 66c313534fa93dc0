#!/usr/bin/env python3
"""Times `playproof lsp` against a cold `playproof analyze` of the same run.

The project is never written to: the run and the edits are given to the server as unsaved text.
"""

import argparse
import json
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# A variable, or a path of keys, at the start of a tag.
READ = re.compile(r"\{\{ ([A-Za-z_]\w*)(?![\w(])")
UNREACHED_STARTS = 9


class Server:
    """A client that does one thing at a time."""

    def __init__(self, program: str, project: Path, capabilities: Json | None = None) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program, "lsp"], cwd=project, stdin=pipe, stdout=pipe)
        self.counter = 0
        capabilities = {"general": {"positionEncodings": ["utf-8"]}, **(capabilities or {})}
        self.request("initialize", {"rootUri": project.as_uri(), "capabilities": capabilities})
        self.notify("initialized", {})

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: Json) -> Any:
        self.counter += 1
        self._send({"id": self.counter, "method": method, "params": params})
        response = self._read_until(lambda message: message.get("id") == self.counter)
        if "error" in response:
            sys.exit(f"{method} failed: {response['error']['message']}")
        return response["result"]

    def open(self, file: Path, text: str) -> None:
        item = {"uri": file.as_uri(), "languageId": "yaml", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})

    def change(self, file: Path, text: str) -> int:
        self.counter += 1
        document = {"uri": file.as_uri(), "version": self.counter}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        return self.counter

    def configure(self, project: Path, run: list[str]) -> None:
        self.open(project / "playproof.yml", json.dumps({"runs": {"bench": shlex.join(run)}}))

    def diagnostics(self, file: Path, version: int) -> list[Json]:
        def is_wanted(message: Json) -> bool:
            params = message.get("params", {})
            return bool(params.get("version") == version and params["uri"] == file.as_uri())

        return list(self._read_until(is_wanted)["params"]["diagnostics"])

    def diagnostics_after(self, file: Path, text: str) -> list[Json]:
        return self.diagnostics(file, self.change(file, text))

    def ask(self, feature: str, file: Path, before: str, **more: str) -> Any:
        """Asks about the position that the text `before` leads up to."""
        position = {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode())}
        place = {"textDocument": {"uri": file.as_uri()}, "position": position}
        return self.request(f"textDocument/{feature}", place | more)

    def settle(self) -> None:
        """Returns when the diagnostics are up to date."""
        self.request("workspace/executeCommand", {"command": "playproof.status"})

    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024

    def stop(self) -> None:
        self.request("shutdown", {})
        self.notify("exit", {})
        self.process.wait()

    def _send(self, message: Json) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _read_until(self, wanted: Callable[[Json], bool]) -> Json:
        assert self.process.stdout
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            message: Json = json.loads(self.process.stdout.read(int(header.partition(b":")[2])))
            if wanted(message):
                return message
        sys.exit("the server has stopped")


class Timings(dict[str, list[float]]):
    def take(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        self.setdefault(name, []).append((time.perf_counter() - start) * 1000)
        return result

    def median(self, name: str) -> float:
        return statistics.median(self[name])


def analyze(program: str, project: Path, run: list[str]) -> bytes:
    command = [program, "analyze", "--format", "json", *run]
    done = subprocess.run(command, cwd=project, stdout=subprocess.PIPE, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{shlex.join(command)} could not analyze")
    return done.stdout


def proven_reads(program: str, project: Path, run: list[str]) -> dict[Path, list[re.Match[str]]]:
    """The reads of the form `{{ name`, by file."""
    reads = json.loads(analyze(program, project, [*run, "--show", "all"]))["reads"]
    places = {(read["file"], read["line"], read["column"]) for read in reads if read["verdict"] == "proven"}
    found: dict[Path, list[re.Match[str]]] = {}
    for name in sorted({name for name, _, _ in places}):
        text = (project / name).read_text()
        for read in READ.finditer(text):
            before = text[: read.start(1)]
            if (name, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1) in places:
                found.setdefault(project / name, []).append(read)
    return found


def measure(program: str, project: Path, run: list[str], files: int, edits: int) -> tuple[Timings, list[float]]:
    """Returns the timings, and the memory after each tenth edit."""
    reads, chance = proven_reads(program, project, run), random.Random(1)
    if not reads:
        sys.exit("the run has no proven read of the form {{ name }}")
    chosen = chance.sample(list(reads), min(files, len(reads)))
    server, timings, memory = Server(program, project), Timings(), list[float]()
    server.configure(project, run)
    for file in chosen:
        server.open(file, file.read_text())
    server.settle()
    for turn in range(edits // 2):
        file = chosen[turn % len(chosen)]
        read = chance.choice(reads[file])
        before, after = read.string[: read.start(1)], read.string[read.end(1) :]
        # A misspelling that has not been seen before, then its repair.
        for name in (f"{read[1]}_{turn}", read[1]):
            timings.take("edit to diagnostics", server.diagnostics_after, file, before + name + after)
            # This one waits for the file's survey, which a person's pause would have covered.
            timings.take("first hover after the diagnostics", server.ask, "hover", file, before + name)
            if not timings.take("hover", server.ask, "hover", file, before + name):
                sys.exit(f"no hover for {name} in {file}")
            server.settle()
        # As when typing: the question follows the keystroke at once.
        server.change(file, before + read[1][0] + after)
        if not timings.take("completion", server.ask, "completion", file, before + read[1][0]):
            sys.exit(f"no completion for {read[1]} in {file}")
        server.change(file, read.string)
        # The answers leave the server with nothing to do in the background.
        server.ask("hover", file, before + read[1])
        server.settle()
        if turn % 5 == 4:
            memory.append(server.megabytes())
        # In between the others, so that both meet the same load on the machine.
        timings.take("cold analyze", analyze, program, project, run)
    server.stop()
    return timings, memory


def measure_unreached(program: str, project: Path, run: list[str], file: Path, timings: Timings) -> None:
    """From the start of a new server, so the time includes the run that does not reach the file."""
    text = file.read_text()

    def start() -> Server:
        server = Server(program, project)
        server.configure(project, run)
        server.open(file, text)
        if not any(found["code"] == "witness" for found in server.diagnostics(file, 0)):
            sys.exit(f"the first diagnostics of {file} name no witness")
        return server

    for turn in range(UNREACHED_STARTS):
        server = timings.take("first diagnostics, unreached file", start)
        for name in (f"misspelt_{turn}", f"mistyped_{turn}"):
            server.settle()
            found = timings.take("edit, unreached file", server.diagnostics_after, file, f"{text}{{{{ {name} }}}}\n")
            if not any(name in each["message"] for each in found):
                sys.exit(f"no diagnostic for {name} in {file}")
        server.stop()
        timings.take("cold analyze", analyze, program, project, run)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--playproof", default="target/release/playproof", type=os.path.abspath, help="the program")
    parser.add_argument("--edits", default=1000, type=int, help="how many edits to time (at least 10)")
    parser.add_argument("--files", default=50, type=int, help="how many of the run's files to edit, drawn at random")
    parser.add_argument("--unreached", type=Path, help="a template of the project that the run does not reach")
    parser.add_argument("project", type=Path, help="the folder in which the run starts")
    parser.add_argument("run", nargs=argparse.REMAINDER, help="the arguments of `playproof analyze`")
    options = parser.parse_args()
    if options.edits < 10:
        parser.error("--edits must be at least 10")
    project = options.project.resolve()
    timings, memory = measure(options.playproof, project, options.run, options.files, options.edits)
    goals = {
        "edit to diagnostics": 0.15,
        "first hover after the diagnostics": 0.15,
        "hover": 1 / 20,
        "completion": 1 / 20,
    }
    if options.unreached:
        measure_unreached(options.playproof, project, options.run, project / options.unreached, timings)
        goals |= {"first diagnostics, unreached file": 3, "edit, unreached file": 0.15}

    cold = timings.median("cold analyze")
    rows = [(name, f"{timings.median(name):.1f} ms", timings.median(name) / cold, goals[name]) for name in goals]
    grown = f"{memory[0]:.0f} MB, then {memory[-1]:.0f} MB"
    rows.append((f"memory after 10 and {options.edits} edits", grown, memory[-1] / memory[0], 1.5))
    print(f"| Measure | Result | Ratio | Goal |\n| --- | --- | --- | --- |\n| cold analyze | {cold:.1f} ms | | |")
    for name, result, ratio, goal in rows:
        print(f"| {name} | {result} | {ratio:.3f} | {goal:g}{'' if ratio <= goal else ', missed'} |")
    others = {
        "edit to diagnostics, 90th percentile": statistics.quantiles(timings["edit to diagnostics"], n=10)[-1],
    }
    for name, taken in others.items():
        print(f"| {name} | {taken:.1f} ms | {taken / cold:.3f} | |")
    return 0 if all(ratio <= goal for _, _, ratio, goal in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
