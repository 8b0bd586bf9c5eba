//! A data folder in the current format, kept in the repository. Every later version must open it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use leveret::{
    broker::State,
    model::{
        Action, ApplyTo, Binding, Destination, Exchange, ExchangeKind, Float, Message, Now, Policy,
        Profile, Properties, Tier, Timestamp, Value,
    },
    storage::{self, CheckMode, Offline, Tuning, disk::OsDisk},
};

use crate::{
    clients::caller,
    jobs::kept,
    script::{Script, message},
    server::Server,
};

const ROUNDS: usize = 200;

fn archive() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1.tar.gz")
}

fn tar(flags: &str, folder: &Path, rest: &[&str]) {
    assert!(
        Command::new("tar")
            .arg(flags)
            .arg(archive())
            .arg("-C")
            .arg(folder)
            .args(rest)
            .status()
            .unwrap()
            .success()
    );
}

fn start(folder: &Path) -> Script {
    let now = Now { wall: Timestamp { seconds: 1_800_000_000, nanos: 0 }, ..Now::default() };
    Script { server: Server::start_on(Arc::new(OsDisk), folder, 1, now).unwrap().0, now }
}

fn rich_message() -> Message {
    let time = Timestamp { seconds: 1_700_000_000, nanos: 5 };
    let values = [
        Value::Null,
        Value::Bool(true),
        Value::Int(-3),
        Value::Float(Float(1.5f64.to_bits())),
        Value::Bytes(vec![0, 255]),
        Value::Timestamp(time),
    ];
    let nested = Value::Table(vec![("text".into(), Value::Text("é".into()))]);
    Message {
        exchange: "events".into(),
        headers: vec![("list".into(), Value::List(values.into())), ("table".into(), nested)],
        properties: Some(Box::new(Properties {
            reply_to: "me".into(),
            timestamp: Some(time),
            priority: Some(9),
            ..Properties::default()
        })),
        ..message("order.paid", "rich")
    }
}

fn profile() -> Profile {
    Profile { description: "The shop".into(), tags: vec!["eu".into()], prefers_quorum: true }
}

fn policy(tier: Tier, key: &str) -> Policy {
    let (name, pattern, definition) =
        ("p".into(), "^ord".into(), vec![(key.into(), Value::Int(7))]);
    Policy { tier, name, pattern, apply_to: ApplyTo::Queues, priority: 1, definition }
}

/// It leaves a pack, an index table, a checkpoint and a tail, with messages in every state.
#[test]
#[ignore = "rewrites the fixture, which is right only until this format is released"]
fn write_the_fixture() {
    let folder = tempfile::tempdir().unwrap();
    let mut script = start(folder.path());
    ["even", "odd", "orders"].into_iter().for_each(|queue| script.declare(queue, true));
    script.call(|core| core.declare_vhost(&caller().login, "shop"));
    let events = Exchange {
        name: "events".into(),
        kind: ExchangeKind::Topic,
        durable: true,
        auto_delete: false,
        internal: false,
        alternate: None,
        delays: false,
    };
    script.call(|core| core.declare_exchange(&caller(), &events));
    let binding = Binding {
        source: events.name,
        destination: Destination::Queue("orders".into()),
        key: "order.*".into(),
        arguments: Vec::new(),
    };
    script.call(|core| core.bind(&caller(), &binding));
    for round in 0..ROUNDS {
        script.publish(vec![
            message("even", &format!("even {round}")),
            message("odd", &format!("odd {round}")),
        ]);
    }
    let taken = script.pull("even", 4);
    script.settle(&taken[..1], Action::Ack);
    script.settle(&taken[1..2], Action::Fail(Default::default()));
    kept::add(&mut script, "in the checkpoint");
    script.call(|core| core.put_vhost(&caller().login, "shop", &profile()));
    script.call(|core| core.set_policy(&caller(), &policy(Tier::Ordinary, "max-length")));
    script.rest();
    kept::add(&mut script, "in the tail");
    script.call(|core| core.set_policy(&caller(), &policy(Tier::Operator, "max-running")));
    script.settle(&taken[2..3], Action::Release);
    script.publish(vec![rich_message()]);
    script.server.core.stop();
    script.settle_threads();
    drop(script);

    let kinds: Vec<_> =
        fs::read_dir(folder.path().join("log")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(
        ["pack", "table", "segment"]
            .iter()
            .all(|kind| kinds.iter().any(|path| path.extension().is_some_and(|has| has == *kind)))
    );
    tar(
        "-czf",
        folder.path(),
        &[
            "--exclude=ballast",
            "--exclude=*.spare",
            "--owner=0",
            "--group=0",
            "--numeric-owner",
            ".",
        ],
    );
}

#[test]
fn the_kept_folder_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    tar("-xzf", folder.path(), &["--no-same-owner"]);
    let offline = Offline {
        disk: Arc::new(OsDisk),
        path: folder.path().into(),
        tuning: Tuning::default(),
        seed: 1,
    };
    let report = offline.check::<State>(CheckMode::ReadOnly, &mut |_, _| {}).unwrap();
    assert!(
        report.is_sound() && report.messages == 2 * (ROUNDS as u64 + kept::MESSAGES),
        "{report}"
    );

    let mut script = start(folder.path());
    kept::check(&mut script, "in the checkpoint");
    kept::check(&mut script, "in the tail");
    let mut drain =
        |queue| {
            let mut all = Vec::new();
            while let deliveries @ [_, ..] = &script.pull(queue, 50)[..] {
                script.settle(deliveries, Action::Ack);
                all.extend(deliveries.iter().map(|one| {
                    (storage::unpack(one.message.clone()), one.attempt, one.redelivered)
                }));
            }
            all
        };
    let plain = |queue, round| message(queue, &format!("{queue} {round}"));
    // The first is acked, the second failed, the third released, and the fourth still held.
    let returned = [(plain("even", 1), 2, true), (plain("even", 2), 1, true)];
    let fresh = |queue, from| (from..ROUNDS).map(move |round| (plain(queue, round), 1, false));
    assert_eq!(drain("even"), returned.into_iter().chain(fresh("even", 4)).collect::<Vec<_>>());
    assert_eq!(drain("odd"), fresh("odd", 0).collect::<Vec<_>>());
    assert_eq!(drain("orders"), [(rich_message(), 1, false)]);

    let state = script.server.core.state();
    assert_eq!(state.queue("/", "even").unwrap().queue.leases.len(), 1);
    let ruled = state.queue("/", "orders").unwrap().settings();
    assert_eq!((ruled.max_length, ruled.max_running), (Some(7), Some(7)));
    assert_eq!(*state.profile("shop"), profile());
    assert_eq!(state.vhosts(None).collect::<Vec<_>>(), ["/", "shop"]);
    assert_eq!(state.router("/").unwrap().route("events", "order.sent", &Vec::new()).len(), 1);
}
