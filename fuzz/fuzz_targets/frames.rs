//! AMQP's frames and methods: any bytes are refused or parsed, and what is parsed can be written.

#![no_main]

use leveret::amqp::wire::{self, Ack, Command, ContentHeader, Frame, Method, MethodId, Publish};

const FRAME_MAX: usize = 4096;
/// The methods in which the server repeats a client's text, and so must be able to write any.
const REPEATING: [(u16, u16); 8] =
    [(10, 50), (20, 40), (50, 11), (60, 21), (60, 30), (60, 31), (60, 50), (60, 71)];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As a payload too, so that the fuzzer need not get a frame right to reach the methods.
    check_payload(bytes);
    let mut rest = bytes;
    while let Ok(Some(frame)) = Frame::parse(rest, FRAME_MAX) {
        let mut written = Vec::new();
        wire::put_frame(&mut written, frame.kind, frame.channel, |out| out.extend(frame.payload));
        assert_eq!(written, rest[..frame.size()]);
        assert!(matches!(Frame::parse(&rest[..frame.size() - 1], FRAME_MAX), Ok(None)));
        check_payload(frame.payload);
        rest = &rest[frame.size()..];
    }
});

fn payload(frame: &[u8]) -> &[u8] {
    Frame::parse(frame, usize::MAX).unwrap().unwrap().payload
}

fn check_payload(bytes: &[u8]) {
    _ = ContentHeader::parse(bytes);
    let (id, command, mut written) = (MethodId::of(bytes), Command::parse(bytes), Vec::new());
    // The methods that are coded by hand agree with the library on what is valid.
    match id {
        MethodId::PUBLISH => {
            assert_eq!(Publish::parse(bytes).is_ok(), command.is_ok());
            if let Ok(publish) = Publish::parse(bytes) {
                publish.put(&mut written, 1);
                assert_eq!(Publish::parse(payload(&written)), Ok(publish));
            }
        }
        MethodId::ACK => assert_eq!(Ack::parse(bytes).is_ok(), command.is_ok()),
        _ => {}
    }
    match command {
        Ok(_) if !REPEATING.contains(&(id.class, id.method)) => {}
        Ok(Command { method, .. }) => {
            let (channel, mut written) = (u16::from(id.class != 10), Vec::new());
            wire::put_method(&mut written, channel, Method(method.clone()));
            assert_eq!(Command::parse(payload(&written)).unwrap().method, method);
        }
        Err(fault) => assert!(fault.closing_connection().reply_code >= 500),
    }
}
