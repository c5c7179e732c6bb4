//! Getting lines to standard error without waiting for its reader.
//!
//! A file is written directly, so that a crash loses no line. A pipe, a socket or a terminal may
//! stop taking any, so those get a thread and a bounded queue. What does not fit is counted.

use super::line::Line;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use unlatch_types::Severity;

const MAX_QUEUED_BYTES: usize = 4 << 20;
const MAX_FLUSH: Duration = Duration::from_millis(500);

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { is_in_use: false, text: String::new(), dropped: 0, is_writing: false });
static CHANGED: Condvar = Condvar::new();

struct Queue {
    is_in_use: bool,
    text: String,
    dropped: u64,
    is_writing: bool,
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn decouple() -> io::Result<()> {
    let output = io::stderr().as_fd().try_clone_to_owned().map(File::from);
    if !output.and_then(|it| it.metadata()).is_ok_and(|it| it.is_file()) {
        std::thread::Builder::new().name("log writer".into()).spawn(drain)?;
        queue().is_in_use = true;
    }
    Ok(())
}

pub fn write(line: &str) {
    let mut queue = queue();
    if !queue.is_in_use {
        drop(queue);
        write_now(line.as_bytes());
    } else if queue.text.len() < MAX_QUEUED_BYTES {
        queue.text.push_str(line);
        CHANGED.notify_all();
    } else {
        queue.dropped += 1;
    }
}

/// Waits, though not for long, until all is written.
pub fn flush() {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.text.is_empty();
    drop(CHANGED.wait_timeout_while(queue(), MAX_FLUSH, is_busy));
}

fn drain() {
    loop {
        let waited = CHANGED.wait_while(queue(), |queue| queue.text.is_empty());
        let mut taken = waited.unwrap_or_else(PoisonError::into_inner);
        let (mut text, dropped) =
            (std::mem::take(&mut taken.text), std::mem::take(&mut taken.dropped));
        taken.is_writing = true;
        drop(taken);
        if dropped > 0 {
            let message =
                format!("{dropped} lines were dropped, because the log was not being read");
            text += &super::render(&Line::new(Severity::Warning, message));
        }
        write_now(text.as_bytes());
        queue().is_writing = false;
        CHANGED.notify_all();
    }
}

/// There is nowhere to report a failure.
fn write_now(mut bytes: &[u8]) {
    let mut output = io::stderr().lock();
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(written @ 1..) => bytes = &bytes[written..],
            // Whoever made the pipe may have made it non-blocking.
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            _ => return,
        }
    }
}
