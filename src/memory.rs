//! Keeps resident memory close to what is in use. Only the GNU C library needs telling.

#![cfg_attr(target_env = "gnu", expect(unsafe_code))]

/// Call it before any thread starts.
pub fn tune() {
    #[cfg(target_env = "gnu")]
    {
        // One thread frees what another made, so a heap for each would only hold more.
        let heaps = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        // Buffers of a few MiB come and go at every commit, and must not cost page faults each time.
        let settings = [
            (libc::M_ARENA_MAX, heaps as i32),
            (libc::M_MMAP_THRESHOLD, 8 << 20),
            (libc::M_TRIM_THRESHOLD, 16 << 20),
        ];
        for (setting, value) in settings {
            // SAFETY: it takes no pointer, and ignores a value that is out of range.
            unsafe { libc::mallopt(setting, value) };
        }
    }
}

/// Hands freed memory back to the system.
pub fn give_back() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
