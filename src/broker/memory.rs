//! Hands freed memory back to the system. The C library would keep it for the next burst.

#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
pub fn give_back() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(target_env = "gnu"))]
pub fn give_back() {}
