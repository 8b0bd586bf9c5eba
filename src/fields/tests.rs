//! Tables and properties, byte for byte.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;
use crate::model::{Float, Limit, Properties, Table, Timestamp, Value, limits};

fn sized(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

fn with_headers(content: &[u8]) -> Vec<u8> {
    [&[0x20, 0], &sized(content)[..]].concat()
}

fn float(number: f64) -> Value {
    Value::Float(Float(number.to_bits()))
}

#[test]
fn each_type_of_field_has_this_value() {
    let time = Timestamp { seconds: 256, nanos: 0 };
    for (bytes, value) in [
        (&b"V"[..], Value::Null),
        (b"t\x02", Value::Bool(true)),
        (b"b\xfb", Value::Int(-5)),
        (b"B\xfb", Value::Int(251)),
        (b"s\xff\xfe", Value::Int(-2)),
        (b"u\xff\xfe", Value::Int(65_534)),
        (b"I\xff\xff\xff\xfd", Value::Int(-3)),
        (b"i\xff\xff\xff\xfd", Value::Int(4_294_967_293)),
        (b"l\xff\xff\xff\xff\xff\xff\xff\xfc", Value::Int(-4)),
        (b"f\x3f\xc0\0\0", float(1.5)),
        (b"d\xc0\x02\0\0\0\0\0\0", float(-2.25)),
        (b"D\x02\0\0\x30\x39", float(123.45)),
        (b"T\0\0\0\0\0\0\x01\0", Value::Timestamp(time)),
        (b"S\0\0\0\x02hi", Value::Text("hi".into())),
        (b"S\0\0\0\x01\xff", Value::Bytes(vec![0xff])),
        (b"x\0\0\0\x01a", Value::Bytes(vec![b'a'])),
        (b"A\0\0\0\x03Vt\0", Value::List(vec![Value::Null, Value::Bool(false)])),
        (b"F\0\0\0\x03\x01aV", Value::Table(vec![("a".into(), Value::Null)])),
    ] {
        let table = sized(&[b"\x01k", bytes].concat());
        assert_eq!(table::read(&mut &table[..]), Ok(vec![("k".into(), value)]));
    }
}

#[test]
fn malformed_properties_are_refused_with_the_cause() {
    for (bytes, cause) in [
        (b"\x80".to_vec(), "longer than what holds it"),
        (b"\x80\0\x05ab".to_vec(), "longer than what holds it"),
        (b"\0\0x".to_vec(), "bytes follow"),
        (b"\0\x01\0\0".to_vec(), "property flag"),
        (b"\0\x02\0\0\0\0".to_vec(), "property flag"),
        (with_headers(b"\x01kZ"), "unknown type"),
        (with_headers(b"\x01kN\0\0\0\0\0\0\0\0\0\0\0\x01"), "unknown type"),
        (with_headers(b"\x01kS\xff\xff\xff\xff"), "longer than what holds it"),
    ] {
        let error = RawProperties::from_client(&bytes).unwrap_err();
        assert!(error.to_string().contains(cause), "{bytes:?}: {error}");
    }
}

#[test]
fn nesting_is_accepted_up_to_the_limit() {
    let nested = |depth| {
        let value = (0..depth).fold(b"V".to_vec(), |inner, _| [b"A", &sized(&inner)[..]].concat());
        RawProperties::from_client(&with_headers(&[b"\x01k", &value[..]].concat())).map(drop)
    };
    assert_eq!(nested(limits::NESTING), Ok(()));
    assert!(matches!(nested(5_000), Err(Error::OverLimit { limit: Limit::Nesting, .. })));
}

#[test]
fn only_the_tags_of_long_numbers_change_to_suit_every_client() {
    let headers = |tag: &[u8]| {
        let long = [tag, b"LLLLLLLL"].concat();
        let table = sized(&[b"\x01L", &long[..]].concat());
        let list = sized(&[&long[..], b"S\0\0\0\x01LF", &table].concat());
        [b"\x01L", &long[..], b"\0A", &list].concat()
    };
    let sent = with_headers(&headers(b"L"));
    assert_eq!(RawProperties::from_client(&sent).unwrap().portable_headers(), Some(headers(b"l")));
}

#[test]
fn an_edit_leaves_the_other_headers_their_bytes() {
    let bytes = with_headers(b"\x01ab\x01\x01bV\x01cD\x01\0\0\0\x02\x01dV");
    let raw = RawProperties::from_client(&bytes).unwrap();
    let edited = raw.edited_headers(&["b"], &[("d".into(), Value::Bool(true))]);
    assert_eq!(edited, b"\x01ab\x01\x01cD\x01\0\0\0\x02\x01dt\x01");
}

#[test]
fn fine_times_are_stored_whole_and_reach_amqp_as_seconds() {
    let at = |nanos| Timestamp { seconds: 7, nanos };
    let headers = |nanos| -> Table { vec![("at".into(), Value::Timestamp(at(nanos)))] };
    let properties = |nanos| Properties {
        timestamp: Some(at(nanos)),
        expiration: Some(Duration::from_millis(5)),
        priority: Some(0),
        ..Properties::default()
    };
    for (in_header, in_property) in [(0, 0), (5, 0), (0, 6), (5, 6)] {
        let (mut stored, mut sent) = (Vec::new(), Vec::new());
        RawProperties::encode(&headers(in_header), Some(&properties(in_property)), &mut stored);
        let raw = RawProperties::stored(&stored);
        assert_eq!(raw.headers(), headers(in_header));
        assert_eq!(raw.decode(), Some(properties(in_property).into()));
        raw.write(&mut sent);
        let raw = RawProperties::from_client(&sent).unwrap();
        assert_eq!((raw.headers(), raw.decode()), (headers(0), Some(properties(0).into())));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_is_accepted_is_written_back_byte_for_byte(
        content in vec(prop::sample::select(b"\0\0\0\0\x01\x02VtSAFs".to_vec()), 0..14),
    ) {
        let (bytes, mut written) = (with_headers(&content), Vec::new());
        if let Ok(raw) = RawProperties::from_client(&bytes) {
            raw.write(&mut written);
            assert_eq!(written, bytes);
            assert_eq!(raw.edited_headers(&[], &[]), content);
            assert_eq!(raw.headers().len(), raw.fields().count());
        }
    }
}
