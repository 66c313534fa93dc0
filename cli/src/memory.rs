//! The limit on memory. Past it, or when the system has no more, the process says so and exits with status 2.

use std::{
    alloc::{GlobalAlloc, Layout},
    io::{self, Write},
    process,
};

use mimalloc::MiMalloc;

use crate::Status;

const VARIABLE: &str = "PLAYPROOF_MEMORY_MB";
const USUAL_MEGABYTES: usize = 4096;

/// The limit in megabytes.
pub fn limit() -> Result<usize, String> {
    let Some(given) = std::env::var_os(VARIABLE) else { return Ok(USUAL_MEGABYTES) };
    let megabytes = given.to_string_lossy().trim().parse().ok().filter(|megabytes| *megabytes > 0);
    megabytes.ok_or_else(|| format!("error: {VARIABLE} must be a number of megabytes, such as {USUAL_MEGABYTES}"))
}

/// The refusal, once the process holds more than `megabytes`.
pub fn check(megabytes: usize) -> Result<(), String> {
    if memory_stats::memory_stats().is_none_or(|used| used.physical_mem >> 20 < megabytes) {
        return Ok(());
    }
    Err(format!(
        "error: the analysis needs more than {megabytes} MB of memory\n  help: narrow the run with --limit or --tags, or raise {VARIABLE}"
    ))
}

/// An allocator that refuses where Rust would abort.
pub struct Allocator;

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // Nothing here may allocate.
        let _ = io::stderr().write_all(b"error: the system has no more memory for the analysis\n");
        process::exit(Status::CouldNotAnalyze as i32);
    }
    memory
}

// SAFETY: Each call goes to `MiMalloc` as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        or_exit(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
