//! Runs `check`, `backup` and `restore`. One that hangs or panics fails the test.

use std::{
    ffi::OsStr,
    fs::{self, File},
    process::Command,
};

use crate::support::{
    Server, leveret,
    process::{Process, scratch_folder},
};

pub fn check(server: &Server) -> Command {
    let mut command = leveret();
    command.args(["check", "--data-dir"]).arg(server.data_dir());
    command
}

pub fn repair(server: &Server) -> Command {
    let mut command = check(server);
    command.args(["--repair", "--json"]);
    command
}

pub fn backup(server: &Server, file: impl AsRef<OsStr>) -> Command {
    let mut command = leveret();
    command.arg("backup").arg(file).args(["--url", &server.url()]);
    command
}

pub fn restore(server: &Server, file: impl AsRef<OsStr>) -> Command {
    let mut command = leveret();
    command.arg("restore").arg(file).arg("--data-dir").arg(server.data_dir());
    command
}

/// Returns its standard output.
#[track_caller]
pub fn succeeds(command: Command) -> String {
    run(command, 0).0
}

/// Returns its standard output, and then its errors.
#[track_caller]
pub fn fails(command: Command) -> String {
    let (output, errors) = run(command, 1);
    output + &errors
}

#[track_caller]
fn run(mut command: Command, code: i32) -> (String, String) {
    let (folder, shown) = (scratch_folder(), format!("{:?}", command.get_args()));
    let output = folder.path().join("output");
    command.stdout(File::create(&output).unwrap());
    let mut process = Process::spawn_redirected(command, &folder.path().join("errors"));
    let status = process.wait();
    let output = fs::read_to_string(output).unwrap();
    assert_eq!(status.code(), Some(code), "{shown} ended with {status}:\n{output}");
    (output, process.log())
}
