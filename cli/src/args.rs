//! The flags of `ansible-playbook`, as typed or as written in `playproof.yml`. It never knows of a subcommand or a file.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, Parser, ValueEnum, builder::OsStringValueParser};
use playproof_graph::Version;

/// An `ansible-playbook` command line, with playproof's own flags about the target. Flatten it into a command.
#[derive(Clone, Debug, Default, Args)]
#[command(after_help = "Every other ansible-playbook flag is accepted and has no effect. Nothing prompts.")]
pub struct RunArgs {
    /// Playbooks or role folders [default: the runs in playproof.yml, else the evident playbook]
    #[arg(value_name = "PLAYBOOK")]
    pub playbooks: Vec<PathBuf>,
    /// Take the command line of this run in playproof.yml
    #[arg(long = "run", value_name = "NAME", conflicts_with = "playbooks")]
    pub runs: Vec<String>,
    /// The target ansible-core [default: what the project asks for, else the installed one, else the newest]
    #[arg(long, value_name = "X.Y", value_parser = ansible_version)]
    pub ansible_version: Option<Version>,
    /// The target Jinja2 [default: 2.11 up to Ansible 2.10, else 3.1]
    #[arg(long, value_name = "X.Y", value_parser = jinja_version)]
    pub jinja_version: Option<Version>,
    /// What a persistent fact cache holds when the run starts
    #[arg(long, value_name = "STATE")]
    pub fact_cache: Option<CacheState>,
    /// Judge against the real facts in this jsonfile cache
    #[arg(long, value_name = "DIR")]
    pub facts: Option<PathBuf>,
    /// Run in DIR, where the other paths then start and ansible.cfg is sought
    #[arg(long, value_name = "DIR", conflicts_with = "runs")]
    pub workdir: Option<PathBuf>,
    /// Run with this variable in the environment
    #[arg(long = "setenv", value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// Take this variable to get a value from outside
    #[arg(long, value_name = "NAME")]
    pub supplied: Vec<String>,
    /// Add made-up hosts to these groups [default: to those that the plays need]
    #[arg(long, value_name = "GROUPS", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub stand_ins: Vec<String>,
    /// Run as Molecule does the scenario in DIR: on its platforms, with its variables and environment
    #[arg(long, value_name = "DIR", conflicts_with_all = ["runs", "workdir"])]
    pub molecule: Option<PathBuf>,
    #[arg(long, hide = true)]
    pub no_sharing: bool,

    /// An inventory source, or a list of hosts with commas
    #[arg(short, long = "inventory", alias = "inventory-file", value_name = "SOURCE", help_heading = ANSIBLE)]
    pub inventories: Vec<String>,
    /// Run only on the hosts that match
    #[arg(short, long, value_name = "PATTERN", help_heading = ANSIBLE)]
    pub limit: Option<String>,
    /// Run only the tasks with these tags
    #[arg(short, long, help_heading = ANSIBLE)]
    pub tags: Vec<String>,
    /// Skip the tasks with these tags
    #[arg(long, value_name = "TAGS", help_heading = ANSIBLE)]
    pub skip_tags: Vec<String>,
    /// Variables as key=value, YAML, JSON or @FILE
    #[arg(short, long, value_name = "VARS", help_heading = ANSIBLE)]
    pub extra_vars: Vec<String>,
    /// Analyze a run in check mode
    #[arg(short = 'C', long, help_heading = ANSIBLE)]
    pub check: bool,
    /// Analyze a run in diff mode
    #[arg(short = 'D', long, help_heading = ANSIBLE)]
    pub diff: bool,
    /// Analyze a run that becomes another user
    #[arg(short = 'b', long = "become", help_heading = ANSIBLE)]
    pub becomes: bool,
    /// Analyze a run at this verbosity, which `debug` tasks can ask for
    #[arg(short, long, action = ArgAction::Count, help_heading = ANSIBLE)]
    pub verbose: u8,
    /// Start at the task with this name
    // Ansible's abbreviations that our own flags would make ambiguous are aliases.
    #[arg(long, alias = "sta", value_name = "NAME", allow_hyphen_values = true, help_heading = ANSIBLE)]
    pub start_at_task: Option<String>,
    /// Folders of modules, with colons between them
    #[arg(short = 'M', long = "module-path", aliases = ["m", "mo"], value_name = "DIRS", value_delimiter = ':', help_heading = ANSIBLE)]
    pub module_paths: Vec<PathBuf>,
    /// The remote user
    #[arg(short, long, help_heading = ANSIBLE)]
    pub user: Option<String>,
    /// A file with a vault password; an executable one is not run
    #[arg(long = "vault-password-file", alias = "vault-pass-file", value_name = "FILE", help_heading = ANSIBLE)]
    pub vault_password_files: Vec<PathBuf>,
    /// The same, as LABEL@FILE
    #[arg(long = "vault-id", value_name = "ID", help_heading = ANSIBLE)]
    pub vault_ids: Vec<String>,
    /// Analyze a run that starts with an empty fact cache
    #[arg(long, help_heading = ANSIBLE)]
    pub flush_cache: bool,
    #[arg(long, hide = true)]
    pub force_handlers: bool,
    #[command(flatten)]
    pub inert: InertFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CacheState {
    Warm,
    Cold,
}

const ANSIBLE: &str = "Options of ansible-playbook";

impl RunArgs {
    /// Parses a command line as it is written in `playproof.yml`.
    pub fn parse_line(line: &str) -> Result<RunArgs, String> {
        #[derive(Parser)]
        #[command(no_binary_name = true, infer_long_args = true, args_override_self = true, disable_help_flag = true)]
        struct Line {
            #[command(flatten)]
            args: RunArgs,
        }
        let words = shlex::split(line).ok_or("a quote is not closed")?;
        match Line::try_parse_from(words) {
            Ok(Line { args }) if args.runs.is_empty() => Ok(args),
            Ok(_) => Err("a run cannot use --run".to_owned()),
            Err(error) => Err(error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1)),
        }
    }

    /// Adds the flags of `later`, as though they were typed after these. Its relative paths start at `base`.
    pub fn extend(&mut self, later: &RunArgs, base: &Path) {
        let rebase =
            |path: &str| if path.starts_with('~') { path.into() } else { base.join(path).display().to_string() };
        let after_at = |text: &String| text.strip_prefix('@').map_or(text.clone(), |file| format!("@{}", rebase(file)));
        let source = |text: &String| if text.contains(',') { text.clone() } else { rebase(text) };
        self.inventories.extend(later.inventories.iter().map(source));
        self.extra_vars.extend(later.extra_vars.iter().map(after_at));
        self.module_paths.extend(later.module_paths.iter().map(|dir| base.join(dir)));
        self.vault_password_files.extend(later.password_files().map(|file| rebase(&file.to_string_lossy()).into()));
        self.tags.extend_from_slice(&later.tags);
        self.skip_tags.extend_from_slice(&later.skip_tags);
        self.limit = later.limit.as_ref().map(after_at).or(self.limit.take());
        self.facts = later.facts.as_ref().map(|dir| base.join(dir)).or(self.facts.take());
        self.start_at_task = later.start_at_task.clone().or(self.start_at_task.take());
        self.user = later.user.clone().or(self.user.take());
        self.ansible_version = later.ansible_version.or(self.ansible_version);
        self.jinja_version = later.jinja_version.or(self.jinja_version);
        self.fact_cache = later.fact_cache.or(self.fact_cache);
        self.env.extend_from_slice(&later.env);
        self.supplied.extend_from_slice(&later.supplied);
        self.stand_ins.extend_from_slice(&later.stand_ins);
        self.check |= later.check;
        self.diff |= later.diff;
        self.becomes |= later.becomes;
        self.verbose = self.verbose.saturating_add(later.verbose);
        self.flush_cache |= later.flush_cache;
        self.force_handlers |= later.force_handlers;
        self.no_sharing |= later.no_sharing;
    }

    /// The shortest words that parse to these arguments.
    pub fn words(&self) -> Vec<String> {
        fn texts<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
            values.into_iter().map(|value| value.to_string()).collect()
        }
        fn paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
            texts(paths.into_iter().map(|path| path.display()))
        }
        let cache = self.fact_cache.and_then(|state| Some(state.to_possible_value()?.get_name().to_owned()));
        let before = [
            ("--run", texts(&self.runs)),
            ("--workdir", paths(&self.workdir)),
            ("--molecule", paths(&self.molecule)),
            ("--setenv", texts(self.env.iter().map(|(name, value)| format!("{name}={value}")))),
            ("-i", texts(&self.inventories)),
        ];
        let after = [
            ("-e", texts(&self.extra_vars)),
            ("--supplied", texts(&self.supplied)),
            ("--limit", texts(&self.limit)),
            ("--tags", texts(&self.tags)),
            ("--skip-tags", texts(&self.skip_tags)),
            ("--start-at-task", texts(&self.start_at_task)),
            ("-M", paths(&self.module_paths)),
            ("-u", texts(&self.user)),
            ("--vault-password-file", texts(self.password_files().map(Path::display))),
            ("--facts", paths(&self.facts)),
            ("--fact-cache", texts(cache)),
            ("--ansible-version", texts(self.ansible_version)),
            ("--jinja-version", texts(self.jinja_version)),
        ];
        let switches = [
            ("--check", self.check),
            ("--diff", self.diff),
            ("--become", self.becomes),
            ("--flush-cache", self.flush_cache),
            ("--force-handlers", self.force_handlers),
        ];
        let with_values = |(flag, values): (&'static str, Vec<String>)| {
            values.into_iter().flat_map(move |value| match value.starts_with('-') {
                true => vec![format!("{flag}={value}")],
                false => vec![flag.to_owned(), value],
            })
        };
        let stand_ins =
            self.stand_ins.iter().map(|groups| format!("--stand-ins={groups}").trim_end_matches('=').into());
        let playbooks =
            paths(&self.playbooks).into_iter().map(|it| if it.starts_with('-') { format!("./{it}") } else { it });
        (before.into_iter().flat_map(with_values).chain(stand_ins).chain(playbooks))
            .chain(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()))
            .chain((self.verbose > 0).then(|| format!("-{}", "v".repeat(self.verbose.into()))))
            .chain(after.into_iter().flat_map(with_values))
            .collect()
    }

    /// The files of `--vault-password-file` and `--vault-id`. An id that would prompt has none.
    pub fn password_files(&self) -> impl Iterator<Item = &Path> {
        let sources = self.vault_ids.iter().map(|id| id.split_once('@').map_or(id.as_str(), |(_, source)| source));
        let files = sources.filter(|source| !matches!(*source, "prompt" | "prompt_ask_vault_pass")).map(Path::new);
        self.vault_password_files.iter().map(PathBuf::as_path).chain(files)
    }

    /// Whether the flags leave out some of the hosts or tasks.
    pub fn narrows(&self) -> bool {
        self.limit.is_some() || self.start_at_task.is_some() || !self.tags.is_empty() || !self.skip_tags.is_empty()
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("it has no `=`")
}

pub fn ansible_version(text: &str) -> Result<Version, String> {
    version_between(text, "ansible-core", Version::OLDEST_ANSIBLE, Version::NEWEST_ANSIBLE)
}

pub fn jinja_version(text: &str) -> Result<Version, String> {
    version_between(text, "Jinja2", Version::OLDEST_JINJA, Version::NEWEST_JINJA)
}

fn version_between(text: &str, product: &str, oldest: Version, newest: Version) -> Result<Version, String> {
    let version = text.parse()?;
    if (oldest..=newest).contains(&version) {
        Ok(version)
    } else {
        Err(format!("playproof knows {product} {oldest} to {newest}, not {version}"))
    }
}

/// The flags of `ansible-playbook`, from 2.4 on, that do not bear on variables. Their values are dropped.
#[derive(Clone, Debug, Default)]
pub struct InertFlags;

/// The short form, and the long ones.
type Flag = (Option<char>, &'static [&'static str]);

const SWITCHES: &[Flag] = &[
    (Some('k'), &["ask-pass"]),
    (Some('K'), &["ask-become-pass"]),
    (Some('J'), &["ask-vault-password", "ask-vault-pass"]),
    (Some('s'), &["sudo"]),
    (Some('S'), &["su"]),
    (None, &["ask-sudo-pass"]),
    (None, &["ask-su-pass"]),
    (None, &["list-hosts"]),
    (None, &["list-tags"]),
    (None, &["list-tasks"]),
    (None, &["step"]),
    (None, &["syntax-check"]),
];

const WITH_VALUES: &[Flag] = &[
    (Some('c'), &["connection"]),
    (Some('f'), &["forks"]),
    (Some('T'), &["timeout"]),
    (Some('U'), &["sudo-user"]),
    (Some('R'), &["su-user"]),
    (None, &["become-method"]),
    (None, &["become-password-file", "become-pass-file"]),
    (None, &["become-user"]),
    (None, &["connection-password-file", "conn-pass-file"]),
    (None, &["new-vault-id"]),
    (None, &["new-vault-password-file"]),
    (None, &["private-key", "key-file"]),
    (None, &["scp-extra-args"]),
    (None, &["sftp-extra-args"]),
    (None, &["ssh-common-args"]),
    (None, &["ssh-extra-args"]),
];

impl Args for InertFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        let hidden = |&(short, longs): &Flag| {
            clap::Arg::new(longs[0]).short(short).long(longs[0]).aliases(&longs[1..]).hide(true)
        };
        let valued = |flag| hidden(flag).value_parser(OsStringValueParser::new()).allow_hyphen_values(true);
        command
            .args(SWITCHES.iter().map(|flag| hidden(flag).action(ArgAction::Count)))
            .args(WITH_VALUES.iter().map(valued))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for InertFlags {
    fn from_arg_matches(_: &clap::ArgMatches) -> Result<Self, clap::Error> {
        Ok(InertFlags)
    }

    fn update_from_arg_matches(&mut self, _: &clap::ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> RunArgs {
        RunArgs::parse_line(line).unwrap()
    }

    #[test]
    fn a_pasted_command_is_accepted() {
        let args = parse(
            "-bKk --become --become-user=root -vvv a.yml -i one -ione, --ssh-extra-args '-o Foo=1' b.yml -f 5 -f 9 \
             -l x --limit y -CD -C -t a,b --tags c -e 'k=v w=z' -J --key-file k -M a:b -c local --step",
        );
        assert_eq!(args.playbooks, [Path::new("a.yml"), Path::new("b.yml")]);
        assert_eq!(args.inventories, ["one", "one,"]);
        assert_eq!(args.limit.as_deref(), Some("y"));
        assert_eq!(args.tags, ["a,b", "c"]);
        assert_eq!(args.extra_vars, ["k=v w=z"]);
        assert_eq!(args.module_paths, [Path::new("a"), Path::new("b")]);
        assert!(args.check && args.diff);
    }

    #[test]
    fn long_flags_can_be_abbreviated() {
        let args = parse(
            "--inv h --extra-var a=1 --e b=2 --tag t --skip x --lim l --ask-vault --vault-pass p --u me --d --sta x --mo y",
        );
        assert_eq!((args.inventories.len(), args.extra_vars.len(), args.skip_tags.len()), (1, 2, 1));
        assert_eq!(args.vault_password_files, [Path::new("p")]);
        assert!(args.diff);
    }

    #[test]
    fn arguments_are_written_back_as_they_were_parsed() {
        let line = "--workdir a --setenv A=b=c -i h --stand-ins '--stand-ins=x+y,z' s.yml --check --diff --become -vv \
             -e 'k=v w=z' --supplied n --limit l --tags t '--start-at-task=-x' --fact-cache cold --ansible-version 2.10";
        assert_eq!(parse(line).words(), shlex::split(line).unwrap());
    }

    #[test]
    fn vault_ids_never_prompt() {
        let args = parse("--vault-id dev@prompt --vault-id prod@a@b --vault-id bare --vault-id prompt");
        assert_eq!(args.password_files().collect::<Vec<_>>(), [Path::new("a@b"), Path::new("bare")]);
    }

    #[test]
    fn later_flags_keep_their_own_folder() {
        let mut args = RunArgs::parse_line("-i prod site.yml --limit web").unwrap();
        args.extend(&parse("-i extra -i a,b -e @v.yml -e k=v --limit db"), Path::new("/sub"));
        assert_eq!(args.inventories, ["prod", "/sub/extra", "a,b"]);
        assert_eq!(args.extra_vars, ["@/sub/v.yml", "k=v"]);
        assert_eq!(args.limit.as_deref(), Some("db"));
    }
}
