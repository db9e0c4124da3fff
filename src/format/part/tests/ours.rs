//! Parts from our own writer.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::format::codec::Codec;
use crate::format::testing::{file_of, is_damage};
use crate::model::testing::batch;
use crate::model::{BATCH_BYTES, CellType};
use crate::storage::{Access, Location};

fn written(batches: &[Batch], codec: Option<Codec>) -> (Vec<u8>, Index) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("part");
    let mut part = PartWriter::create(Location::local(&path).unwrap().create(Access::Private).unwrap(), codec).unwrap();
    batches.iter().for_each(|batch| part.write(batch).unwrap());
    let index = Index::decode(&part.finish().unwrap().encode()).unwrap();
    (std::fs::read(path).unwrap(), index)
}

fn read_indexed(bytes: &[u8], index: &Index) -> Result<Batch> {
    let part = PartReader::open_indexed(file_of(bytes), index)?;
    assert!(part.is_ours());
    joined((0..index.stretches.len()).map(|n| joined(part.read_stretch(index, n)?)))
}

fn any_row() -> impl Strategy<Value = Batch> {
    let bytes = |sizes| vec(any::<u8>(), sizes);
    let kind = prop::sample::select((0..=u8::MAX).filter_map(CellType::from_code).collect::<Vec<_>>());
    let timestamp = (any::<i64>(), 0..64).prop_map(|(bits, shift)| bits >> shift);
    let value = prop_oneof![bytes(0..2), bytes(0..200), (4000..17_000usize).prop_map(|size| vec![9; size])];
    let tags = prop_oneof![Just(vec![]), bytes(1..200).prop_map(|tag| [vec![0, tag.len() as u8], tag].concat())];
    (bytes(1..140), vec((bytes(0..4), bytes(0..140), timestamp, kind, value, tags), 1..5)).prop_map(|(row, fields)| {
        let mut cells = BatchBuilder::default();
        for (family, qualifier, timestamp, kind, value, tags) in fields {
            cells.push_fields([&row, &family, &qualifier], timestamp, kind, &value, &tags).unwrap();
        }
        cells.finish()
    })
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_result_has_the_bytes_that_prost_gives_it(row in any_row()) {
        let (bytes, index) = written(std::slice::from_ref(&row), None);
        prop_assert!(bytes.ends_with(&message_of(&row).encode_length_delimited_to_vec()));
        prop_assert_eq!(&read_indexed(&bytes, &index).unwrap(), &row);
        prop_assert_eq!(read_all(file_of(&bytes)).unwrap(), row);
    }
}

#[test]
fn stretches_gather_small_batches_and_cut_large_rows() {
    let row = |name: &str, count: u32| {
        let mut cells = BatchBuilder::default();
        for n in 0..count {
            let column = [name.as_bytes(), b"f", &n.to_be_bytes()];
            cells.push_fields(column, 1, CellType::Put, &[n as u8; 100_000], &[]).unwrap();
        }
        cells.finish()
    };
    let mut batches: Vec<_> = (10..21).map(|n| row(&format!("a{n}"), 1)).collect();
    batches.extend([Batch::default(), row("b", 25), row("c", 1)]);
    let expected = joined(batches.iter().cloned().map(Ok)).unwrap();
    for codec in [None, Some(Codec::Lz4), Some(Codec::Zstd)] {
        let (bytes, index) = written(&batches, codec);
        let first_rows: Vec<_> = index.stretches.iter().map(|stretch| stretch.first_row.to_string()).collect();
        assert_eq!(first_rows, ["a10", "b", "b", "b"]);
        assert!(read_indexed(&bytes, &index).unwrap() == expected);

        let chunks: Vec<_> = PartReader::open(file_of(&bytes)).unwrap().read(0..u64::MAX).map(Result::unwrap).collect();
        assert!(chunks.iter().map(|chunk| chunk.sync).eq(index.stretches.iter().map(|stretch| Some(stretch.offset))));
        assert!(chunks.iter().all(|chunk| chunk.batch.bytes().len() < BATCH_BYTES + 101_000));
    }
}

#[test]
fn a_part_may_be_empty() {
    for codec in [None, Some(Codec::Gzip)] {
        let (bytes, index) = written(&[], codec);
        assert!(index.stretches.is_empty() && read_indexed(&bytes, &index).unwrap().is_empty());
        assert!(read_all(file_of(&bytes)).unwrap().is_empty());
    }
}

#[test]
fn the_index_finds_every_changed_missing_or_extra_byte() {
    for codec in [None, Some(Codec::Snappy)] {
        let (whole, index) = written(&[batch(&["a f:q 1 Put v", "b f: 2 DeleteFamily"])], codec);
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            assert!(is_damage(read_indexed(&bytes, &index)) && is_damage(read_indexed(&whole[..at], &index)), "{at}");
        }
        assert!(is_damage(read_indexed(&[&whole[..], &[0]].concat(), &index)));
    }
}

#[test]
fn an_index_is_versioned_and_ordered() {
    let index = |version: u32, offset: u32| {
        let stretch = format!(r#"{{"offset":{offset},"first_row":"\\xFF","checksum":18446744073709551615}}"#);
        format!(r#"{{"version":{version},"length":90,"header_checksum":1,"stretches":[{stretch}]}}"#).into_bytes()
    };
    assert_eq!(Index::decode(&index(1, 50)).unwrap().encode(), index(1, 50));
    assert!(is_damage(Index::decode(&index(1, 90))) && is_damage(Index::decode(&index(1, 50)[..40])));
    assert!(Index::decode(&index(2, 50)).unwrap_err().to_string().contains("version 2"));
}
