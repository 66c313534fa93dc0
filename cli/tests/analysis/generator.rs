//! Seeded projects in which many similar hosts differ a little, and read each other's variables.

use fastrand::Rng;

pub struct Generated {
    pub archive: String,
    pub arguments: String,
}

pub fn generate(seed: u64) -> Generated {
    with_more_hosts(seed, 0)
}

pub fn with_more_hosts(seed: u64, more: usize) -> Generated {
    let mut generator = Generator { rng: Rng::with_seed(seed), files: String::new(), named: 0, set: Vec::new() };
    let (inventory, plays) = (generator.inventory(more), generator.rng.usize(1..=3));
    let playbook: String = (0..plays).map(|play| generator.play(play == 0)).collect();
    let limit = generator.pick(&["", "", "", "-l web", "-l web1,web2,db1", "-l 'all:!db1'", "-l 'web[1:]'", "--check"]);
    let version = generator.pick(&["2.9", "2.16", "2.21"]);
    Generated {
        archive: format!("-- hosts --\n{inventory}-- site.yml --\n{playbook}{}", generator.files),
        arguments: format!("--ansible-version {version} -i hosts site.yml {limit}"),
    }
}

struct Generator {
    rng: Rng,
    /// Included task files and templates.
    files: String,
    named: usize,
    /// The variables that tasks so far may have set.
    set: Vec<String>,
}

impl Generator {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.named += 1;
        format!("{stem}{}", self.named)
    }

    fn inventory(&mut self, more: usize) -> String {
        let mut text = String::new();
        for (group, size) in [("web", self.rng.usize(3..=7) + more), ("db", self.rng.usize(2..=4))] {
            text += &format!("[{group}]\n");
            for number in 1..=size {
                let (zone, weight) = (self.pick(&["a", "a", "b"]), self.rng.usize(..3));
                let disks = self.pick(&["[]", "['x']", "['x','y']"]);
                let options = self.pick(&["{'tls':1}", "{'tls':0}", "{'tls':1,'port':1}"]);
                let extra = if self.one_in(6) { "" } else { " extra=1" };
                text += &format!(
                    "{group}{number} ip={group}.{number} zone={zone} weight={weight} disks=\"{disks}\" \
                     options=\"{options}\" peer=web{}{extra}\n",
                    1 + number % 3
                );
            }
        }
        text + "[all:vars]\nurl=http://{{ ip }}/{{ zone }}\n"
    }

    fn play(&mut self, is_first: bool) -> String {
        let hosts = if is_first { self.pick(&["all", "all", "web"]) } else { self.pick(&["all", "web", "db", "in_a"]) };
        let serial = self.pick(&["", "", "", "", "  serial: 2\n", "  serial: [1, 50%]\n"]);
        let (facts, count) = (self.rng.bool(), self.rng.usize(2..=5));
        let tasks = self.tasks(count, 0).join("\n  - ");
        let handler = self.setter();
        format!(
            "- hosts: {hosts}\n{serial}  gather_facts: {facts}\n  handlers: [{{name: react, {handler}}}]\n  tasks:\n  \
             - {{command: probe, register: probe, failed_when: false, check_mode: false}}\n  - {tasks}\n"
        )
    }

    /// Each is a YAML flow mapping.
    fn tasks(&mut self, count: usize, depth: usize) -> Vec<String> {
        (0..count).map(|_| self.task(depth)).collect()
    }

    fn task(&mut self, depth: usize) -> String {
        let body = match self.rng.usize(..if depth < 2 { 20 } else { 17 }) {
            0..=2 => self.setter(),
            3 => format!("{}, run_once: true", self.setter()),
            4 => format!("{}, delegate_to: \"{{{{ {} }}}}\", delegate_facts: true", self.setter(), self.host()),
            5 => {
                let action = if self.rng.bool() { self.setter() } else { "setup: {}".into() };
                let once = self.rng.bool();
                format!(
                    "{action}, delegate_to: '{{{{ item }}}}', delegate_facts: true, loop: '{{{{ groups.db }}}}', run_once: {once}"
                )
            }
            6 => format!("group_by: {{key: \"{}\"}}", self.pick(&["in_a", "in_{{ zone }}"])),
            7 => self.pick(&["command: change, notify: react", "meta: end_host", "meta: flush_handlers"]),
            8 => format!("assert: {{that: \"{}\"}}", self.guard()),
            9 => {
                let (name, variable, guard) = (self.fresh("template"), self.variable(), self.guard());
                let hosts = self.pick(&["groups.web", "groups.db", "ansible_play_hosts", "groups.in_a | default([])"]);
                self.files += &format!(
                    "-- templates/{name} --\n{{% for h in {hosts} if h != inventory_hostname %}}\n\
                     {{% if {guard} %}}{{{{ hostvars[h].{variable} }}}}{{% endif %}}\n{{% endfor %}}\n"
                );
                format!("template: {{src: {name}, dest: /out}}")
            }
            10..=16 => format!("debug: {{msg: \"{{{{ {} }}}}\"}}", self.read()),
            17 => {
                let (block, rescue) = (self.tasks(2, depth + 1).join(", "), self.task(depth + 1));
                format!("block: [{{command: risky}}, {block}], rescue: [{rescue}]")
            }
            _ => {
                let (name, tasks) = (self.fresh("tasks"), self.tasks(2, depth + 1));
                self.files += &format!("-- {name}.yml --\n- {}\n", tasks.join("\n- "));
                let source = self.pick(&["disks", "[1, 2]", "[ip]", "probe.stdout_lines"]);
                format!(
                    "include_tasks: {name}.yml, loop: \"{{{{ {source} }}}}\", loop_control: {{loop_var: at{depth}}}"
                )
            }
        };
        if self.rng.bool() { format!("{{{body}, when: \"{}\"}}", self.guard()) } else { format!("{{{body}}}") }
    }

    fn setter(&mut self) -> String {
        let name = self.fresh("var");
        let value = self.pick(&["ip", "zone", "url", "weight + 1", "probe.rc", "inventory_hostname", "options"]);
        let registers = self.one_in(3);
        self.set.push(if registers { format!("{name}.stdout") } else { name.clone() });
        match registers {
            true => format!("command: work, register: {name}"),
            false => format!("set_fact: {{{name}: \"{{{{ {value} }}}}\"}}"),
        }
    }

    fn variable(&mut self) -> String {
        if self.set.is_empty() || self.one_in(3) {
            let always = ["ip", "url", "probe.rc", "options.tls"];
            let sometimes = ["extra", "options.port", "disks[0]", "ansible_facts.hostname"];
            let choices = if self.one_in(3) { sometimes } else { always };
            return self.pick(&choices);
        }
        self.set[self.rng.usize(self.set.len().saturating_sub(3)..self.set.len())].clone()
    }

    fn host(&mut self) -> String {
        self.pick(&[
            "groups.db[0]",
            "groups.web[0]",
            "groups.web[-1]",
            "peer",
            "inventory_hostname",
            "ansible_play_batch[0]",
        ])
    }

    fn read(&mut self) -> String {
        let variable = self.variable();
        match self.rng.usize(..8) {
            0..=2 => variable,
            3 | 4 => format!("hostvars[{}].{variable}", self.host()),
            5 => format!(
                "groups.web | map('extract', hostvars) | map(attribute='{}') | join",
                variable.replace("[0]", "")
            ),
            6 => format!("{variable} if {} else 0", self.guard()),
            _ => format!("{variable} | default({})", self.variable()),
        }
    }

    fn guard(&mut self) -> String {
        match self.rng.usize(..12) {
            0..=2 => self.pick(&["probe.rc == 0", "probe.rc != 0", "probe.rc > 1", "probe.stdout == zone"]),
            3..=6 => self.pick(&[
                "zone == 'a'",
                "zone != 'a'",
                "weight > 0",
                "extra is defined",
                "disks | length > 0",
                "'port' in options",
                "url is search('/a')",
                "'in_a' in group_names",
                "inventory_hostname in groups.db",
            ]),
            7 => format!("inventory_hostname == {}", self.host()),
            8 => format!("hostvars[{}].probe.rc | default(1) == 0", self.host()),
            9 => format!("{} is defined", self.variable()),
            _ => format!("({} {} {})", self.guard(), self.pick(&["and", "or"]), self.guard()),
        }
    }
}
