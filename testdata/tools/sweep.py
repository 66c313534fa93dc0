#!/usr/bin/env python3
"""Cross every filter, test, method and lookup with arguments of every kind, and compare playproof with Ansible."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from crossing.compare import Difference, compare
from crossing.record import answers
from crossing.rows import calls, left_out, rows

ROWS_PER_PLAY = 200


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, metavar="DIR", help="holds Ansible's answers")
    parser.add_argument("--ansible", type=Path, metavar="DIR", help="holds a venv for each version")
    parser.add_argument("--binary", type=Path, help="without it, only record")
    parser.add_argument("--versions", nargs="+", default=["2.16", "2.21"], metavar="X.Y")
    parser.add_argument("--only", default="", metavar="REGEX", help="sweep the calls that match")
    parser.add_argument("--all", action="store_true", help="also list the differences that are no disagreement")
    args = parser.parse_args()

    chosen = [row for call in calls() if re.search(args.only, call) for row in rows(call)]
    counts: Counter[Difference] = Counter()
    for version in args.versions:
        known = answers(chosen, version, args.cache, args.ansible and args.ansible.resolve())
        if absent := left_out(known["plugins"]):
            sys.exit(f"calls.txt has no line for: {', '.join(absent)}")
        for start in range(0, len(chosen) if args.binary else 0, ROWS_PER_PLAY):
            batch = chosen[start : start + ROWS_PER_PLAY]
            for difference, row, outcome in compare(batch, known["answers"], args.binary.resolve(), version):
                counts[difference] += 1
                if difference.is_disagreement or args.all:
                    print(f"{version}: {difference.value}: {row.expression}  # Ansible: {outcome}", flush=True)
    disagreements = sum(count for difference, count in counts.items() if difference.is_disagreement)
    print(f"{len(chosen)} rows on {' and '.join(args.versions)}: {disagreements} disagreements")
    for difference in Difference:
        print(f"{counts[difference]:8} {difference.value}")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
