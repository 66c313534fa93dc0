"""Generates tasks, and the blocks, files and roles that hold them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from conformance import Json
from difftest.expressions import Expressions
from difftest.keywords import LOOP_CONTROL, OF_BLOCK, OF_TASK, Keywords
from difftest.model import NOBODY, Condition, Place, Rank, Symbol
from difftest.project import MAY_FAIL

MAX_DEPTH = 2
MODULE_COST = 6
"""A module costs about as much as this many actions that stay on the controller."""


@dataclass
class Run:
    """What the command line says, and how much work the project may take: a unit is one action on one host."""

    version: tuple[int, ...]
    tags: str
    skip_tags: str
    check: bool
    budget: int
    fault_at: float | None


class Tasks:
    def __init__(self, expressions: Expressions, run: Run) -> None:
        self.expressions, self.run = expressions, run
        self.random, self.chance = expressions.random, expressions.chance
        self.model, self.files = expressions.model, expressions.files
        self.inert = Keywords(expressions)
        self.spent = 0
        self.play = Place(NOBODY)
        self.handlers: list[Json] = []
        self.exported: list[Symbol] = []
        """Role variables that the rest of the play sees."""

    def some(self, place: Place, most: int) -> list[Json]:
        tasks = self.statement(place)
        for _ in range(self.random.randint(0, most - 1)):
            if self.spent < self.run.budget:
                tasks += self.statement(place)
        return tasks

    def statement(self, place: Place) -> list[Json]:
        if self.run.fault_at is not None and self.spent >= self.run.fault_at:
            self.run.fault_at, self.expressions.fault_due = None, True
        makers: dict[Callable[[Place], list[Json]], float] = {
            self.reader: 9,
            self.set_fact: 4,
            self.register: 2,
            self.include_vars: 1,
            self.either_way: 1,
            self.delegated: 1,
            self.notifier: 1.5,
            self.meta: 1.2,
            self.configured: 3,
            self.group_by: 0.4,
        }
        if self.spent < self.run.budget:
            makers[self.module] = 0.8
            if place.depth < MAX_DEPTH:
                makers |= {self.block: 1.5, self.rescue: 1.2, self.task_file: 2.5, self.role_task: 1.5}
        return self.random.choices(list(makers), list(makers.values()))[0](place.seeing(*self.exported))

    # Keywords

    def keywords(self, task: Json, place: Place, when: float, rank: Rank | None = None) -> Place:
        """Give a task or container its `when`, `vars` and `tags`."""
        if self.chance(when):
            conditions = [self.expressions.condition(place) for _ in range(2 if self.chance(0.15) else 1)]
            self.add_when(task, [condition.text for condition in conditions])
            place = place.under(*conditions)
        if rank and self.chance(0.1 if rank == Rank.TASK else 0.5):
            place = place.seeing(self.expressions.define(task.setdefault("vars", {}), rank, place, lexical=True))
        tags = []
        if self.run.tags and self.run.tags not in place.tags and self.chance(0.8):
            tags.append(self.random.choice([self.run.tags, self.run.tags, "always"]))
        if self.chance(0.15 if self.run.skip_tags else 0.02):
            tags.append(self.run.skip_tags or "never")
        if tags:
            task["tags"] = tags
        return replace(place, tags=place.tags.union(tags))

    def add_when(self, task: Json, tests: list[str]) -> None:
        if tests:
            task["when"] = list(dict.fromkeys(task.get("when", []) + tests))

    def selected(self, place: Place) -> Place:
        """Account for one task here, and drop it if its tags are not selected."""
        tags = place.tags
        wanted = "always" in tags or (self.run.tags in tags if self.run.tags else "never" not in tags)
        if not wanted or self.run.skip_tags in tags:
            return place.unreached()
        self.spent += len(self.play.hosts)
        return place

    def leaf(self, task: Json, place: Place, when: float = 0.3) -> Place:
        return self.selected(self.keywords(task, place, when, Rank.TASK))

    def forced(self, task: Json, place: Place, condition: Condition | None) -> Json:
        """A task that `--tags` does not drop."""
        self.spent += len(place.hosts)
        return task | ({"when": condition.text} if condition else {}) | ({"tags": ["always"]} if self.run.tags else {})

    def once(self, task: Json, place: Place) -> Place:
        """Perhaps run it once. Under a condition, who gets the result is too subtle for the model."""
        if not self.chance(0.15):
            return place
        task["run_once"] = True
        return place if place.hosts == self.play.hosts else place.unreached()

    def loop(self, task: Json, place: Place, name: str = "item") -> Place:
        model = self.model
        source = self.expressions.pick(lambda s: s.kind in ("list", "map", "records") and model.is_safe(s, place))
        keyword = self.random.choice(["loop", "loop", "with_items"])
        paths, wrong = ("",), (".id",)
        # The source is evaluated before `when`, but a false `when` forgives it.
        if source and source.kind == "map":
            task[keyword], paths = f"{{{{ {source.name} | dict2items }}}}", (".key",)
        elif source and self.chance(0.8):
            task[keyword] = f"{{{{ {source.name} }}}}"
            if source.kind == "records":
                paths, wrong = (".id",), (".extra",)
        elif self.chance(0.2):
            task[keyword], place = f"{{{{ {self.expressions.fresh('optional')} | default([]) }}}}", place.unreached()
        else:
            task[keyword] = self.random.choice([["one", "two"], "{{ groups['web'] }}", "{{ ansible_play_batch }}"])
        if name != "item":
            task["loop_control"] = {"loop_var": name}
        if self.chance(0.3):
            self.inert.add(task.setdefault("loop_control", {}), LOOP_CONTROL, place, 0.6)
            if self.run.version >= (2, 18) and self.chance(0.3):
                task["loop_control"]["break_when"] = [self.expressions.condition(place).text]
        item = Symbol(name, "item", paths, wrong, Rank.LOOP, self.expressions.everyone, lexical=True)
        model.symbols.append(item)
        return place.seeing(item)

    def value(self, task: Json, place: Place) -> str:
        read = self.expressions.read(place)
        self.add_when(task, read.when)
        return f"{{{{ {read.text} }}}}"

    def remember(self, name: str, kind: str, paths: tuple[str, ...], wrong: str, place: Place) -> None:
        self.model.symbols.append(Symbol(name, kind, paths, (wrong,), Rank.FACT, place.hosts, place.conditions))

    # Single tasks

    def reader(self, place: Place) -> list[Json]:
        task: Json = {"debug": {"msg": "reached"}}
        place = self.leaf(task, place, 0.2)
        if self.chance(0.2):
            place = self.loop(task, place)
        if self.chance(0.08):
            task["run_once"] = True
        if self.chance(0.06):
            task["delegate_to"] = self.random.choice([*self.model.groups["all"], "localhost"])
        if self.chance(0.04):
            task["ignore_errors"] = True
        if self.chance(0.25):
            read = self.expressions.read(place)
            test = f"{read.text} != 'unlikely'"
            self.add_when(task, read.when)
            match self.random.choice(["when", "when", "assert", "changed_when"]):
                case "when":
                    self.add_when(task, [test])
                case "assert":
                    del task["debug"]
                    task = {"assert": {"that": [test]}} | task
                case keyword:
                    task[keyword] = test
        else:
            task["debug"]["msg"] = " ".join(self.value(task, place) for _ in range(self.random.choice([1, 1, 2])))
        return [task]

    def configured(self, place: Place) -> list[Json]:
        """A task whose reads are in its keywords, its connection variables or its module's defaults."""
        task: Json = self.random.choice(
            [
                {"debug": {"msg": "configured"}},
                {"debug": {}},
                {"action": {"module": "debug", "msg": "configured"}},
                {"debug": None, "args": {"msg": "configured"}},
            ]
        )
        place = self.leaf(task, place, 0.2)
        self.inert.add(task, OF_TASK, place, 0.6)
        if self.chance(0.4):
            self.inert.add_connection_variable(task.setdefault("vars", {}), place)
            if self.chance(0.4):
                task["become"] = True
        if self.chance(0.2):
            self.inert.add_module_defaults(task, place)
        if self.chance(0.15):
            read = self.expressions.read(place)
            self.add_when(task, read.when)
            task["until"] = f"{read.text} != 'unlikely'"
        if self.chance(0.15):
            task["delegate_to"] = self.random.choice(self.model.groups["all"])
        return [task]

    def meta(self, place: Place) -> list[Json]:
        """The model takes no note of what it does, so it may cause a fault of its own."""
        actions = ["noop", "flush_handlers", "refresh_inventory", "clear_facts", "clear_host_errors"]
        actions += ["reset_connection", "end_host", "end_batch", "end_play"]
        actions += ["end_role"] * 3 * (bool(place.role) and self.run.version >= (2, 18))
        task: Json = {"meta": self.random.choice(actions)}
        self.leaf(task, place, 0.95 if task["meta"].startswith("end") else 0.4)
        if self.chance(0.2):
            read = self.expressions.read(place)
            self.add_when(task, [*read.when, f"{read.text} == 'unlikely'"])
        return [task]

    def set_fact(self, place: Place) -> list[Json]:
        task: Json = {"set_fact": {}}
        place = self.leaf(task, place, 0.5)
        if self.chance(0.6):
            self.expressions.define(task["set_fact"], Rank.FACT, self.once(task, place))
            return [task]
        if self.chance(0.25):
            place = self.loop(task, place)
        name, tests = self.expressions.fresh(), task.get("when")
        task["set_fact"][name] = "v" + self.value(task, place)
        self.remember(name, "text", ("",), ".size", place if task.get("when") == tests else place.unreached())
        return [task]

    def either_way(self, place: Place) -> list[Json]:
        """Two setters that cover each other."""
        name, condition = self.expressions.fresh(), self.expressions.condition(place)
        fallback = self.random.choice([condition.negated(), replace(condition, text=f"{name} is not defined")])
        self.remember(name, "text", ("",), ".size", place.unreached() if self.run.skip_tags in place.tags else place)
        return [self.forced({"set_fact": {name: "v"}}, place, test) for test in (condition, fallback)]

    def register(self, place: Place) -> list[Json]:
        name = self.expressions.fresh("result")
        task: Json = {"debug": {"msg": "noted"}, "register": name}
        place = self.leaf(task, place, 0.6)
        if self.chance(0.3):
            task["loop"] = ["one", "two"]
            self.remember(name, "result", (".results[0].msg", ".results[1].msg"), ".stdout", place)
        else:
            self.remember(name, "result", (".msg",), ".stdout", self.once(task, place))
        return [task]

    def module(self, place: Place) -> list[Json]:
        action = self.random.choice(["command", "command", "stat", "tempfile", "setup"])
        args, paths, wrong = MODULES[action]
        task: Json = {action: args} | ({"name": MAY_FAIL} if place.rescued else {})
        place = self.leaf(task, place, 0.4)
        if len(place.hosts) > 1 and place.hosts == self.play.hosts:
            task["run_once"] = True
        self.spent += MODULE_COST * (1 if "run_once" in task else len(place.hosts))
        if self.run.check and self.chance(0.4):
            task["check_mode"] = False
        elif self.run.check and action == "tempfile":
            place = place.unreached()
        if action == "command" and self.chance(0.3):
            task["failed_when"] = False
        if action == "setup":
            name = self.random.choice(["ansible_facts", "ansible_hostname"])
            self.remember(name, "fact", paths if name == "ansible_facts" else ("",), wrong, place)
        else:
            task["register"] = self.expressions.fresh("result")
            self.remember(task["register"], "result", paths, wrong, place)
        return [task]

    def include_vars(self, place: Place) -> list[Json]:
        name = f"{self.expressions.fresh('extra')}.yml"
        task: Json = {"include_vars": name}
        place = self.leaf(task, place, 0.4)
        self.expressions.define(self.files.setdefault(f"{place.folder}vars/{name}", {}), Rank.INCLUDE_VARS, place)
        return [task]

    def group_by(self, place: Place) -> list[Json]:
        group = self.expressions.fresh("picked")
        task: Json = {"group_by": {"key": group}}
        place = self.leaf(task, place, 0.6)
        self.expressions.define(self.files.setdefault(f"group_vars/{group}.yml", {}), Rank.GROUP, place)
        return [task]

    def delegated(self, place: Place) -> list[Json]:
        target = self.random.choice(self.model.groups["all"])
        task: Json = {"set_fact": {}, "delegate_to": target}
        place = self.leaf(task, place)
        if self.chance(0.7):
            task["delegate_facts"] = True
            place = Place(frozenset([target]) if place.hosts else NOBODY, tuple(c for c in place.conditions if c.flag))
        self.expressions.define(task["set_fact"], Rank.FACT, place)
        return [task]

    def notifier(self, place: Place) -> list[Json]:
        name = self.expressions.fresh("handler")
        task: Json = {"debug": {"msg": "changing"}, "changed_when": True, "notify": name}
        outer, place = place, self.leaf(task, place)
        if self.chance(0.5):
            condition = self.expressions.condition(place)
            task["changed_when"], place = condition.text, place.under(condition)
        place = replace(place, visible=self.play.visible, role="")
        handler = self.handler(name, outer.role)
        while self.chance(0.25):
            name = self.expressions.fresh("handler")
            handler |= {"debug": {"msg": "passing on"}, "changed_when": True, "notify": name}
            handler = self.handler(name, outer.role)
            self.spent += len(place.hosts)
        if self.chance(0.3) and self.expressions.takes_fault(place):
            task["notify"] += "s"
        elif outer.role and self.chance(0.15):
            task["notify"] = f"{outer.role} : {task['notify']}"
        self.spent += len(place.hosts)
        if self.chance(0.5):
            handler["debug"] = {"msg": self.value(handler, place)}
            return [task]
        flush = outer.depth == 0 and self.chance(0.6)
        self.expressions.define(handler.setdefault("set_fact", {}), Rank.FACT, place if flush else place.unreached())
        return [task, self.forced({"meta": "flush_handlers"}, place, None)] if flush else [task]

    def handler(self, name: str, role: str) -> Json:
        """A handler without an action yet, of the play or of the role, that answers to `name`."""
        handler: Json = {"name": name} if self.chance(0.7) else {"name": f"On {name}", "listen": name}
        if self.chance(0.15):
            self.expressions.play_vars[f"{name}_name"] = handler["name"]
            handler["name"] = f"{{{{ {name}_name }}}}"
        home = self.files.setdefault(f"roles/{role}/handlers/main.yml", []) if role else self.handlers
        home.insert(self.random.randint(0, len(home)), handler)
        return handler

    # Containers

    def block(self, place: Place) -> list[Json]:
        block: Json = {}
        inner = self.keywords(block, replace(place, depth=place.depth + 1), 0.6, Rank.BLOCK)
        self.inert.add(block, OF_BLOCK, inner, 0.3)
        if self.chance(0.15):
            self.inert.add_module_defaults(block, inner)
        if self.chance(0.1):
            block["check_mode"] = self.run.check
        if self.chance(0.05):
            block["delegate_to"] = self.random.choice(self.model.groups["all"])
        if self.chance(0.08):
            block["notify"] = self.expressions.fresh("handler")
            self.handler(block["notify"], place.role)["debug"] = {"msg": "notified"}
        return [block | {"block": self.some(inner, 3)}]

    def rescue(self, place: Place) -> list[Json]:
        place = replace(place, depth=MAX_DEPTH)
        condition = self.expressions.condition(place)
        inside = replace(place, rescued=True)
        tasks = self.statement(inside) if self.chance(0.5) else []
        tasks += self.module(inside) if self.chance(0.2) else []
        tasks.append(self.forced({"fail": {"msg": "on purpose"}}, place, condition))
        tasks += self.statement(inside.under(condition.negated()))
        block: Json = {"block": tasks, "rescue": self.statement(place.under(condition))}
        if self.chance(0.15):
            block["any_errors_fatal"] = True
        return [block | ({"always": self.statement(place)} if self.chance(0.3) else {})]

    def enter(self, task: Json, place: Place, dynamic: bool) -> Place:
        """The place inside an include or an import."""
        inner = self.keywords(task, replace(place, depth=place.depth + 1), 0.45, Rank.PARAM if dynamic else Rank.BLOCK)
        if not dynamic:
            return inner
        if self.chance(0.15):
            inner = self.loop(task, inner, self.expressions.fresh("each"))
            self.spent += 2 * len(inner.hosts)
        return replace(self.selected(inner), tags=place.tags)

    def task_file(self, place: Place) -> list[Json]:
        dynamic, stem = self.chance(0.6), self.expressions.fresh("steps")
        folder = "" if place.role else "tasks/"
        action = "include_tasks" if dynamic else "import_tasks"
        task: Json = {action: f"{folder}{stem}.yml"}
        if dynamic and self.chance(0.2):
            self.expressions.play_vars[f"{stem}_file"] = stem
            task[action] = f"{folder}{{{{ {stem}_file }}}}.yml"
        self.files[f"{place.folder}tasks/{stem}.yml"] = self.some(self.enter(task, place, dynamic), 3)
        return [task]

    def role_task(self, place: Place) -> list[Json]:
        dynamic, args = self.chance(0.6), dict[str, object]()
        task: Json = {"include_role" if dynamic else "import_role": args}
        inner = self.enter(task, place, dynamic)
        public = dynamic and self.chance(0.3)
        args["name"] = self.role(inner, exports=not dynamic or (public and bool(inner.hosts)))
        if public:
            args["public"] = True
        return [task]

    def role_entry(self, place: Place) -> Json:
        """An item of a play's `roles` or of a role's `dependencies`."""
        entry: Json = {"role": ""}
        inner = self.keywords(entry, replace(place, depth=place.depth + 1), 0.3)
        if self.chance(0.5):
            inner = inner.seeing(self.expressions.define(entry, Rank.PARAM, inner, lexical=True))
        return entry | {"role": self.role(inner, exports=place.depth == 0)}

    def role(self, place: Place, exports: bool) -> str:
        place = replace(place, role=self.expressions.fresh("role"))
        anywhere, own = Place(self.expressions.everyone), []
        for folder, rank, probability in [("defaults", Rank.DEFAULTS, 0.9), ("vars", Rank.ROLE, 0.4)]:
            variables = self.files[f"{place.folder}{folder}/main.yml"] = dict[str, object]()
            if self.chance(probability):
                own.append(self.expressions.define(variables, rank, anywhere, lexical=True))
        place = place.seeing(*own)
        if place.depth < MAX_DEPTH and self.chance(0.3):
            self.files[f"{place.folder}meta/main.yml"] = {"dependencies": [self.role_entry(place)]}
        self.files[f"{place.folder}tasks/main.yml"] = self.some(place, 3)
        if exports:
            self.exported += own
        return place.role


MODULES: dict[str, tuple[object, tuple[str, ...], str]] = {
    "command": ("echo ready", (".stdout", ".rc", ".stderr"), ".output"),
    "stat": ({"path": "site.yml", "get_mime": False, "get_attributes": False}, (".stat.exists",), ".exists"),
    "tempfile": ({"path": "{{ playbook_dir }}"}, (".path",), ".dest"),
    "setup": ({"gather_subset": ["!all", "!min", "platform"]}, (".hostname", ".architecture"), ".memtotal_mb"),
}
"""Harmless modules: their arguments, keys that they return, and one that they do not."""
