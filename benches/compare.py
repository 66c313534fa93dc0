#!/usr/bin/env python3
"""Measure playproof beside its peers, and hold the ratios against their targets. Exits with 1 if one is missed.

No playbook is run. README.md says how to get the projects and the peers.
"""

import argparse
import json
import operator
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import fleet
import generate

KUBESPRAY = "kubernetes-sigs+kubespray-46dbdd3994"
KOLLA = "openstack+kolla-ansible-1a681814eb"
OPENSHIFT = "openshift+openshift-ansible-6446011216"
SMALL_PROJECT_ROLES = 50
HERE = Path(__file__).resolve().parent
SWITCHES = (50, 500, 5000)
FLEET_SIZES = (200, 2000, 20000)
FLEET_PLAYBOOKS = [
    name for name in fleet.project() if "/" not in name and name.endswith(".yml") and name != "target.yml"
]
FLEET_COMMANDS = {
    prefix + name.removesuffix(".yml"): f"{command} {name}"
    for command, prefix in (("analyze", ""), ("graph", "graph-"))
    for name in FLEET_PLAYBOOKS
}
# A command that has taken this long over its runs so far is not run again.
ENOUGH_SECONDS = 30

OPENSHIFT_INVENTORY = """\
[OSEv3:children]
masters
nodes
etcd
[OSEv3:vars]
containerized=false
openshift_deployment_type=origin
[masters]
master1.example.com
[etcd]
master1.example.com
[nodes]
master1.example.com openshift_node_group_name='node-config-master'
node[1:2].example.com openshift_node_group_name='node-config-compute'
"""


@dataclass(frozen=True)
class Job:
    """A command, the project that it runs in, and the exit statuses with which it has done its work."""

    project: str
    command: str
    statuses: tuple[int, ...] = (0, 1)


@dataclass(frozen=True)
class Target:
    """A job's time or memory, divided by another job's if there is one."""

    quantity: str
    job: str
    per: str | None
    relation: str
    bound: float


@dataclass
class Measurement:
    megabytes: float
    first_seconds: float
    remark: str = ""
    warm: list[float] = field(default_factory=list)

    def of(self, quantity: str) -> float:
        return self.megabytes if quantity == "memory" else statistics.median(self.warm or [self.first_seconds])


def cluster(workers: int) -> str:
    return f"-i inventory/sample/inventory.ini -i ../workers-{workers}.ini -b cluster.yml"


JOBS = {
    "kubespray": Job(KUBESPRAY, f"playproof analyze --ansible-version 2.18 {cluster(3)}"),
    "syntax-check": Job(KUBESPRAY, f"ansible-playbook --syntax-check {cluster(3)}", (0,)),
    "ansible-lint": Job(KUBESPRAY, "ansible-lint --offline cluster.yml", (0, 2)),
    "astl": Job(KUBESPRAY, "astl .", (0, 2)),
    "1000-workers": Job(KUBESPRAY, f"playproof analyze --ansible-version 2.18 {cluster(1000)}"),
    "10000-workers": Job(KUBESPRAY, f"playproof analyze --ansible-version 2.18 {cluster(10000)}"),
    "kolla": Job(
        KOLLA,
        "playproof analyze --ansible-version 2.19 -i ansible/inventory/multinode -e @etc/kolla/globals.yml"
        " -e @etc/kolla/passwords.yml -e CONFIG_DIR=/etc/kolla -e kolla_action=deploy"
        " -e kolla_internal_vip_address=192.0.2.250 ansible/site.yml",
    ),
    "openshift": Job(
        OPENSHIFT,
        "playproof analyze --ansible-version 2.4 -i ../openshift.ini"
        " playbooks/byo/openshift-cluster/upgrades/v3_10/upgrade.yml",
    ),
    "project": Job("small", "playproof analyze --ansible-version 2.18 -i hosts.ini site.yml", (0,)),
    "project-x10": Job("large", "playproof analyze --ansible-version 2.18 -i hosts.ini site.yml", (0,)),
    "limits": Job(KUBESPRAY, f"playproof limits --ansible-version 2.18 {cluster(1000)}"),
    "tags": Job(KUBESPRAY, f"playproof tags --ansible-version 2.18 {cluster(3)}"),
    **{
        f"{workers}-unlike": Job(
            KUBESPRAY,
            "playproof analyze --ansible-version 2.18 -i inventory/sample/inventory.ini"
            f" -i ../unlike-{workers}/hosts.ini -b cluster.yml",
        )
        for workers in (200, 2000)
    },
    **{
        f"{name}-{hosts}": Job(f"fleet-{hosts}", f"playproof {command}", (0,) if name.startswith("graph") else (1,))
        for name, command in FLEET_COMMANDS.items()
        for hosts in FLEET_SIZES
    },
    "check": Job(KUBESPRAY, "playproof check --ansible-version 2.18"),
    **{f"switches-{count}": Job(f"switches-{count}", "playproof check", (0,)) for count in SWITCHES},
    "fleet-limits": Job("fleet-200", "playproof limits site.yml"),
}

ROWS = {
    "syntax-check": [Target("time", "syntax-check", "kubespray", ">=", 25)],
    "ansible-lint": [Target("time", "ansible-lint", "kubespray", ">=", 150)],
    "astl": [Target("time", "astl", "kubespray", ">=", 2.5)],
    "memory": [Target("memory", "kubespray", None, "<", 70)],
    "1000": [Target("time", "1000-workers", "kubespray", "<=", 3)],
    "10000": [
        Target("time", "10000-workers", "1000-workers", "<=", 12),
        Target("memory", "10000-workers", None, "<", 1000),
    ],
    "kolla": [Target("time", "kolla", "kubespray", "<=", 5)],
    "openshift": [Target("time", "openshift", "kubespray", "<=", 5)],
    "project": [Target(quantity, "project-x10", "project", "<=", 12) for quantity in ("time", "memory")],
    "limits": [Target("time", "limits", "1000-workers", "<=", 15)],
    "tags": [Target("time", "tags", "syntax-check", "<=", 1)],
    "check": [Target("time", "check", "syntax-check", "<=", 3), Target("memory", "check", None, "<=", 500)],
    "switches": [
        Target("time", f"switches-{more}", f"switches-{fewer}", "<=", 15) for fewer, more in pairwise(SWITCHES)
    ],
    "unlike": [
        Target("time", "200-unlike", "kubespray", "<=", 4),
        Target("time", "2000-unlike", "200-unlike", "<=", 10),
        Target("memory", "2000-unlike", None, "<", 1000),
    ],
    **{
        f"fleet-{name}": [
            Target(quantity, f"{name}-{more}", f"{name}-{fewer}", "<=", 15)
            for fewer, more in pairwise(FLEET_SIZES)
            for quantity in ("time", "memory")
        ]
        for name in FLEET_COMMANDS
    },
    "fleet-limits": [Target("time", "fleet-limits", "site-200", "<=", 30)],
}
RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}


class Bench:
    """Runs jobs on copies of the projects, since the peers write caches into them."""

    def __init__(self, scratch: Path, binary: Path, peers: Path | None) -> None:
        self.scratch, self.binary = scratch, binary
        path = os.pathsep.join([*([str(peers)] if peers else []), os.environ["PATH"]])
        self.env = {"PATH": path, "HOME": str(scratch), "LC_ALL": "C.UTF-8"}

    def prepare(self, projects: set[str], trees: Path | None, seed: int) -> None:
        def write(script: str, hosts: int, folder: str) -> None:
            subprocess.run(
                [sys.executable, HERE / script, str(hosts), self.scratch / folder, f"--seed={seed}"], check=True
            )

        for workers in (200, 2000):
            write("kubespray.py", workers, f"unlike-{workers}")
        for workers in (3, 1000, 10000):
            (self.scratch / f"workers-{workers}.ini").write_text(generate.kubespray_inventory(workers))
        (self.scratch / "openshift.ini").write_text(OPENSHIFT_INVENTORY)
        generated = {"small": SMALL_PROJECT_ROLES, "large": 10 * SMALL_PROJECT_ROLES}
        for project in projects:
            if project in generated:
                generate.write_project(self.scratch / project, generated[project])
            elif project.startswith("switches-"):
                generate.write_switches(self.scratch / project, int(project.removeprefix("switches-")))
            elif project.startswith("fleet-"):
                write("fleet.py", int(project.removeprefix("fleet-")), project)
            elif trees and (trees / project).is_dir():
                shutil.copytree(trees / project, self.scratch / project, symlinks=True)
            else:
                sys.exit(f"--trees must name a folder that holds {project}")

    def first_run(self, job: Job) -> Measurement:
        """Warms the file cache, and measures memory with GNU time: a child of Python would count Python's own."""
        peak = self.scratch / "peak"
        is_analysis = job.command.startswith("playproof analyze")
        seconds, output = self.run(job, ["time", "-f", "%M", "-o", str(peak)], ["--format", "json"] * is_analysis)
        measurement = Measurement(int(peak.read_text().split()[-1]) * 1024 / 1e6, seconds)
        if is_analysis:
            report = json.loads(output)
            if any(finding["rule"] == "analysis-limit" for finding in report["findings"]):
                sys.exit(f"`{job.command}` gave up on part of the run, so its time would mean nothing")
            measurement.remark = ", ".join(
                f"{count} {verdict}" for verdict, count in report["summary"]["reads"].items()
            )
        return measurement

    def run(self, job: Job, before: list[str], after: list[str]) -> tuple[float, str]:
        words = shlex.split(job.command)
        program = self.binary if words[0] == "playproof" else shutil.which(words[0], path=self.env["PATH"])
        if program is None:
            sys.exit(f"{words[0]} is not installed; give its folder to --peers")
        command, cwd = [*before, str(program), *words[1:], *after], self.scratch / job.project
        start = time.perf_counter()
        done = subprocess.run(command, cwd=cwd, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode not in job.statuses:
            sys.exit(f"`{job.command}` exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return seconds, done.stdout

    def measure(self, jobs: dict[str, Job], runs: int) -> dict[str, Measurement]:
        """The jobs take turns, so that a change in the machine's load falls on all of them."""
        results = {name: self.first_run(job) for name, job in jobs.items()}
        for _ in range(runs):
            for name, result in results.items():
                if result.first_seconds + sum(result.warm) < ENOUGH_SECONDS:
                    result.warm.append(self.run(jobs[name], [], [])[0])
        return results


def report(results: dict[str, Measurement], targets: list[Target]) -> bool:
    """Prints both tables, and returns whether every target is met."""
    print(f"{'job':24}{'median':>12}{'peak':>10}{'runs':>6}  reads")
    for name, result in results.items():
        milliseconds, runs = result.of("time") * 1000, len(result.warm) or 1
        print(f"{name:24}{milliseconds:9.1f} ms{result.megabytes:7.0f} MB{runs:6}  {result.remark}".rstrip())
    print(f"\n{'ratio':60}{'measured':>9}  target")
    verdicts = []
    for target in targets:
        value = results[target.job].of(target.quantity) / (results[target.per].of(target.quantity) if target.per else 1)
        label = f"{target.quantity} of {target.job} " + (f"/ {target.per}" if target.per else "in MB")
        verdicts.append(RELATIONS[target.relation](value, target.bound))
        print(f"{label:60}{value:9.2f}  {target.relation:2} {target.bound:<6g}{'met' if verdicts[-1] else 'MISSED'}")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    release = Path(__file__).resolve().parents[1] / "target/release/playproof"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--skip", action="append", default=[], choices=ROWS, metavar="ROW", help="leave a row out")
    parser.add_argument("--binary", type=Path, default=release, help="playproof (default: the release build)")
    parser.add_argument("--trees", type=Path, metavar="DIR", help="holds the public projects")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="holds the peers' programs (default: PATH)")
    parser.add_argument("--runs", type=int, default=11, help="timed runs of each command (default: 11)")
    parser.add_argument("--seed", type=int, default=1, help="of the generated fleets (default: 1)")
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; there are {', '.join(ROWS)}")
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; run `cargo build --release`")
    targets = [target for row in options.rows or ROWS if row not in options.skip for target in ROWS[row]]
    jobs = {name: job for name, job in JOBS.items() if any(name in (target.job, target.per) for target in targets)}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.binary.absolute(), options.peers and options.peers.absolute())
        bench.prepare({job.project for job in jobs.values()}, options.trees, options.seed)
        return 0 if report(bench.measure(jobs, options.runs), targets) else 1


if __name__ == "__main__":
    sys.exit(main())
