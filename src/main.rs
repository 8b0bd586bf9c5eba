//! The `leveret` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    leveret::memory::tune();
    leveret::cli::main()
}
