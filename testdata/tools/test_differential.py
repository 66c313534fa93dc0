"""The comparison, on made-up records and reports; the generator; the shrinker. No Ansible is needed."""

import unittest

import yaml

from conformance import Json
from difftest import vocabulary
from difftest.compare import Kind, compare
from difftest.generate import generate
from difftest.project import Project, Recording, World
from difftest.shrink import shrink

SITE = """\
- hosts: all
  tasks:
    - debug:
        msg: "{{ first }}"
    - debug:
        msg: "{{ second }}"
    - debug:
        msg: "{{ third }}"
"""
PROJECT = Project({"site.yml": SITE, "group_vars/all.yml": 'second: "{{ inner }}"\n'}, [], [])


def row(line: int, message: str = "", host: str = "web1", status: str = "failed") -> Json:
    return {"status": status if message else "ok", "task": f"site.yml:{line}", "host": host, "message": message}


def world(*rows: Json) -> World:
    return World([], [*rows, {"status": "end", "failed": [r["host"] for r in rows if r["status"] == "failed"]}], "")


def finding(line: int, severity: str = "error", host: str = "web1") -> Json:
    task = {"file": "site.yml", "line": line}
    return {"severity": severity, "variable": "x", "message": "", "task": task, "hosts": [host]}


def read(file: str, line: int, column: int, verdict: str) -> Json:
    return {
        "file": file,
        "line": line,
        "column": column,
        "end_line": line,
        "end_column": column + 5,
        "verdict": verdict,
    }


def kinds(worlds: list[World], findings: list[Json], *reads: Json) -> list[Kind]:
    return [each.kind for each in compare(Recording(PROJECT, "2.21", worlds), {"findings": findings, "reads": reads})]


FAILS_AT_SECOND = world(row(3), row(5, "'inner' is undefined"))
CLEAN = world(row(3), row(5), row(7))


class Comparison(unittest.TestCase):
    def test_a_reported_failure_agrees(self) -> None:
        self.assertEqual(kinds([FAILS_AT_SECOND], [finding(5)]), [])
        self.assertEqual(kinds([FAILS_AT_SECOND, CLEAN], [finding(5, "warning")]), [])

    def test_an_unreported_failure_goes_by_the_verdict_of_its_reads(self) -> None:
        for reads, kind in [
            ([read("site.yml", 6, 18, "proven")], Kind.FALSE_PROOF),
            ([read("site.yml", 4, 18, "unknown"), read("site.yml", 8, 18, "unknown")], Kind.FALSE_PROOF),
            ([read("site.yml", 6, 18, "unknown")], Kind.UNKNOWN),
            ([read("group_vars/all.yml", 1, 13, "unknown")], Kind.UNKNOWN),
            ([read("group_vars/all.yml", 1, 13, "fails")], Kind.UNREPORTED),
        ]:
            self.assertEqual(kinds([FAILS_AT_SECOND], [], *reads), [kind])

    def test_only_the_first_failure_counts(self) -> None:
        twice = world(row(3, "'first' is undefined"), row(5, "'inner' is undefined", "db1"))
        self.assertEqual(kinds([twice], [finding(3)]), [])

    def test_an_expected_failure_is_not_the_first(self) -> None:
        probed = world(row(3, "non-zero return code", status="ignored"), row(5, "list object has no element 2"))
        self.assertEqual(kinds([probed], []), [Kind.FALSE_PROOF])

    def test_a_note_covers_only_a_handled_failure(self) -> None:
        ignored = world(row(5, "'inner' is undefined", status="ignored"))
        self.assertEqual(kinds([ignored], [finding(5, "note")]), [])
        self.assertEqual(kinds([FAILS_AT_SECOND], [finding(5, "note")]), [Kind.FALSE_PROOF])

    def test_an_error_must_be_hit_unless_a_failure_comes_first(self) -> None:
        self.assertEqual(kinds([CLEAN], [finding(7)]), [Kind.FALSE_ERROR])
        self.assertEqual(kinds([CLEAN], [finding(7, "warning")]), [Kind.UNHIT_WARNING])
        self.assertEqual(kinds([FAILS_AT_SECOND], [finding(3), finding(5)]), [Kind.FALSE_ERROR])
        self.assertEqual(kinds([FAILS_AT_SECOND], [finding(5), finding(7)]), [])

    def test_a_certain_first_finding_must_be_hit_in_every_world(self) -> None:
        certain = [{**finding(5), "certain": True}]
        self.assertEqual(kinds([FAILS_AT_SECOND, FAILS_AT_SECOND], certain), [])
        self.assertEqual(kinds([FAILS_AT_SECOND, CLEAN], certain), [Kind.FALSE_CERTAINTY])
        fails_later = world(row(3), row(5), row(7, "non-zero return code"))
        self.assertIn(Kind.FALSE_CERTAINTY, kinds([FAILS_AT_SECOND, fails_later], certain))
        fails_sooner = world(row(3, "non-zero return code"))
        self.assertEqual(kinds([FAILS_AT_SECOND, fails_sooner], certain), [Kind.OTHER_FAILURE, Kind.FORESTALLED])

    def test_hosts_are_compared(self) -> None:
        one_host = world(row(5, host="db1"), row(5, "'inner' is undefined"))
        self.assertEqual(kinds([one_host], [finding(5, host="db1")]), [Kind.WRONG_HOSTS] * 2)


class Generation(unittest.TestCase):
    def test_a_seed_gives_one_project_of_valid_yaml(self) -> None:
        for seed in range(20):
            project = generate(seed, "2.21")
            self.assertEqual(project, generate(seed, "2.21"))
            self.assertEqual(yaml.safe_load(project.texts()["site.yml"]), project.files["site.yml"])

    def test_no_word_of_ansible_is_left_out(self) -> None:
        used = {word for seed in range(1500) for word in vocabulary.used(generate(seed, "2.21"))}
        self.assertEqual(vocabulary.wanted() - used, set())

    def test_each_rescued_module_fails_in_one_copy_and_no_line_moves(self) -> None:
        copies = 0
        for project in (generate(seed, "2.21") for seed in range(200)):
            for variant in project.with_a_failing_module():
                copies += 1
                lines = ["".join(each.texts().values()).splitlines() for each in (project, variant)]
                self.assertEqual(sum(old != new for old, new in zip(*lines, strict=True)), 1)
        self.assertGreater(copies, 5)

    def test_shrinking_keeps_only_what_matters(self) -> None:
        include = {"include_tasks": "tasks/steps_1.yml", "when": ["enabled"]}
        files = {
            "site.yml": [{"hosts": "all", "vars": {"port_4": 1}, "tasks": [{"include_tasks": "steps_2.yml"}, include]}],
            "tasks/steps_1.yml": [{"debug": {"msg": "noise"}}, {"debug": {"msg": "culprit"}, "tags": ["slow"]}],
            "steps_2.yml": [{"debug": {"msg": "noise"}}],
        }
        small = shrink(Project(files, [["--check"]], ["A"]), lambda project: "culprit" in str(project.files))
        expected = {
            "site.yml": [{"hosts": "all", "tasks": [{"include_tasks": "tasks/steps_1.yml"}]}],
            "tasks/steps_1.yml": [{"debug": {"msg": "culprit"}}],
        }
        self.assertEqual(small, Project(expected, [], []))
