//! Settings of the whole process, for the programs that own one.

/// Every datagram gets a buffer of its own. By default glibc returns those to the kernel, and faults them in again.
///
/// The 2 MiB that quinn takes for each socket stay above the threshold. From the heap, all of it would be cleared.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (parameter, bytes) in [(libc::M_TRIM_THRESHOLD, 32 << 20), (libc::M_MMAP_THRESHOLD, 2_000_000)] {
        // SAFETY: this only changes a limit of the allocator, under its own lock.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

/// Freed buffers that lie between long-lived ones would otherwise stay with glibc for good.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// `nohup`, and `&` in a script, ask a command to outlive these signals.
pub fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
