#!/usr/bin/env python3
"""Test playproof against real Ansible on generated projects.

    differential.py run     --cache DIR --ansible DIR --binary PLAYPROOF SEEDS    record, then compare
    differential.py record  --cache DIR --ansible DIR SEEDS                       only seeds not yet in the cache
    differential.py compare --cache DIR --binary PLAYPROOF SEEDS                  only seeds that are in the cache
    differential.py shrink  --cache DIR --ansible DIR --binary PLAYPROOF --into DIR SEEDS
    differential.py unpack  --cache DIR --into DIR SEEDS
    differential.py vocabulary --ansible DIR                                      list Ansible's keywords anew

SEEDS are numbers or ranges such as 0-149. README.md describes the rest.
"""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path

import conformance
from analysis import NoReport, alarms
from difftest import vocabulary
from difftest.compare import DISAGREEMENTS, Difference, Kind, check, compare, first_failure, report_on
from difftest.generate import generate
from difftest.project import Project, Recording
from difftest.shrink import shrink

NEEDS = {
    "run": ["cache", "ansible", "binary"],
    "record": ["cache", "ansible"],
    "compare": ["cache", "binary"],
    "shrink": ["cache", "ansible", "binary", "into"],
    "unpack": ["cache", "into"],
    "vocabulary": ["ansible"],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=NEEDS)
    parser.add_argument("seeds", nargs="*", type=seed_range)
    for option in ("--cache", "--ansible", "--binary", "--into"):
        parser.add_argument(option, type=lambda text: Path(text).absolute())
    parser.add_argument("--versions", default="2.16,2.19,2.21", help="seeds take these in turn (default: %(default)s)")
    parser.add_argument("--tries", type=int, default=80, help="projects that one shrink may run (default: %(default)s)")
    options = parser.parse_intermixed_args()
    for needed in NEEDS[options.verb]:
        if getattr(options, needed) is None:
            parser.error(f"{options.verb} needs --{needed}")
    versions = options.versions.split(",")
    if options.verb == "vocabulary":
        vocabulary.record([options.ansible / version for version in versions])
        return 0
    if not options.seeds:
        parser.error(f"{options.verb} needs seeds")
    paths = {
        seed: options.cache / versions[seed % len(versions)] / f"{seed}.json"
        for seeds in options.seeds
        for seed in seeds
    }

    if options.verb in ("run", "record"):
        for seed, path in paths.items():
            if path.exists():
                continue
            try:
                Recording.make(generate(seed, path.parent.name), path.parent.name, options.ansible).write(path)
                print(f"recorded {seed}", file=sys.stderr, flush=True)
            except TimeoutError:
                print(f"left out {seed}: Ansible did not come to an end", file=sys.stderr, flush=True)
    if options.verb == "record":
        return 0
    recordings = {seed: Recording.read(path) for seed, path in paths.items() if path.exists()}
    if not recordings:
        parser.error(f"none of these seeds is recorded in {options.cache}")
    if options.verb in ("run", "compare"):
        return summarise(recordings, len(paths), options.binary)
    for seed, recording in recordings.items():
        if options.verb == "unpack":
            unpack(recording, options.into / str(seed))
        else:
            reduce(recording, options.into / f"seed-{seed}.txt", options.ansible, options.binary, options.tries)
    return 0


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def summarise(recordings: dict[int, Recording], asked: int, binary: Path) -> int:
    comparisons = {seed: check(recording, binary) for seed, recording in recordings.items()}
    differences = {seed: comparison.differences for seed, comparison in comparisons.items()}
    tally: Counter[Kind] = Counter()
    for kind in Kind:
        for seed, found in differences.items():
            lines = [f"{kind.value}: seed {seed}: {each.task}: {each.message}" for each in found if each.kind == kind]
            tally[kind] += bool(lines)
            for line in lines:
                print(line)
    failing = sum(any(map(first_failure, recording.worlds)) for recording in recordings.values())
    print(f"{len(recordings)} of {asked} projects are recorded; Ansible fails on {failing}. Projects with:")
    print(f"{sum(each.opens_with_certainty for each in comparisons.values()):6} first finding called certain")
    for kind in Kind:
        print(f"{tally[kind]:6} {kind.value}{' (a disagreement)' if kind in DISAGREEMENTS else ''}")
    return int(any(tally[kind] for kind in DISAGREEMENTS))


def unpack(recording: Recording, folder: Path) -> None:
    recording.project.case("", recording.version).unpack(folder)
    args = shlex.join(["--ansible-version", recording.version, *recording.project.args])
    print(f"cd {shlex.quote(str(folder))} && playproof analyze {args}")
    for world in recording.worlds:
        failure = first_failure(world)
        outcome = f"{failure.task} {failure.host} | {conformance.brief(failure.message)}" if failure else "clean"
        print(f"  flags {','.join(world.raised) or 'none'}: {outcome}")


def reduce(recording: Recording, path: Path, ansible: Path, binary: Path, tries: int) -> None:
    """Shrink the project's most serious difference into a conformance case."""
    differences, version = check(recording, binary).differences, recording.version
    if not differences:
        print(f"{path.stem}: nothing to shrink")
        return
    target = min(differences, key=lambda difference: list(Kind).index(difference.kind))

    def still_differs(project: Project) -> bool:
        nonlocal tries
        try:
            report = report_on(project, version, binary)
        except NoReport:
            return target.kind == Kind.NO_REPORT
        if tries == 0 or not is_promising(report, target):
            return False
        tries -= 1
        found = compare(Recording.make(project, version, ansible), report)
        return any((each.kind, each.name) == (target.kind, target.name) for each in found)

    path.parent.mkdir(parents=True, exist_ok=True)
    title = f"Shrunk from a generated project ({target.kind.value}): {target.message}"
    conformance.record(shrink(recording.project, still_differs).case(title, version, path), ansible)


def is_promising(report: conformance.Json, target: Difference) -> bool:
    """The analyzer is far cheaper than Ansible, and its report alone rules many deletions out."""
    named = {finding["variable"] or "" for finding in alarms(report)}
    if target.kind in (Kind.FALSE_ERROR, Kind.UNHIT_WARNING):
        return target.name in named
    return target.kind != Kind.NO_REPORT and (target.kind == Kind.WRONG_HOSTS or not named - {target.name})


if __name__ == "__main__":
    sys.exit(main())
