//! Turns a signal into a request to stop the jobs that this process is waiting for.
//!
//! With no such job the process ends at once. It also ends soon after a second Ctrl-C or any other signal, since a task
//! that is stuck in a job's own code never notices.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::time::Duration;

use libc::{SIGINT, c_int};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

/// Time for tasks to end their programs, and for the job to remove its files.
const GRACE: Duration = Duration::from_secs(3);

/// Turns true at the signal. Holding it is what keeps the signal from ending the process.
pub fn hold(number: c_int) -> io::Result<watch::Receiver<bool>> {
    static RECEIVED: Mutex<BTreeMap<c_int, watch::Sender<bool>>> = Mutex::new(BTreeMap::new());
    Ok(match RECEIVED.lock().entry(number) {
        Entry::Occupied(received) => received.get().subscribe(),
        Entry::Vacant(unheeded) => unheeded.insert(listen(number)?).subscribe(),
    })
}

/// A signal's handler stays for good, and so does the thread that answers it.
fn listen(number: c_int) -> io::Result<watch::Sender<bool>> {
    let received = watch::Sender::new(false);
    if !wire::process::is_ignored(number) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut signals, received) =
            (runtime.block_on(async { signal(SignalKind::from_raw(number)) })?, received.clone());
        std::thread::Builder::new().name("sengi-signals".to_owned()).spawn(move || {
            while runtime.block_on(signals.recv()).is_some() && !received.is_closed() {
                if received.send_replace(true) || number != SIGINT {
                    std::thread::sleep(GRACE);
                    break;
                }
            }
            std::process::exit(128 + number);
        })?;
    }
    Ok(received)
}
