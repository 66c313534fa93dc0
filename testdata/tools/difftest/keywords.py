"""Gives plays, blocks and tasks the keywords and connection variables that only have to template.

Each gets a value that changes nothing on the local connection, mostly computed from a read.
"""

import json

from conformance import Json
from difftest.expressions import Expressions
from difftest.model import Place

SHARED: Json = {
    "name": "Named",
    "connection": "local",
    "port": 22,
    "remote_user": "deploy",
    "environment": {"STAGE": "test"},
    "no_log": False,
    "ignore_errors": False,
    "ignore_unreachable": False,
    "run_once": False,
    "diff": False,
    "any_errors_fatal": False,
    "throttle": 5,
    "timeout": 0,
    "debugger": "never",
    "become": False,
    "become_method": "sudo",
    "become_user": "deploy",
    "become_flags": "-H",
    "become_exe": "sudo",
    "collections": ["ansible.builtin"],
}
OF_BLOCK: Json = SHARED | {"delegate_facts": False}
OF_TASK: Json = OF_BLOCK | {"async": 0, "poll": 1, "delay": 0, "retries": 1}
OF_PLAY: Json = {
    "gather_timeout": 60,
    "fact_path": "facts",
    "force_handlers": False,
    "max_fail_percentage": 100,
    "order": "inventory",
    "strategy": "linear",
}
"""These are templated without a host."""
LOOP_CONTROL: Json = {"label": "each", "pause": 0, "extended": True, "extended_allitems": False, "index_var": "at"}
NEVER_TEMPLATED = {"collections"}

CONNECTION_VARIABLES: Json = {
    f"ansible_{name}": value
    for names, value in [
        ("connection", "local"),
        ("host ssh_host", "localhost"),
        ("user ssh_user connection_user become_user sudo_user", "deploy"),
        ("password ssh_pass become_password become_pass sudo_pass", "unused"),
        ("port ssh_port timeout ssh_timeout", 22),
        ("local_become_success_timeout", 10),
        ("pipelining ssh_pipelining local_become_strip_preamble", True),
        ("private_key_file ssh_private_key_file ssh_executable ssh_transfer_method", "unused"),
        ("ssh_common_args ssh_extra_args scp_extra_args sftp_extra_args docker_extra_args network_os", ""),
        ("become shell_allow_world_readable_temp", False),
        ("become_method become_exe sudo_exe", "sudo"),
        ("become_flags sudo_flags", "-H"),
        ("sudo_chdir", "."),
        ("module_compression", "ZIP_DEFLATED"),
        ("shell_type", "sh"),
        ("shell_executable", "/bin/sh"),
        ("remote_tmp async_dir", "./scratch"),
        ("system_tmpdirs", ["/tmp"]),
        ("admin_users", ["root"]),
        ("common_remote_group", ""),
    ]
    for name in names.split()
}


class Keywords:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.random, self.chance = expressions.random, expressions.chance

    def computed(self, value: object, place: Place) -> str:
        """A template that makes a read, and gives `value` whatever it reads."""
        read = self.expressions.read(place)
        text = f"({read.text} if {' and '.join(read.when)} else 'none')" if read.when else read.text
        literal = json.dumps(value).replace('"', "'")
        return f"{{{{ {literal} if {text} | string != 'unlikely' else {literal} }}}}"

    def add(self, owner: Json, table: Json, place: Place, probability: float) -> None:
        while self.chance(probability):
            name, value = self.random.choice(list(table.items()))
            if name not in owner:
                owner[name] = value if name in NEVER_TEMPLATED or self.chance(0.2) else self.computed(value, place)

    def add_to_play(self, play: Json, place: Place) -> None:
        self.add(play, {name: value for name, value in SHARED.items() if name != "name"}, place, 0.15)
        while self.chance(0.25):
            name, value = self.random.choice([*OF_PLAY.items(), ("name", "Named")])
            variable = self.expressions.fresh("setting")
            # Only a host has the variables of the inventory.
            home = self.expressions.files["group_vars/all.yml"] if self.expressions.takes_fault(place) else play["vars"]
            home[variable] = value
            play.setdefault(name, f"{{{{ {variable} }}}}")

    def add_connection_variable(self, variables: Json, place: Place) -> None:
        name, value = self.random.choice(list(CONNECTION_VARIABLES.items()))
        variables[name] = self.computed(value, place)

    def add_module_defaults(self, owner: Json, place: Place) -> None:
        """Defaults for `debug`, whose tasks mostly have a `msg` of their own, or for a module that is never used."""
        module, argument = self.random.choice([("debug", "msg"), ("ansible.builtin.debug", "msg"), ("ping", "data")])
        defaults = {module: {argument: self.computed("default", place)} if self.chance(0.8) else {}}
        owner["module_defaults"] = [defaults] if self.chance(0.2) else defaults
