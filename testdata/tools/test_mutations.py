"""The choice and the judging of mutations, with a stand-in for the analyzer."""

import re
import tempfile
import unittest
from pathlib import Path
from random import Random

from conformance import Json
from mutations import choose, survival

FILES = {
    "group_vars/all.yml": "single: 1\r\ndouble: 2\r\ntested: 3\r\n",
    "host_vars/web1.yml": "double: 3\n",
    "site.yml": "- hosts: all\n  tasks:\n    - debug:\n        msg: é{{ single }} {{ double }} {{ tested | d }}\n",
}


class Mutations(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in FILES.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_bytes(text.encode())
        self.baseline = self.analyze()
        self.mutations = choose(self.root, self.baseline, ["site.yml"], Random(1), 30)

    def analyze(self) -> Json:
        defined = re.findall(r"(\w+):", (self.root / "group_vars/all.yml").read_text())
        report: Json = {"reads": [], "findings": [], "not_checked": []}
        for match in re.finditer(r"{{ (\w+)( \|)?", (self.root / "site.yml").read_text().splitlines()[3]):
            at = {
                "file": "site.yml",
                "line": 4,
                "column": match.start(1) + 1,
                "end_line": 4,
                "end_column": match.end(1),
            }
            verdict = "proven" if match[1] in defined else "fails"
            report["reads"].append(at | {"verdict": verdict, "reason": None, "guarded": bool(match[2])})
            if verdict == "fails":
                report["findings"].append(
                    at | {"rule": "undefined-variable", "severity": "error", "variable": match[1]}
                )
        return report

    def test_only_unguarded_reads_and_only_definitions_are_chosen(self) -> None:
        chosen = sorted((mutation.kind, mutation.old) for mutation in self.mutations)
        self.assertEqual(chosen, [("deletion", "single"), ("misspelling", "double"), ("misspelling", "single")])

    def test_each_is_reported_and_then_undone(self) -> None:
        self.assertEqual([survival(each, self.root, self.baseline, self.analyze) for each in self.mutations], [""] * 3)
        self.assertEqual({name: (self.root / name).read_bytes().decode() for name in FILES}, FILES)

    def test_a_blind_or_silent_analyzer_leaves_survivors(self) -> None:
        for mutation in self.mutations:
            self.assertEqual(survival(mutation, self.root, self.baseline, lambda: self.baseline), "still proven")
            silent = survival(mutation, self.root, self.baseline, lambda: self.analyze() | {"findings": []})
            self.assertIn("no new finding", silent)
