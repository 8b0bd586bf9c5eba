//! Field tables and properties: what is accepted keeps its bytes, and can be stored and read back.

#![no_main]

use leveret::{
    broker::Draft,
    fields::{Property, RawProperties, table},
    model::limits::Limits,
    storage::{self, Envelope},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_table(bytes);
    check_properties(bytes);
    // With the lengths put right, so that the fuzzer spends its time on the fields.
    let sized = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    check_table(&sized);
    check_properties(&[&[0x20, 0], &sized[..]].concat());
});

fn check_table(mut bytes: &[u8]) {
    let (Ok(read), mut written) = (table::read(&mut bytes), Vec::new()) else { return };
    table::write(&read, &mut written);
    assert_eq!(table::read(&mut &written[..]).unwrap().len(), read.len());
}

fn check_properties(bytes: &[u8]) {
    let (Ok(properties), mut written) = (RawProperties::from_client(bytes), Vec::new()) else {
        return;
    };
    properties.write(&mut written);
    assert_eq!(written, bytes);

    if let Some(headers) = properties.portable_headers() {
        assert_eq!(
            RawProperties::stored(&properties.with_headers(&headers)).headers(),
            properties.headers()
        );
    }

    let mut draft = Draft::new(&Limits::default(), 0);
    if draft.push("exchange", "key", &properties, &[b"body"]).is_err() {
        return;
    }
    let stored = draft.finish().messages()[0].clone();
    assert!(stored.packed.len() <= stored.size.weight as usize);
    if properties.header("BCC").is_none() {
        written.clear();
        Envelope::of(&stored).properties.write(&mut written);
        assert_eq!(written, bytes);
    }
    assert_eq!(storage::unpack(stored).body, "body");
}
