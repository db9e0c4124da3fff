#![no_main]

use hferry::internal::{Access, Codec, Header, PartReader, PartWriter, count_records};
use hferry_fuzz::{cells, file_of, seed};

fn seeds() {
    for codec in Codec::ALL.map(Some).into_iter().chain([None]) {
        let upload = seed(&format!("{codec:?}")).create(Access::Private).unwrap();
        let mut part = PartWriter::create(upload, codec).unwrap().with_stretches_of(300);
        part.write(&cells()).unwrap();
        part.finish().unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seeds(), |bytes: &[u8]| {
    let (file, length) = (file_of(bytes), bytes.len() as u64);
    let _ = Header::read(&file).and_then(|header| count_records(&file, &header));
    let Ok(part) = PartReader::open(file) else { return };
    for chunk in [0..length, length / 2..length].into_iter().flat_map(|range| part.read(range)).flatten() {
        hferry::internal::Counter::default().count(&chunk.batch);
    }
});
