//! Lets a command tidy up before it gives way to Ctrl-C, `kill` or a closed terminal.

use std::io;
use std::task::Poll;

use tokio::signal::unix::{SignalKind, signal};
use wire::process::is_ignored;

/// Catches the signals from now on, and resolves to the number of the first that arrives.
pub fn listen() -> io::Result<impl Future<Output = u8>> {
    let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(|&number| !is_ignored(number));
    let signals = heeded.map(|number| Ok((number as u8, signal(SignalKind::from_raw(number))?)));
    let mut signals = signals.collect::<io::Result<Vec<_>>>()?;
    Ok(std::future::poll_fn(move |context| {
        let arrived =
            signals.iter_mut().find_map(|(number, signal)| signal.poll_recv(context).is_ready().then_some(*number));
        arrived.map_or(Poll::Pending, Poll::Ready)
    }))
}

/// Ends the process as the signal would have. A shell stops its loop only when it sees a command die of Ctrl-C.
pub fn die_of(signal: u8) -> ! {
    // SAFETY: restoring the default action and raising a signal touch none of our memory.
    unsafe {
        libc::signal(signal.into(), libc::SIG_DFL);
        libc::raise(signal.into());
    }
    std::process::exit(128 + i32::from(signal))
}
