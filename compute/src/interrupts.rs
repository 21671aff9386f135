//! Turns Ctrl-C into a request to stop the jobs that this process is waiting for.
//!
//! With no such job, or at the second Ctrl-C, the process ends: a task that is stuck in a job's own code never notices.

use std::io;

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

/// The exit status of a process that SIGINT ended.
const INTERRUPTED: i32 = 130;

/// Turns true at Ctrl-C. Holding it is what keeps the first one from ending the process.
pub fn hold() -> io::Result<watch::Receiver<bool>> {
    static PRESSED: Mutex<Option<watch::Sender<bool>>> = Mutex::new(None);
    match &mut *PRESSED.lock() {
        Some(pressed) => Ok(pressed.subscribe()),
        unheeded => Ok(unheeded.insert(listen()?).subscribe()),
    }
}

/// A signal's handler stays for good, and so does the thread that answers it.
fn listen() -> io::Result<watch::Sender<bool>> {
    let pressed = watch::Sender::new(false);
    if !wire::process::is_ignored(libc::SIGINT) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut signals, pressed) = (runtime.block_on(async { signal(SignalKind::interrupt()) })?, pressed.clone());
        std::thread::Builder::new().name("sengi-signals".to_owned()).spawn(move || {
            while runtime.block_on(signals.recv()).is_some() {
                if pressed.is_closed() || pressed.send_replace(true) {
                    std::process::exit(INTERRUPTED);
                }
            }
        })?;
    }
    Ok(pressed)
}
