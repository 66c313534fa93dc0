#!/usr/bin/env python3
"""Break a project one read at a time, and check that playproof notices.

    mutations.py --binary PLAYPROOF [--seed N] [--count N] [--cwd FOLDER] PROJECT -- ARGS...

ARGS are those of `playproof analyze`, run in a temporary copy of PROJECT: name the project's own files by relative
paths, and any others by absolute ones. README.md describes the mutations.
"""

import argparse
import os
import re
import shutil
import string
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import yaml

from analysis import NoReport, alarms, analyze, extent
from conformance import Json

REQUIRED_SHARE = 0.98
SOURCE_SUFFIXES = {"", ".yml", ".yaml", ".json", ".ini", ".j2", ".cfg", ".py"}
VARIABLE = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?![\w(])")
DEFINITION = re.compile(
    r"""(?:register|loop_var|index_var):\s*["']?(\w+)|\bfor (?:\w+, ?)*(\w+) in\b|\b(\w+)["']?(?: *:(?!\S)| *=(?!=))"""
)
"""Anything that looks as though it gives a name a value. Too many matches only rule a deletion out."""
VARIABLE_MAPS = {"vars", "set_fact", "ansible.builtin.set_fact"}


@dataclass(frozen=True)
class Mutation:
    """Writes `new` over `old`, which starts at `offset` of `file`. No line moves."""

    kind: str
    read: Json
    file: str
    offset: int
    old: str
    new: str

    @property
    def undefined(self) -> str:
        return self.new if self.kind == "misspelling" else self.old


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", required=True, type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--cwd", type=Path, default=Path(), help="the folder of PROJECT in which to run")
    parser.add_argument("project", type=Path)
    parser.add_argument("args", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / options.project.resolve().name
        shutil.copytree(options.project, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))

        def run() -> Json:
            report = analyze(options.binary, root / options.cwd, options.args)
            for item in report["reads"] + report["findings"]:
                item["file"] = os.path.normpath(options.cwd / (item["file"] or ""))
            return report

        try:
            baseline = run()
        except NoReport as error:
            sys.exit(f"no report on the unchanged project: {error}")
        mutations = choose(root, baseline, options.args, Random(options.seed), options.count)
        if not mutations:
            sys.exit("the unchanged project has no proven, unguarded read")
        reported: Counter[str] = Counter()
        for mutation in mutations:
            if why := survival(mutation, root, baseline, run):
                where = "{file}:{line}:{column}".format(**mutation.read)
                print(f"survivor: {where}: {mutation.kind} of `{mutation.old}` in {mutation.file}: {why}", flush=True)
            else:
                reported[mutation.kind] += 1
    tried, share = Counter(mutation.kind for mutation in mutations), reported.total() / len(mutations)
    kinds = ", ".join(f"{kind}s: {reported[kind]}/{count}" for kind, count in tried.items())
    print(f"{reported.total()}/{len(mutations)} mutations reported, {share:.1%} ({kinds})")
    return int(share < REQUIRED_SHARE)


def choose(root: Path, baseline: Json, args: list[str], random: Random, count: int) -> list[Mutation]:
    """A third are deletions, as far as the project has names with one definition."""
    files = {str(path.relative_to(root)): text_of(path) for path in sources(root)}
    others = [text_of(path) for path in sources_outside(args)] + args
    words = {word for text in [*files.values(), *others] for word in re.findall(r"\w+", text)}
    definitions: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for file, text in [*files.items(), *(("", text) for text in others)]:
        for match in DEFINITION.finditer(text):
            group = match.lastindex or 0
            definitions[match[group]].append((file, match.start(group)))

    reads: list[tuple[Json, re.Match[str]]] = []
    for read in baseline["reads"]:
        text = files.get(read["file"], "")
        if variable := VARIABLE.match(text, extent(read, text).start):
            reads.append((read, variable))
    # Without a name that something tests, the run takes another branch and need not fail.
    optional = {variable[0] for read, variable in reads if read["guarded"]}
    reads = [(read, variable) for read, variable in reads if read["verdict"] == "proven" and not read["guarded"]]
    random.shuffle(reads)

    deletions: dict[str, Mutation] = {}
    for read, variable in reads:
        name = variable[0]
        if len(deletions) == count // 3:
            break
        # Ansible itself may supply a name with its prefix.
        if name not in deletions and name not in optional and not name.startswith("ansible_"):
            match definitions[name]:
                case [(file, offset)] if file and offset in variable_offsets(file, files[file]):
                    unrelated = "".join(random.choices(string.ascii_lowercase, k=len(name)))
                    deletions[name] = Mutation("deletion", read, file, offset, name, unrelated)
    random.shuffle(reads)
    misspellings = [
        Mutation("misspelling", read, read["file"], variable.start(), variable[0], misspelt(variable[0], words, random))
        for read, variable in reads[: count - len(deletions)]
    ]
    return [*misspellings, *deletions.values()]


def survival(mutation: Mutation, root: Path, baseline: Json, run: Callable[[], Json]) -> str:
    """Why the mutation counts as missed; empty if it is reported."""
    path = root / mutation.file
    original, text = path.read_bytes(), text_of(path)
    changed = text[: mutation.offset] + mutation.new + text[mutation.offset + len(mutation.old) :]
    path.write_bytes(changed.encode(errors="surrogateescape"))
    try:
        report = run()
    except NoReport as error:
        return f"no report: {error}"
    finally:
        path.write_bytes(original)
    now = next((read for read in report["reads"] if position(read) == position(mutation.read)), None)
    if now and now["verdict"] == "proven":
        return "still proven"
    before = {(finding["rule"], finding["variable"], position(finding)) for finding in alarms(baseline)}
    new = [f for f in alarms(report) if (f["rule"], f["variable"], position(f)) not in before]
    if any(finding["variable"] == mutation.undefined for finding in new):
        return ""
    state = f"{now['verdict']} ({now['reason']})" if now else "not reached"
    if any(mutation.undefined in spot["names"] for spot in report["not_checked"]):
        return f"a blind spot lists `{mutation.undefined}` among the names that are taken to come from it"
    return f"the read is {state}, and no new finding names `{mutation.undefined}`"


def position(item: Json) -> tuple[object, ...]:
    return item["file"], item["line"], item["column"]


def misspelt(name: str, taken: set[str], random: Random) -> str:
    """Doubles letters until the project does not have the word."""
    while name in taken:
        at = random.randrange(len(name))
        name = name[: at + 1] + name[at:]
    return name


def variable_offsets(file: str, text: str) -> set[int]:
    """Where a YAML file names the variables that it defines."""
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:
        return set()

    def walk(node: yaml.Node, holds_variables: bool) -> Iterator[int]:
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                yield from walk(item, False)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if holds_variables or key.value == "register":
                    yield (key if holds_variables else value).start_mark.index
                else:
                    yield from walk(value, str(key.value) in VARIABLE_MAPS)

    is_vars_file = not {"defaults", "vars", "group_vars", "host_vars"}.isdisjoint(Path(file).parts)
    return set(walk(top, is_vars_file)) if top else set()


def sources(folder: Path) -> list[Path]:
    """Links are left out: the report names their targets, and one may lead out of the copy."""
    paths = folder.rglob("*")
    return sorted(path for path in paths if path.suffix in SOURCE_SUFFIXES and path.is_file() and not path.is_symlink())


def sources_outside(args: Iterable[str]) -> Iterator[Path]:
    """The inventories and files of extra vars that are not in the project, with the variables beside them."""
    for path in (Path(arg.removeprefix("@")) for arg in args if arg.startswith(("/", "@/"))):
        if path.is_dir():
            yield from sources(path)
        elif path.is_file():
            yield from [path, *sources(path.parent / "group_vars"), *sources(path.parent / "host_vars")]


def text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


if __name__ == "__main__":
    sys.exit(main())
