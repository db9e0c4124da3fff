#![no_main]

use hferry_fuzz::{cells, seed};

/// A reply to call 1 that announces its cells, and the same with an exception.
fn seeds() {
    let cells = cells();
    let (length, count) = (cells.bytes().len(), cells.iter().count() as u8);
    let header = [7, 0x08, 1, 0x1A, 3, 0x08, length as u8 | 0x80, (length >> 7) as u8];
    let reply = [&header[..], &[4, 0x08, count, 0x40, 0], cells.bytes()].concat();
    let exception = b"\x2A\x08\x01\x12\x26\x0A\x16RpcThrottlingException\x12\x0Cwait 1sec, 2".to_vec();
    for (name, frame) in [("reply", reply), ("exception", exception)] {
        seed(name).write(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seeds(), |bytes: &[u8]| hferry::internal::fuzz_reply(bytes));
