#![no_main]

use hferry::internal::{Access, Codec, Counter, Encoding, FamilySchema, HFile, KeyRange, Options, Writer};
use hferry_fuzz::{cells, file_of, seed};

fn seeds() {
    let encodings = [Encoding::None, Encoding::Prefix, Encoding::Diff, Encoding::FastDiff, Encoding::RowIndex];
    let codecs = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::FramedZstd].map(|codec| (Encoding::None, Some(codec)));
    for (encoding, compression) in encodings.map(|encoding| (encoding, None)).into_iter().chain(codecs) {
        let (defaults, _) = Options::of(&FamilySchema::default(), None);
        let options = Options { encoding, compression, block_size: 150, index_block_size: 60, ..defaults };
        let (upload, cells) =
            (seed(&format!("{encoding:?}-{compression:?}")).create(Access::Private).unwrap(), cells());
        let mut file = Writer::new(upload, options, cells.first().unwrap()).unwrap();
        cells.iter().skip(1).for_each(|cell| file.push(cell).unwrap());
        file.finish().unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: seeds(), |bytes: &[u8]| {
    let Ok(file) = HFile::open(file_of(bytes)) else { return };
    for range in [KeyRange::all(), KeyRange::new("rc", "rf")] {
        file.middle_row(&range, 1);
        file.cells(&range).map_while(Result::ok).for_each(|batch| Counter::default().count(&batch));
    }
});
