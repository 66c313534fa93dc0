#!/usr/bin/env python3
"""Renames a variable through `playproof lsp`, in a copy of a project, and checks that `check` says the same after it.

It prints how long the rename took, and the files in which the old name is left.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse

from editor import Json, Server


def check(program: str, project: Path, names: dict[str, str]) -> tuple[Counter[str], Json]:
    """The findings and blind spots, with `names` replaced in them, and the counts."""
    done = subprocess.run([program, "check", "--format", "json"], cwd=project, stdout=subprocess.PIPE, check=False)
    report = json.loads(done.stdout)
    fields = ("file", "line", "severity", "rule", "message", "what")
    lines = [" ".join(str(each.get(field)) for field in fields) for each in report["findings"] + report["not_checked"]]
    return Counter(re.sub(r"\w+", lambda word: names.get(word[0], word[0]), line) for line in lines), report["summary"]


def rename(program: str, project: Path, file: Path, old: str, new: str) -> Json:
    text = file.read_text()
    found = re.search(rf"^{old}\b", text, re.M) or sys.exit(f"no line of {file} starts with {old}")
    capabilities = {
        "workspace": {"workspaceEdit": {"documentChanges": True}},
        "textDocument": {"rename": {"honorsChangeAnnotations": True}},
    }
    server = Server(program, project, capabilities)
    server.open(file, text)
    edit: Json = server.ask("rename", file, text[: found.start()], newName=new)
    server.stop()
    return edit


def apply(edit: Json) -> Counter[str]:
    """Returns how many edits each file has."""
    changes = edit.get("changes") or {each["textDocument"]["uri"]: each["edits"] for each in edit["documentChanges"]}
    for uri, edits in changes.items():
        file = Path(unquote(urlparse(uri).path))
        lines = file.read_bytes().splitlines(keepends=True)
        for each in sorted(edits, key=lambda each: -each["range"]["start"]["character"]):
            start, end = each["range"]["start"], each["range"]["end"]
            line = lines[start["line"]]
            lines[start["line"]] = line[: start["character"]] + each["newText"].encode() + line[end["character"] :]
        file.write_bytes(b"".join(lines))
    return Counter({uri: len(edits) for uri, edits in changes.items()})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--playproof", default="target/release/playproof", type=os.path.abspath, help="the program")
    parser.add_argument("project", type=Path)
    parser.add_argument(
        "file", type=Path, help="a file of the project that defines the variable, at the start of a line"
    )
    parser.add_argument("old")
    parser.add_argument("new")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(options.project, Path(scratch).resolve() / "project", symlinks=True)
        before, counts_before = check(options.playproof, project, {options.old: options.new})
        started = time.perf_counter()
        edit = rename(options.playproof, project, project / options.file, options.old, options.new)
        taken, edits = time.perf_counter() - started, apply(edit)
        print(f"{edits.total()} edits in {len(edits)} files, in {taken:.1f} s", flush=True)
        for annotation in edit.get("changeAnnotations", {}).values():
            print(f"asked first: {annotation['label']}: {annotation.get('description')}", flush=True)
        subprocess.run(["grep", "-rlw", options.old, "."], cwd=project, check=False)
        after, counts_after = check(options.playproof, project, {})
    for sign, lines in (("-", before - after), ("+", after - before)):
        print("".join(f"{sign} {line}\n" for line in lines), end="")
    print(f"before: {counts_before}\nafter:  {counts_after}")
    return int((before, counts_before) != (after, counts_after))


if __name__ == "__main__":
    sys.exit(main())
