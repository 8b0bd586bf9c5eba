//! Pins the bytes on disk. A failure here is a change of format.

use std::time::Duration;

use bytes::Bytes;

use super::{
    frame::{self, Frames, Salt},
    message::Envelope,
    packer::Packer,
};
use crate::{
    fields::RawProperties,
    model::*,
    storage::log::{Item, intact_items, push_record},
};

const SALT: Salt = Salt(0x0102_0304);

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn records() -> Vec<(Record, &'static str)> {
    let (queue, id, serial, term) =
        (QueueId(7), MessageId(300), Serial(9), Duration::from_secs(30));
    let size = Size { body: 2, weight: 99 };
    let changed = |change| Record::Changed { queue, change };
    let published = |envelope| {
        let mut packer = Packer::default();
        packer.pack(&envelope, b"hi", size);
        let published_at = Timestamp { seconds: 1, nanos: 2 };
        let stored = StoredMessage { id, published_at, ..packer.finish().remove(0) };
        Record::Published { route: [queue].into_iter().collect(), messages: [stored].into() }
    };
    let plain = Envelope { routing_key: "q", ..Envelope::default() };
    let in_a_group = Handling { group: Group(0x0102), ..Handling::default() };
    let grouped = Envelope { handling: in_a_group, group: "g", ..plain.clone() };
    let handled = Envelope {
        exchange: "x",
        routing_key: "q",
        properties: RawProperties::stored(b"\x08\0\x03"),
        handling: Handling {
            priority: 3,
            time_to_live: Some(term),
            start: Some(Start::At(Moment(4))),
            group: Group::named("g"),
            unique: Digest::of(&[b"u"]),
            replaces: true,
            deduplication: Digest(5, 7),
            keeps_outcome: false,
            time_limit: None,
            max_attempts: 6,
            is_dead_letter: true,
        },
        group: "g",
        unique_key: "u",
        also_to: vec!["c"],
    };
    let seconds = |seconds| Some(Duration::from_secs(seconds));
    let settings = QueueSettings {
        lease: seconds(1),
        message_ttl: seconds(2),
        expires: seconds(3),
        max_length: Some(4),
        max_bytes: Some(5),
        overflow: Some(Overflow::DropHead),
        dead_letter_exchange: Some("x".into()),
        dead_letter_routing_key: Some("k".into()),
        max_priority: Some(6),
        single_active_consumer: Some(true),
        max_attempts: Some(7),
        backoff: seconds(8),
        max_backoff: seconds(9),
        time_limit: seconds(10),
        max_running: Some(11),
        max_running_per_group: Some(12),
        rate: Some(Rate { count: 13, period: term }),
        paused: Some(false),
        deduplicate: None,
        result_ttl: seconds(14),
    };
    let arguments = Some(vec![("a".into(), Value::Int(1))]);
    let definition = QueueDefinition { settings, arguments, ..QueueDefinition::plain(queue, "q") };
    let (at, flags) = (Moment(8), Flags::CANCELLED);
    let extras = Extras {
        track: Track(1),
        unique: Digest(2, 3),
        deadline: Moment(4),
        notes: 5,
        max_attempts: 6,
        flags,
    };
    let lease = Lease { serial, attempt: 1, size, started: at, term, extras };
    let card = Card { lease, cause: Cause::TimedOut, ending: Some(Ending::Exhausted) };
    let note = Note::Failure(Failure { attempt: 1, at, reason: "r".into() });
    let finished = Finished {
        ending: Ending::Completed,
        is_forwarded: false,
        attempts: 2,
        at,
        until: Moment(9),
        notes: vec![Note::Progress(Progress { done: 1, total: 2, text: "t".into() })],
        result: vec![7],
    };
    let user = |password| Record::Defined {
        definition: Definition::User {
            user: User { name: "u".into(), password, tags: vec!["t".into()] },
        },
    };
    let [configure, write, read] = ["c", "w", "r"].map(String::from);
    let permission = Permission { user: "u".into(), configure, write, read };
    let schedule = |timing, missed| {
        let message = Template { size: Size { body: 1, weight: 2 }, packed: vec![3] };
        let (allows_overlap, allows_unroutable) = (true, false);
        let plan =
            Plan { name: "s".into(), timing, missed, allows_overlap, allows_unroutable, message };
        let (last_due, last_job) = (Some(Moment(7)), Some(MessageId(8)));
        let last_missed = Some((Moment(9), Moment(10)));
        let past = PastRuns { published: 5, overlapped: 6, last_due, last_job, last_missed };
        let schedule =
            Schedule { plan, owner: Some("u".into()), is_paused: true, next: Moment(4), past };
        Record::Defined {
            definition: Definition::Schedule { vhost: "v".into(), schedule: schedule.into() },
        }
    };
    let defined = |definition| Record::Defined { definition };
    let policy = |tier, apply_to| {
        let (name, pattern, definition) =
            ("n".into(), "p".into(), vec![("k".into(), Value::Int(1))]);
        let policy = Policy { tier, name, pattern, apply_to, priority: -2, definition };
        defined(Definition::Policy { vhost: "v".into(), policy })
    };
    let profile = Profile { description: "d".into(), tags: vec!["t".into()], prefers_quorum: true };
    let every = || Timing::Every(Duration::from_secs(2));
    vec![
        (
            schedule(Timing::Cron { expression: "e".into(), zone: "z".into() }, Missed::RunOnce),
            "040601760173000165017a00010001020103010175010405060107010801090a",
        ),
        (
            schedule(every(), Missed::Skip),
            "04060176017301020001010001020103010175010405060107010801090a",
        ),
        (
            schedule(every(), Missed::RunAll),
            "04060176017301020002010001020103010175010405060107010801090a",
        ),
        (policy(Tier::Ordinary, ApplyTo::All), "0408017600016e0170000301016b0202"),
        (policy(Tier::Operator, ApplyTo::Queues), "0408017601016e0170010301016b0202"),
        (policy(Tier::Ordinary, ApplyTo::ClassicQueues), "0408017600016e0170020301016b0202"),
        (policy(Tier::Ordinary, ApplyTo::QuorumQueues), "0408017600016e0170030301016b0202"),
        (policy(Tier::Ordinary, ApplyTo::Streams), "0408017600016e0170040301016b0202"),
        (policy(Tier::Ordinary, ApplyTo::Exchanges), "0408017600016e0170050301016b0202"),
        (defined(Definition::Profile { vhost: "v".into(), profile }), "04070176016401017401"),
        (defined(Definition::StartFile { digest: Digest(2, 3) }), "04090203"),
        (user(PasswordHash::Md5(vec![9])), "04040175040109010174"),
        (user(PasswordHash::None), "0404017500010174"),
        (user(PasswordHash::Argon2("$".into())), "04040175010124010174"),
        (user(PasswordHash::Sha256(vec![9])), "04040175020109010174"),
        (user(PasswordHash::Sha512(vec![9])), "04040175030109010174"),
        (
            Record::Defined {
                definition: Definition::Permission { vhost: "v".into(), permission },
            },
            "040501760175016301770172",
        ),
        (Record::Started { counters: Counters { message: id, serial, queue } }, "06fb2c010907"),
        (Record::Doubted, "09"),
        (
            Record::Defined {
                definition: Definition::Queue { vhost: "/".into(), queue: definition.into() },
            },
            "0402012f07017101000001010001020001030001040105010201017801016b010601010107010800010900010a00010b010c010d1e00010000010e0000010101610202",
        ),
        (published(grouped), "02fb2c0102020263010702020100000000000001670001716869"),
        (Record::Removed { definition: Definition::VirtualHost { vhost: "v".into() } }, "05000176"),
        (published(plain), "02fb2c01020202630107000001716869"),
        (
            published(handled),
            "02fb2c010202026301070103011e00010104fd6ab59f7227641c00fdd50e71ead4ba806cfda1bba70b481428630105070000060101670175010163017801710800036869",
        ),
        (
            changed(Change::Delivered {
                serial,
                at,
                term,
                messages: vec![Taken {
                    id,
                    size,
                    attempt: 1,
                    has_card: false,
                    extras: Extras::default(),
                }],
            }),
            "03070009081e0001fb2c010263010000",
        ),
        (changed(Change::Leased { id, lease }), "030701fb2c0109010263081e000101020304050602"),
        (
            changed(Move { id, from: Place::Delayed(at), to: Place::Dead, card }.into()),
            "03070201fb2c0102080509010263081e000101020304050602040105",
        ),
        (changed(Change::Acked { messages: vec![(id, size)] }), "03070301fb2c010263"),
        (
            changed(Change::Singled {
                id,
                card: Card::new(size, Extras::default()),
                shelf: vec![IdRange::only(id)],
            }),
            "030704fb2c010001026300000000000001fb2c01fb2d01",
        ),
        (changed(Change::Noted { id, slot: 1, note, is_dead: true }), "030706fb2c0101000108017201"),
        (
            changed(Change::Finished { id, finished: finished.into() }),
            "030707fb2c0100000208090101010201740107",
        ),
        (changed(Change::Marked { below: id }), "030708fb2c01"),
        (changed(Change::Refused { count: 2 }), "03070902"),
        (
            Record::Remembered {
                until: at,
                keys: vec![(Digest(2, 3), Runs([IdRange::only(id)].into()))],
            },
            "0a0801020301fb2c0101",
        ),
        (changed(Change::Purged { span: IdRange::only(id), weight: 99 }), "030705fb2c01fb2d0163"),
    ]
}

#[test]
fn each_record_has_these_bytes_and_is_read_back_from_them() {
    for (record, content) in records() {
        let mut frames = Frames::new(SALT);
        push_record(&mut frames, &record, |_, _| {});
        assert_eq!(hex(&frames.bytes()[frame::HEAD..]), content, "{record:?}");
        let read = match intact_items(&Bytes::copy_from_slice(frames.bytes()), 0, SALT).next() {
            Some((_, Item::Record(record))) => record,
            Some((_, Item::Message(route, message))) => {
                Record::Published { route, messages: [message].into() }
            }
            other => panic!("{other:?}"),
        };
        assert_eq!(read, record);
    }
}

#[test]
fn a_frame_has_these_bytes_and_passes_only_whole_and_with_its_own_salt() {
    let mut frames = Frames::new(SALT);
    frames.push((), b"abc");
    assert_eq!(hex(frames.bytes()), "030000001c4af0db0ef7616263");
    assert_eq!(SALT.verify(frames.bytes()), Some(&b"abc"[..]));
    assert_eq!(Salt(SALT.0 + 1).verify(frames.bytes()), None);
    for bit in 0..8 * frames.bytes().len() {
        let mut flipped = frames.bytes().to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(SALT.verify(&flipped), None);
    }
}
