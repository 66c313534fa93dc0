"""Generates a small project from a seed: its inventory, command line and plays."""

import json
from dataclasses import replace
from random import Random
from typing import Any

from conformance import Json
from difftest.expressions import Expressions
from difftest.model import NOBODY, Condition, Hosts, Model, Place, Rank
from difftest.project import Project
from difftest.tasks import MODULE_COST, MODULES, Run, Tasks

INVENTORIES = [
    {"web": ["web1"], "db": ["db1"]},
    {"web": ["web1", "web2"], "db": ["db1"]},
    {"web": ["web1", "both1"], "db": ["both1", "db1"]},
    {"web": ["web1", "web2"], "db": ["db1", "db2"]},
]
BUDGETS = [36, 20, 12]
"""By the number of flags, each of which doubles the runs."""
FAULTY_SHARE = 0.6
"""Some planted faults turn out harmless, which leaves about half of the projects clean."""


def generate(seed: int, version: str) -> Project:
    return Generator(Random(seed), version).project()


class Generator:
    def __init__(self, random: Random, version: str, groups: dict[str, list[str]] | None = None) -> None:
        self.random = random
        groups = groups or random.choices(INVENTORIES, [4, 3, 2, 1])[0]
        self.groups = groups | {"all": list(dict.fromkeys(groups["web"] + groups["db"]))}
        self.files: dict[str, Any] = {"hosts": "", "site.yml": [], "group_vars/all.yml": {}}
        self.expressions = Expressions(random, Model(self.groups), self.files)
        self.chance = self.expressions.chance
        self.flags = ["A", "B"][: random.choices([0, 1, 2], [63, 34, 3])[0]]
        budget = BUDGETS[len(self.flags)]
        self.run = Run(
            version=tuple(map(int, version.split("."))),
            tags="deploy" if self.chance(0.12) else "",
            skip_tags="slow" if self.chance(0.12) else "",
            check=self.chance(0.12),
            budget=budget,
            fault_at=random.uniform(0.35, 0.95) * budget if self.chance(FAULTY_SHARE) else None,
        )
        self.tasks = Tasks(self.expressions, self.run)
        self.options: list[list[str]] = []
        self.allowed = self.expressions.everyone

    def project(self) -> Project:
        self.inventory()
        self.command_line()
        count = self.random.choice([1, 2, 2, 3])
        for number in range(1, count + 1):
            play = self.play(first=number == 1, last=number == count, until=self.run.budget * number / count)
            if "validate_argspec" not in play and self.chance(0.1):
                name = f"{self.expressions.fresh('play')}.yml"
                self.files[name], play = [play], {"import_playbook": name}
            self.files["site.yml"].append(play)
        return Project({path: data for path, data in self.files.items() if data}, self.options, self.flags)

    def known(self, text: str, hosts: list[str] | Hosts) -> Condition:
        condition = Condition(text, frozenset(hosts), self.expressions.everyone.difference(hosts))
        self.expressions.conditions.append(condition)
        return condition

    def inventory(self) -> None:
        define, everyone = self.expressions.define, self.expressions.everyone
        define(self.files["group_vars/all.yml"], Rank.ALL, Place(everyone))
        for group in ("web", "db"):
            members = self.groups[group]
            self.files["hosts"] += f"[{group}]\n" + "".join(f"{host}\n" for host in members)
            text = self.random.choice([f"'{group}' in group_names", f"inventory_hostname in groups['{group}']"])
            place = Place(everyone).under(self.known(text, members))
            if self.chance(0.7):
                define(self.files.setdefault(f"group_vars/{group}.yml", {}), Rank.GROUP, place)
        self.files["hosts"] += "[all:vars]\nansible_connection=local\n"
        host = self.random.choice(self.groups["all"])
        place = Place(everyone).under(self.known(f"inventory_hostname == '{host}'", [host]))
        if self.chance(0.6):
            define(self.files.setdefault(f"host_vars/{host}.yml", {}), Rank.HOST, place)
        self.known("inventory_hostname == groups['web'][0]", self.groups["web"][:1])

    def command_line(self) -> None:
        everyone, groups, run = self.expressions.everyone, self.groups, self.run
        self.files["group_vars/all.yml"]["enabled"] = False
        if self.chance(0.25):
            state = self.chance(0.6)
            self.options.append(["-e", f"enabled={'yes' if state else 'no'}"])
            self.known("enabled | bool", everyone if state else NOBODY)
        else:
            self.files.setdefault("group_vars/db.yml", {})["enabled"] = True
            self.known("enabled", groups["db"])
        if self.chance(0.2):
            extra: Json = {}
            self.expressions.define(extra, Rank.EXTRA, Place(everyone))
            self.options.append(["-e", json.dumps(extra)])
        if self.chance(0.3):
            pattern, self.allowed = self.pattern()
            self.options.append(["--limit", pattern])
        if run.check:
            self.options.append(["--check"])
            self.known("not ansible_check_mode", NOBODY)
        self.options += [[option, tag] for option, tag in [("--tags", run.tags), ("--skip-tags", run.skip_tags)] if tag]

    def pattern(self) -> tuple[str, Hosts]:
        web, db, hosts = (self.groups[name] for name in ("web", "db", "all"))
        host = self.random.choice(hosts)
        others = [other for other in hosts if other != host]
        patterns = [("web", web), ("db", db), (host, [host]), (f"all:!{host}", others), ("web[0]:db", web[:1] + db)]
        pattern, matched = self.random.choice(patterns)
        return pattern, frozenset(matched)

    def play(self, first: bool, last: bool, until: float) -> Json:
        expressions, tasks, model = self.expressions, self.tasks, self.expressions.model
        if (first and self.flags) or self.chance(0.5):
            pattern, hosts = "all", frozenset(self.groups["all"])
        else:
            pattern, hosts = ("localhost", frozenset(["localhost"])) if self.chance(0.12) else self.pattern()
        play: Json = {"hosts": pattern, "gather_facts": False, "vars": {}}
        place = Place(hosts & self.allowed)
        serial = len(place.hosts) > 1 and self.chance(0.2)
        if serial:
            play["serial"] = 1 if len(place.hosts) == 2 else self.random.choice([1, 2])
        model.unsettled = len(model.symbols) if serial else None
        if self.run.tags and self.chance(0.25):
            play["tags"], place = [self.run.tags], replace(place, tags=frozenset([self.run.tags]))
        if self.chance(0.5):
            place = place.seeing(expressions.define(play["vars"], Rank.PLAY, place, lexical=True))
        if self.chance(0.15):
            name = f"vars/{expressions.fresh('settings')}.yml"
            play["vars_files"] = [name]
            place = place.seeing(expressions.define(self.files.setdefault(name, {}), Rank.VARS_FILE, place, True))
        expressions.play_vars, tasks.play, tasks.handlers, tasks.exported = play["vars"], place, [], []
        self.configure(play, place, has_probes=first and bool(self.flags))

        play["pre_tasks"] = [self.probe(flag, place, serial) for flag in self.flags] if first else []
        if self.chance(0.25):
            play["pre_tasks"] += tasks.statement(place)
        play["roles"] = [tasks.role_entry(place) for _ in range(self.random.choices([0, 1, 2], [6, 3, 1])[0])]
        play["tasks"] = tasks.statement(place)
        # A play that matches no host costs nothing, so the budget alone would not end it.
        while tasks.spent < until and len(play["tasks"]) < (8 if place.hosts else 2):
            if self.chance(0.04):
                condition = expressions.condition(place)
                play["tasks"].append(tasks.forced({"meta": "end_host"}, place, condition))
                place = place.under(condition.negated())
            play["tasks"] += tasks.statement(place)
        if last and self.run.fault_at is not None:
            self.run.fault_at, expressions.fault_due = None, True
        if (last and expressions.fault_due) or self.chance(0.2):
            play["post_tasks"] = tasks.reader(place.seeing(*tasks.exported))
        play["handlers"] = tasks.handlers
        return {key: value for key, value in play.items() if value not in ([], {})}

    def configure(self, play: Json, place: Place, has_probes: bool) -> None:
        """The play's keywords that define few variables or none."""
        expressions, inert = self.expressions, self.tasks.inert
        if not has_probes and self.chance(0.15):
            play["strategy"] = self.random.choice(["free", "host_pinned", "linear"])
        if self.chance(0.08):
            play["order"] = self.random.choice(["sorted", "reverse_sorted", "reverse_inventory"])
        if self.chance(0.05):
            play["check_mode"] = self.run.check
        inert.add_to_play(play, place)
        if self.chance(0.1):
            inert.add_module_defaults(play, place)
        if self.chance(0.15):
            inert.add_connection_variable(play["vars"], place)
        if self.chance(0.05):
            play["vars_prompt"] = [{"name": expressions.fresh(), "prompt": "Which?", "default": "plain"}]
            play["vars"][expressions.fresh()] = f"{{{{ {play['vars_prompt'][0]['name']} }}}}"
        if len(place.hosts) < 3 and self.chance(0.08):
            self.gather(play, place)
        if self.run.version >= (2, 20) and self.chance(0.08):
            name = play["validate_argspec"] = expressions.fresh("spec")
            required = "nowhere" if expressions.takes_fault(place) else "enabled"
            specs = self.files.setdefault("site.meta.yml", {}).setdefault("argument_specs", {})
            specs[name] = {"options": {required: {"type": "raw", "required": True}}}

    def gather(self, play: Json, place: Place) -> None:
        arguments, paths, wrong = MODULES["setup"]
        assert isinstance(arguments, dict)
        play["gather_facts"] = True
        play |= arguments if self.chance(0.6) else {"module_defaults": {"ansible.builtin.setup": arguments}}
        self.tasks.spent += MODULE_COST * len(place.hosts)
        self.tasks.remember("ansible_facts", "fact", paths, wrong, place)

    def probe(self, flag: str, place: Place, serial: bool) -> Json:
        """Read a flag, and offer the conditions that test it."""
        name = f"probe_{flag.lower()}"
        task: Json = {"command": f"printenv {flag}", "register": name}
        if self.chance(0.7):
            task["failed_when"], tests = False, [(f"{name}.rc == 0", True), (f"{name}.rc != 0", False)]
        else:
            task["ignore_errors"], tests = True, [(f"{name} is succeeded", True), (f"{name} is failed", False)]
        if self.run.check:
            task["check_mode"] = False
        if not serial and self.chance(0.7):
            task["run_once"] = True
        self.expressions.conditions += [Condition(text, place.hosts, place.hosts, (flag, on)) for text, on in tests]
        return task | ({"tags": ["always"]} if self.run.tags else {})
