//! The thread that analyzes, one job at a time.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    thread,
};

use crossbeam_channel::{Receiver, Sender, unbounded};

pub type Job<T> = Box<dyn FnOnce() -> T + Send>;

pub struct Worker<T> {
    jobs: Sender<Job<T>>,
    /// One for each job, after all that the job held is dropped. `None` if it panicked or was cancelled.
    pub results: Receiver<Option<T>>,
}

impl<T: Send + 'static> Worker<T> {
    pub fn spawn() -> io::Result<Worker<T>> {
        let ((jobs, queue), (done, results)) = (unbounded::<Job<T>>(), unbounded());
        let work = move || queue.iter().try_for_each(|job| done.send(guarded(job)).ok());
        thread::Builder::new().name("analysis".into()).stack_size(playproof_analyzer::STACK_SIZE).spawn(work)?;
        Ok(Worker { jobs, results })
    }

    pub fn start(&self, job: Job<T>) {
        self.jobs.send(job).expect("the worker outlives every job");
    }
}

/// `None` if `work` unwinds. A panic has by then printed its message; salsa's cancellation prints none.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worker_outlives_a_panic() {
        let worker = Worker::spawn().unwrap();
        worker.start(Box::new(|| panic!("on purpose")));
        worker.start(Box::new(|| 7));
        assert_eq!(worker.results.iter().take(2).collect::<Vec<_>>(), [None, Some(7)]);
    }
}
