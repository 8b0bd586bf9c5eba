//! Pins the bytes on disk. A failure here is a change of format.

use std::time::Duration;

use bytes::Bytes;

use super::{
    frame::{self, Frames, Salt},
    message::pack,
};
use crate::{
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
    let message = Message { routing_key: "q".into(), body: "hi".into(), ..Message::default() };
    let stored = StoredMessage {
        id,
        published_at: Timestamp { seconds: 1, nanos: 2 },
        ..pack(&[message], &[size]).remove(0)
    };
    let definition = QueueDefinition {
        id: queue,
        name: "q".into(),
        lifetime: Lifetime::DURABLE,
        settings: QueueSettings { lease: Some(term) },
    };
    let user = |password| Record::Defined {
        definition: Definition::User {
            user: User { name: "u".into(), password, tags: vec!["t".into()] },
        },
    };
    let [configure, write, read] = ["c", "w", "r"].map(String::from);
    let permission = Permission { user: "u".into(), configure, write, read };
    vec![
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
                definition: Definition::Queue { vhost: "/".into(), queue: definition },
            },
            "0402012f070171010000011e00",
        ),
        (Record::Removed { definition: Definition::VirtualHost { vhost: "v".into() } }, "05000176"),
        (
            Record::Published { route: [queue].into_iter().collect(), messages: [stored].into() },
            "02fb2c0102020263010700017100006869",
        ),
        (
            changed(Change::Delivered {
                serial,
                term,
                messages: vec![Taken { id, size, attempt: 1 }],
            }),
            "030700091e0001fb2c01026301",
        ),
        (
            changed(Change::Leased { id, lease: Lease { serial, attempt: 1, size, term } }),
            "030701fb2c01090102631e00",
        ),
        (
            changed(Change::Returned { ids: vec![id], cause: ReturnCause::Interrupted }),
            "03070201fb2c0103",
        ),
        (changed(Change::Acked { messages: vec![(id, size)] }), "03070301fb2c010263"),
        (changed(Change::SetAside { id }), "030704fb2c01"),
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
