use std::io::Read;

use super::*;
use crate::format::codec::Codec;
use crate::format::testing::{file_of, is_damage, sample};
use crate::storage::FileReader;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

fn pairs(file: &FileReader) -> Pairs {
    let header = Header::read(file).unwrap();
    let mut records = Records::open(file, &header, 0..u64::MAX).unwrap().unwrap();
    let mut pairs = Vec::new();
    loop {
        match records.step().unwrap() {
            Step::Sync(_) => {}
            Step::Record { key, value } => pairs.push((key.to_vec(), value.to_vec())),
            Step::Large => {
                let ((key, stream), mut value) = (records.large(), Vec::new());
                stream.read_to_end(&mut value).unwrap();
                pairs.push((key.to_vec(), value));
            }
            Step::End(offset) => {
                assert_eq!((offset, count_records(file, &header).unwrap()), (file.length(), pairs.len() as u64));
                return pairs;
            }
        }
    }
}

/// With two records in each section.
fn written(pairs: &Pairs, codec: Option<Codec>, metadata: &[(&str, &str)]) -> Vec<u8> {
    let mut file = Writer::new(Vec::new(), ["Key", "Value"], codec, metadata).unwrap();
    for section in pairs.chunks(2) {
        for (key, value) in section {
            file.begin_record(key.len(), value.len(), |keys| keys.extend(key)).unwrap();
            file.write_value(value).unwrap();
        }
        file.end_section().unwrap();
    }
    file.finish().unwrap()
}

fn of_sizes(sizes: &[usize]) -> Pairs {
    sizes.iter().map(|&size| (size.to_string().into_bytes(), (0..size).map(|n| (n % 251) as u8).collect())).collect()
}

#[test]
fn values_of_any_size_come_back() {
    let expected = of_sizes(&[0, 0, 1, 65536, 65537, 200, 300_000]);
    for codec in Codec::ALL.map(Some).into_iter().chain([None]) {
        assert!(pairs(&file_of(&written(&expected, codec, &[]))) == expected, "{codec:?}");
    }
}

#[test]
fn an_independent_reader_agrees() {
    let expected = of_sizes(&[3, 1, 70_000, 200, 5]);
    for codec in [None, Some(Codec::Zlib), Some(Codec::Gzip), Some(Codec::Bzip2)] {
        let bytes = written(&expected, codec, &[("a", "b")]);
        let reader = sequencefile::Reader::<_, Raw, Raw>::new(std::io::Cursor::new(bytes)).unwrap();
        assert_eq!(reader.header.metadata["a"], "b");
        assert!(
            reader.map(Result::unwrap).map(|(key, value)| (key.0, value.0)).collect::<Pairs>() == expected,
            "{codec:?}"
        );
    }
}

struct Raw(Vec<u8>);

impl sequencefile::Writable for Raw {
    fn read(input: &mut impl Read) -> sequencefile::Result<Raw> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        Ok(Raw(bytes))
    }
}

#[test]
fn a_header_may_be_long_but_not_endless() {
    let header = |size: usize| Header::read(&file_of(&written(&Vec::new(), None, &[("note", &"x".repeat(size))])));
    assert_eq!(header(100_000).unwrap().metadata[0].1.len(), 100_000);
    assert!(is_damage(header(2 << 20)));
}

#[test]
fn a_block_must_hold_its_count_of_records() {
    let whole = written(&of_sizes(&[5, 6]), Some(Codec::Snappy), &[]);
    let header = Header::read(&file_of(&whole)).unwrap();
    for count in [0, 1, 3, 0xFF] {
        let mut bytes = whole.clone();
        bytes[header.length as usize + header.sync().len()] = count;
        assert!(is_damage(count_records(&file_of(&bytes), &header)), "{count}");
    }
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_every_layout_and_codec_are_read() {
    let writable = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let expected = [("Alice", "Practice"), ("Bob", "Hope")].map(|(key, value)| (writable(key), writable(value)));
    let compressed = ["record", "block"].into_iter().flat_map(|layout| {
        ["zlib", "gzip", "bzip2", "snappy", "zstd"].map(|codec| format!("{layout}_compressed_{codec}"))
    });
    for name in compressed.chain(["uncompressed".into(), "uncompressed_written".into()]) {
        assert_eq!(pairs(&sample(&format!("colinmarc-sequencefile/{name}.sequencefile"))), expected, "{name}");
    }

    let text = |text: String| [&[text.len() as u8], text.as_bytes()].concat();
    let expected: Pairs = (0..2000).map(|n| (text(format!("key{n}")), text(format!("value{n}")))).collect();
    assert_eq!(pairs(&sample("apache-hadoop/lz4/sequencefile")), expected);
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_other_classes_are_counted() {
    for (path, count) in [
        ("xorlev-sequencefile-rs/simple.seq", 1000),
        ("xorlev-sequencefile-rs/complex.seq", 1000),
        ("xorlev-sequencefile-rs/metadata.seq", 26),
        ("java-bigtable-hbase/2022/hashtable/partitions", 9),
    ] {
        assert_eq!(pairs(&sample(path)).len(), count, "{path}");
    }
    let mut metadata = Header::read(&sample("xorlev-sequencefile-rs/metadata.seq")).unwrap().metadata;
    metadata.sort();
    assert_eq!(metadata, [("a".into(), "b".into()), ("y".into(), "z".into())]);
}
