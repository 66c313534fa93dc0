//! Shows that a long analysis is at work, where standard error is a terminal.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget};
use playproof_analyzer::questions::{Flag, Progress, Safety, Tried};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Does `work`, with a spinner if it outlasts a second.
pub fn during<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    with_spinner(message, |_| work())
}

/// Likewise, and counts the rows of `limits` or `tags`. Each that breaks is named at once, long before the report can
/// group them by cause.
pub fn of_rows<T>(message: &'static str, work: impl FnOnce(Progress) -> T) -> T {
    with_spinner(message, |spinner| {
        work(&|Tried { flag, value, safety, of }| {
            spinner.inc(1);
            spinner.set_message(format!("{message}: {} of {of}", spinner.position().min(of as u64)));
            let flag = match flag {
                Flag::Limit => "--limit",
                Flag::Tags => "--tags",
                Flag::SkipTags => "--skip-tags",
            };
            if safety.breaks() {
                let verdict = if safety == Safety::Fails { "fails" } else { "may fail" };
                spinner.println(format!("{flag} {} {verdict}", value.escape_debug()));
            }
        })
    })
}

fn with_spinner<T>(message: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.set_draw_target(ProgressDrawTarget::hidden());
    if !io::stderr().is_terminal() {
        return work(&spinner);
    }
    thread::scope(|scope| {
        let ((_working, finished), spinner) = (mpsc::channel::<()>(), &spinner);
        scope.spawn(move || {
            let goes_on = |time| finished.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on(PATIENCE) {
                spinner.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(TICK) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        work(spinner)
    })
}
