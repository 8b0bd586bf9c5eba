//! Where the commands get passwords from. None is ever an argument, which other users can read.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    auth::secret,
    client::{Error, Options, Target},
};

const NEW_PASSWORD: &str = "LEVERET_NEW_PASSWORD";

pub fn given() -> Result<Option<String>> {
    secret::from_variable("LEVERET_PASSWORD")
}

/// Asks for the password to log in with, if nothing else gives it and someone is there to ask.
pub fn target(url: &str, options: Options) -> Result<Target> {
    let mut options = Options { password: given()?, ..options };
    match Target::new(url, &options) {
        Err(Error::NoPassword(user)) => {
            options.password = ask(&format!("{user:?}"))?;
            Ok(Target::new(url, &options)?)
        }
        target => Ok(target?),
    }
}

/// `None` if nobody is there to ask.
pub fn ask(whose: &str) -> Result<Option<String>> {
    io::stderr().is_terminal().then(|| prompt(&format!("Password of {whose}: "))).transpose()
}

#[derive(clap::Args)]
pub struct NewPassword {
    /// Read the new password from standard input. Otherwise it comes from --new-password-file,
    /// LEVERET_NEW_PASSWORD or a prompt
    #[arg(long, conflicts_with = "new_password_file")]
    password_stdin: bool,
    /// A file with the new password
    #[arg(long, value_name = "FILE")]
    new_password_file: Option<PathBuf>,
    /// Catches a password typed after the name, which the parser's own error would repeat.
    #[arg(hide = true)]
    stray: Vec<String>,
}

impl NewPassword {
    pub fn read(self, user: &str) -> Result<String> {
        let ways = format!("give --password-stdin, --new-password-file or {NEW_PASSWORD}");
        ensure!(
            self.stray.is_empty(),
            "a password is never an argument; leave it out to be asked, or {ways}"
        );
        if self.password_stdin {
            return secret::from_reader(io::stdin(), "standard input");
        }
        if let Some(path) = &self.new_password_file {
            return secret::from_file(path);
        }
        if let Some(password) = secret::from_variable(NEW_PASSWORD)? {
            return Ok(password);
        }
        if !io::stdin().is_terminal() {
            bail!("there is no terminal to ask for the new password; {ways}");
        }
        let password = prompt(&format!("New password of {user:?}: "))?;
        ensure!(prompt("The same again: ")? == password, "the two passwords differ");
        Ok(password)
    }
}

fn prompt(question: &str) -> Result<String> {
    rpassword::prompt_password(question).context("cannot read a password from the terminal")
}
