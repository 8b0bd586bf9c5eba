//! Imports and policies through power cuts: an import is whole or absent, and a start finds the
//! same settings in effect as the running server had.

use fastrand::Rng;
use leveret::{
    broker::{Core, Halt, NewQueue, State},
    model::{
        ApplyTo, Binding, Counters, Definition, Definitions, Destination, Lifetime, Login, Now,
        Policy, QueueDefinition, QueueId, Record, Summary, Tier, Value,
    },
    storage::{Replay, Saved},
};

use crate::{clients::caller, disk::SimDisk, for_seeds, script::Script, server::Server};

const QUEUES_IN_A_FILE: usize = 40;

fn policy(random: &mut Rng) -> Policy {
    Policy {
        tier: if random.u8(..4) == 0 { Tier::Operator } else { Tier::Ordinary },
        name: random.u8(..4).to_string(),
        pattern: format!("[{}-9]$", random.u8(..10)),
        apply_to: ApplyTo::Queues,
        priority: random.i32(0..3),
        definition: vec![("max-length".into(), Value::Int(random.i64(1..100)))],
    }
}

fn file(random: &mut Rng, number: u8) -> Definitions {
    let mut file =
        Definitions { policies: vec![("/".into(), policy(random))], ..Default::default() };
    for name in (0..QUEUES_IN_A_FILE).map(|queue| format!("{number}.{queue}")) {
        file.queues.push(("/".into(), QueueDefinition::plain(QueueId(0), &name)));
        let (source, destination) = ("amq.fanout".into(), Destination::Queue(name));
        let binding = Binding { source, destination, key: String::new(), arguments: Vec::new() };
        file.bindings.push(("/".into(), binding));
    }
    file
}

fn change(core: &mut Core, random: &mut Rng, number: u8) -> Result<(), Halt> {
    let Policy { tier, name, .. } = policy(random);
    match random.u8(..3) {
        0 if core.state().policies().get("/", tier, &name).is_ok() => {
            core.delete_policy(&caller(), tier, &name)
        }
        1 => core.set_policy(&caller(), &policy(random)).map(drop),
        _ => core
            .import_definitions(&Login::server(), &file(random, number), Summary::default(), false)
            .map(|summary| assert!(summary.problems.is_empty(), "{}", summary.problems)),
    }
}

/// The catalog, after a check of each queue's limit against a naive reading of the policies.
fn checked_catalog(core: &Core) -> String {
    let all = core.export_definitions(&Login::server(), None).unwrap();
    for (_, QueueDefinition { name, .. }) in &all.queues {
        let limit = |tier| {
            let policies = all.policies.iter().map(|(_, policy)| policy);
            let matching = policies.filter(|it| {
                it.tier == tier && it.pattern.as_bytes()[1] <= *name.as_bytes().last().unwrap()
            });
            let first = matching.min_by_key(|it| (-it.priority, &it.name))?;
            let Value::Int(limit) = first.definition[0].1 else { unreachable!() };
            Some(limit as u64)
        };
        let expected = [Tier::Ordinary, Tier::Operator].into_iter().filter_map(limit).min();
        assert_eq!(core.state().queue("/", name).unwrap().settings().max_length, expected);
    }
    format!("{all:?}")
}

fn start(disk: &SimDisk, random: &mut Rng) -> Script {
    let now = Now::default();
    let mut script = Script { server: Server::start(disk, random.u64(..), now).unwrap().0, now };
    script.settle_threads();
    script
}

#[test]
fn a_power_cut_splits_no_import_and_changes_no_setting_in_effect() {
    for_seeds(0..12, |seed| {
        let (disk, random) = (SimDisk::default(), &mut Rng::with_seed(seed));
        let mut script = start(&disk, random);
        for number in 0..20 {
            let before = checked_catalog(&script.server.core);
            let dice = random.fork();
            let answer = loop {
                let Script { server, now } = &mut script;
                match server.core.run(*now, |core| change(core, &mut dice.clone(), number)) {
                    Some(answer) => break answer,
                    None => script.settle_threads(),
                }
            };
            answer.result.unwrap();
            let after = checked_catalog(&script.server.core);
            if random.bool() {
                (0..random.u8(..3)).for_each(|_| _ = script.server.step_all(script.now).unwrap());
                let is_confirmed = script.server.core.durable() >= answer.after;
                drop(script);
                disk.media().lose_power(random);
                script = start(&disk, random);
                let found = checked_catalog(&script.server.core);
                assert!(found == after || found == before && !is_confirmed);
            } else if random.bool() {
                script.rest();
            }
            script.settle_threads();
        }
    });
}

#[test]
fn no_policy_applies_to_a_recovered_queue_and_no_client_can_declare_one() {
    let policy = Policy { pattern: String::new(), ..policy(&mut Rng::with_seed(1)) };
    let recovered = |id| {
        let queue = QueueDefinition::plain(QueueId(id), &format!("recovered-{id}")).into();
        Definition::Queue { vhost: "/".into(), queue }
    };
    let mut state = State::default();
    let mut define = |definitions| {
        let counters = Counters { queue: QueueId(3), ..Counters::default() };
        state.restore(Saved { definitions, counters, queues: Default::default() });
        let wanted = NewQueue::new(None, Lifetime::DURABLE, Default::default());
        state.declare_queue("/", "recovered-3", &wanted).unwrap()
    };
    let declared =
        define(vec![recovered(1), Definition::Policy { vhost: "/".into(), policy }, recovered(2)]);
    let Some(Record::Defined { definition }) = declared else { panic!("{declared:?}") };
    define(vec![definition]);
    let has_limit =
        |id| state.queue("/", &format!("recovered-{id}")).unwrap().settings().has_length_limit();
    assert_eq!([1, 2, 3].map(has_limit), [false, false, true]);
}
