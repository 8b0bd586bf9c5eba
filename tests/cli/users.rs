//! `leveret user` and `leveret permission`, and the ways to give a password.

use std::fs;

use serde_json::json;

use crate::{
    shell::{Shell, assert_contains, complaint, printed},
    support::process::scratch_folder,
};

fn as_user(shell: &Shell, credentials: &str, line: &str) -> String {
    format!("{line} --url http://{credentials}@{}", shell.server.addr())
}

#[test]
fn users_and_permissions_are_made_listed_changed_and_deleted() {
    let shell = Shell::new();
    shell.ok("vhost declare /shop");
    printed(shell.feed("user add ann --password-stdin --tag a,b", "p@ss/word\n"));
    let ann = |line| as_user(&shell, "ann:p%40ss%2Fword", line);
    assert_eq!(shell.json(&ann("user whoami")), json!({ "name": "ann", "tags": ["a", "b"] }));
    assert_contains(&shell.fails(&ann("publish q hi")), "no permission in the virtual host \"/\"");

    shell.ok("permission set ann --write amq.default");
    shell.ok("permission set ann --vhost /shop --all");
    shell.ok(&ann("publish q hi"));
    assert_contains(&shell.fails(&ann("consume q")), "no read right on the queue \"q\"");
    shell.ok(&(ann("queue declare own") + "/%2Fshop"));
    assert_eq!(
        shell.json("permission list ann --vhost /"),
        json!([{ "user": "ann", "vhost": "/", "configure": "", "write": "amq.default", "read": "" }])
    );
    assert_eq!(shell.json("permission delete ann")["removed"], true);
    assert_eq!(shell.json("permission delete ann")["removed"], false);
    assert_contains(&shell.fails("permission list anne"), "no user \"anne\"");

    shell.ok("user set-tags ann");
    assert_eq!(shell.ok("user list"), "NAME   TAGS\nann\nguest  administrator\n");
    shell.ok("user delete ann");
    assert_contains(&shell.fails(&ann("user whoami")), "the user name or the password is wrong");
}

#[test]
fn a_password_is_the_same_from_input_a_variable_or_a_file_saved_anywhere() {
    let (shell, folder) = (Shell::new(), scratch_folder());
    let file = folder.path().join("password").display().to_string();
    let mut add = shell.command("user add ann");
    printed(add.env("LEVERET_NEW_PASSWORD", " é x ").output().unwrap());
    let mut whoami = shell.command("user whoami");
    printed(
        whoami.envs([("LEVERET_USER", "ann"), ("LEVERET_PASSWORD", " é x ")]).output().unwrap(),
    );
    let from_file = format!("user whoami --user ann --password-file {file}");
    for saved in [" é x ", " é x \n", "\u{feff} é x \r\n\r\n"] {
        fs::write(&file, saved).unwrap();
        shell.ok(&from_file);
    }
    let change = format!("user password ann --new-password-file {file}");
    for (saved, cause) in
        [(&b"\xff\xfex\0"[..], "UTF-16"), (b"\n", "no password"), (b"a\nb", "one line")]
    {
        fs::write(&file, saved).unwrap();
        assert_contains(&shell.fails(&change), cause);
    }
    fs::write(&file, "second\r\n").unwrap();
    shell.ok(&change);
    shell.ok(&as_user(&shell, "ann:second", "user whoami"));
}

#[test]
fn no_error_or_help_repeats_a_password() {
    let shell = Shell::new();
    for (line, cause) in [
        ("user add ann sesame".into(), "never an argument"),
        ("user add ann --password=sesame".into(), "--password"),
        ("user add ann".into(), "--password-stdin"),
        ("queue list --user ann".into(), "LEVERET_PASSWORD"),
        ("queue list --user ann:sesame".into(), "colon"),
        (as_user(&shell, "ann:sesame", "queue list"), "is wrong"),
        (as_user(&shell, "ann:1/sesame", "queue list"), "%2F"),
        (as_user(&shell, "ann:sesame", "queue list --user bob"), "another"),
    ] {
        let error = shell.fails(&line);
        assert!(error.contains(cause) && !error.contains("sesame"), "{line}: {error}");
    }
    let with_secrets = |line| {
        let mut command = shell.command(line);
        for name in ["URL", "PASSWORD", "NEW_PASSWORD", "ADMIN_PASSWORD"] {
            command.env(format!("LEVERET_{name}"), "sesame");
        }
        command.output().unwrap()
    };
    assert!(!complaint(with_secrets("queue list")).contains("sesame"));
    for line in ["--help", "serve --help", "user add --help"] {
        assert!(!printed(with_secrets(line)).contains("sesame"));
    }
}
