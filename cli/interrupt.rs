//! Lets a command tidy up before it gives way to Ctrl-C, `kill` or a closed terminal.

use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::Poll;

use tokio::signal::unix::{SignalKind, signal};
use wire::process::is_ignored;

/// Catches the signals from now on, and resolves to the number of the first that arrives.
pub fn listen() -> io::Result<impl Future<Output = u8>> {
    // tokio hears of a signal only at its next poll for I/O, by when the end of a pipe may have been acted on.
    static ARRIVED: AtomicU8 = AtomicU8::new(0);
    let mut signals = Vec::new();
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(|&number| !is_ignored(number)) {
        // SAFETY: storing to an atomic is safe in a signal handler.
        unsafe { signal_hook_registry::register(number, move || ARRIVED.store(number as u8, Ordering::SeqCst)) }?;
        signals.push(signal(SignalKind::from_raw(number))?);
    }
    Ok(std::future::poll_fn(move |context| {
        // These only wake the task.
        signals.iter_mut().for_each(|signal| while let Poll::Ready(Some(())) = signal.poll_recv(context) {});
        match ARRIVED.load(Ordering::SeqCst) {
            0 => Poll::Pending,
            number => Poll::Ready(number),
        }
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    #[tokio::test]
    async fn a_signal_is_seen_before_the_runtime_has_polled_for_it() {
        let interrupt = super::listen().unwrap();
        // SAFETY: the signal has a handler, which runs before this returns.
        unsafe { libc::raise(libc::SIGTERM) };
        assert_eq!(interrupt.now_or_never(), Some(libc::SIGTERM as u8));
    }
}
