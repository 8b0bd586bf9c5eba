//! Pins the bytes on disk.
