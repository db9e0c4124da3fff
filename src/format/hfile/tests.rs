use anyhow::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::codec::Codec;
use crate::format::testing::{file_of, is_damage, sample};
use crate::model::testing::{batch, lines};
use crate::model::{Batch, BatchBuilder, CellType, FamilySchema, KeyRange};
use crate::storage::{Access, FileReader, Location};

fn write(cells: &Batch, options: Options) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("file");
    let upload = Location::local(&path)?.create(Access::Private)?;
    let mut writer = Writer::new(upload, options, cells.first().unwrap())?;
    cells.iter().skip(1).try_for_each(|cell| writer.push(cell))?;
    let (contents, bytes) = (writer.finish()?, std::fs::read(path)?);
    assert_eq!(HFile::open(file_of(&bytes))?.contents(), Some(&contents));
    Ok(bytes)
}

fn read(file: FileReader, rows: &KeyRange) -> Result<Batch> {
    let mut all = BatchBuilder::default();
    for cells in HFile::open(file)?.cells(rows) {
        all.extend(&cells?);
    }
    Ok(all.finish())
}

fn numbered(rows: usize) -> Batch {
    batch(&(0..rows).map(|row| format!("row{row:05} f:q {row} Put v{row} 8=12345678")).collect::<Vec<_>>())
}

/// From so few bytes that keys often share a prefix, or are one.
fn bytes(lengths: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(&[0, 1, b'f', 0x7F, 0xFF]), lengths)
}

fn sorted_cells() -> impl Strategy<Value = Batch> {
    let row = prop_oneof![9 => bytes(1..3), 1 => bytes(254..258)];
    let timestamp = prop_oneof![0..3_i64, 1_700_000_000_000..1_700_000_000_300_i64, any::<i64>(), Just(i64::MIN)];
    let kind = prop::sample::select(&[4, 4, 4, 8, 10, 12, 14]).prop_map(|code| CellType::from_code(code).unwrap());
    let value = prop_oneof![9 => bytes(0..2), 1 => bytes(120..300)];
    let tags = prop::sample::select(vec![&b""[..], b"", b"\0\x01\x09", b"\0\x02\x01a\0\x03\x02bc"]);
    prop::collection::vec((row, bytes(0..3), timestamp, kind, value, tags), 1..400).prop_map(|fields| {
        let (mut shuffled, mut sorted) = (BatchBuilder::default(), BatchBuilder::default());
        for (row, qualifier, timestamp, kind, value, tags) in fields {
            shuffled.push_fields([&row, b"f", &qualifier], timestamp, kind, &value, tags).unwrap();
        }
        let shuffled = shuffled.finish();
        let by_key: std::collections::BTreeMap<_, _> = shuffled.iter().map(|cell| (cell.key(), cell)).collect();
        by_key.into_values().for_each(|cell| sorted.push(cell));
        sorted.finish()
    })
}

fn any_options() -> impl Strategy<Value = Options> {
    let codecs = &[Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd, Codec::FramedZstd];
    let blooms = &[BloomType::Row, BloomType::RowColumn, BloomType::RowPrefix(2)];
    let compression = prop::option::of(prop::sample::select(codecs));
    let (encoding, bloom) = (prop::sample::select(&Encoding::ALL), prop::option::of(prop::sample::select(blooms)));
    (compression, encoding, bloom, prop::sample::select(&[1, 200, 65536]), prop::sample::select(&[1, 131_072]))
        .prop_map(|(compression, encoding, bloom, block_size, index_block_size)| Options {
            compression,
            encoding,
            bloom,
            block_size,
            index_block_size,
            ..Options::default()
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_range_of_what_was_written_is_read_back(
        cells in sorted_cells(),
        options in any_options(),
        bounds in prop::collection::vec((bytes(0..3), bytes(0..3)), 5),
    ) {
        let file = file_of(&write(&cells, options).unwrap());
        for rows in bounds.iter().map(|(start, end)| KeyRange::new(&start[..], &end[..])).chain([KeyRange::all()]) {
            prop_assert_eq!(read(file.clone(), &rows).unwrap(), cells.clone().clip(&rows));
        }
    }

    #[test]
    fn no_data_block_makes_the_decoder_panic(
        cells in sorted_cells(),
        encoding in prop::sample::select(&Encoding::ALL),
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 20),
    ) {
        let file = write(&cells, Options { encoding, ..Options::default() }).unwrap();
        let layout = HFile::open(file_of(&file)).unwrap().0.layout;
        let block = &file[33..][..u32::from_be_bytes(file[12..16].try_into().unwrap()) as usize];
        prop_assert!(layout.decode(block, |_, _, _, _| Ok(())).is_ok());
        for (at, byte) in changes {
            let mut changed = block.to_vec();
            *at.get_mut(&mut changed) = byte;
            let decoded = layout.decode(&changed, |key, value, tags, _| BatchBuilder::default().push_keyed(key, value, tags));
            prop_assert!(decoded.is_ok() || is_damage(decoded));
        }
    }
}

#[test]
fn the_index_gains_levels_as_the_file_grows() {
    for (rows, levels) in [(15, 1), (16, 2), (240, 2), (241, 3), (4000, 4)] {
        let options = Options { block_size: 1, index_block_size: 1, ..Options::default() };
        let file = file_of(&write(&numbered(rows), options).unwrap());
        assert_eq!(HFile::open(file.clone()).unwrap().index_levels(), levels);
        let one = read(file, &KeyRange::with_prefix(format!("row{:05}", rows / 2).as_bytes())).unwrap();
        assert_eq!(one.iter().map(|cell| cell.key().timestamp()).collect::<Vec<_>>(), [rows as i64 / 2]);
    }
}

#[test]
fn the_writer_refuses_disorder_repeats_and_another_family() {
    for second in ["a f:q 5 Put", "aaa f:q 5 Put", "bb f: 5 Put", "bb f:q 6 Put", "bb f:q 5 Delete", "bb f:q 5 Put"] {
        let error = write(&batch(&["bb f:q 5 Put", second]), Options::default()).unwrap_err();
        assert!(error.to_string().contains("must ascend"), "{second}: {error}");
    }
    for second in ["bb g:q 5 Put", "bb fq: 5 Put", "c g:q 5 Put"] {
        let error = write(&batch(&["bb f:q 5 Put", second]), Options::default()).unwrap_err();
        assert!(error.to_string().contains("of family 'f'"), "{second}: {error}");
    }
}

#[test]
fn the_time_range_covers_all_that_a_marker_hides() {
    let range_of = |second: &str| {
        let file = HFile::open(file_of(&write(&batch(&["a f:q 2000 Put", second]), Options::default()).unwrap()));
        file.unwrap().contents().unwrap().timestamps
    };
    assert_eq!(range_of("b f:q 1000 Put"), Some([1000, 2000]));
    assert_eq!(range_of("b f:q 3000 Delete"), Some([2000, 3000]));
    assert_eq!(range_of("b f:q 3000 DeleteColumn"), Some([0, 3000]));
    assert_eq!(range_of("b f: 1000 DeleteFamily"), Some([0, 2000]));
    assert_eq!(range_of("b f:q -1 Put"), None);
}

#[test]
fn a_changed_byte_is_found_or_harmless_and_a_cut_is_found() {
    let cells = numbered(17);
    let whole = write(&cells, Options { block_size: 1, index_block_size: 1, ..Options::default() }).unwrap();
    let trailer = whole.len() - 4096;
    for at in (0..trailer + 120).chain(whole.len() - 4..whole.len()) {
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        match read(file_of(&changed), &KeyRange::all()) {
            Ok(found) => assert!(found == cells && (at >= trailer || changed[at] == 0), "at {at}"),
            Err(error) => assert!(at >= trailer || is_damage::<()>(Err(error)), "at {at}"),
        }
    }
    for cut in (0..whole.len()).step_by(97).chain([whole.len() - 1]) {
        assert!(is_damage(HFile::open(file_of(&whole[..cut]))), "cut at {cut}");
        assert!(is_damage(HFile::open(file_of(&whole[whole.len() - cut..]))), "only the last {cut}");
    }
}

#[test]
fn no_changed_byte_of_the_trailer_takes_cells_from_a_range() {
    let (cells, rows) = (numbered(300), KeyRange::new("row00002", "row00290"));
    let whole = write(&cells, Options { block_size: 1, index_block_size: 1, ..Options::default() }).unwrap();
    for at in whole.len() - 4096..whole.len() - 4096 + 120 {
        for flip in [1, 2, 3, 4, 8, 16, 32, 64, 128] {
            let mut changed = whole.clone();
            changed[at] ^= flip;
            assert!(
                read(file_of(&changed), &rows).ok().is_none_or(|found| found == cells.clone().clip(&rows)),
                "at {at}"
            );
        }
    }
}

#[test]
fn blocks_out_of_order_are_damage() {
    let mut bytes = write(&numbered(3), Options { block_size: 1, ..Options::default() }).unwrap();
    let size = 33 + u32::from_be_bytes(bytes[8..12].try_into().unwrap()) as usize;
    bytes[size..3 * size].rotate_left(size);
    let error = format!("{:#}", read(file_of(&bytes), &KeyRange::all()).unwrap_err());
    assert!(error.starts_with("cannot read the HFile /") && error.contains("not sorted: row 'row00001'"), "{error}");
}

#[test]
fn options_follow_the_family_or_say_why_not() {
    let options_of = |settings: &[(&str, &str)], zstd| {
        let mut family = FamilySchema::default();
        settings.iter().for_each(|(name, value)| family.settings.set(name, value));
        let (options, departures) = Options::of(&family, zstd);
        (options.compression, options.encoding, options.bloom, departures.len())
    };
    let (row, zstd) = (Some(BloomType::Row), [("COMPRESSION", "ZSTD")]);
    assert_eq!(options_of(&zstd, Some(Codec::FramedZstd)), (Some(Codec::FramedZstd), Encoding::None, row, 0));
    assert_eq!(options_of(&zstd, None), (Some(Codec::Gzip), Encoding::None, row, 1));
    let old = [("COMPRESSION", "LZO"), ("DATA_BLOCK_ENCODING", "PREFIX_TREE"), ("BLOOMFILTER", "NONE")];
    assert_eq!(options_of(&old, None), (Some(Codec::Gzip), Encoding::None, None, 2));
    let prefixed = [("BLOOMFILTER", "ROWPREFIX_FIXED_LENGTH"), ("RowPrefixBloomFilter.prefix_length", "3")];
    assert_eq!(options_of(&prefixed, None), (None, Encoding::None, Some(BloomType::RowPrefix(3)), 0));
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn hudi_samples_give_their_stated_cells() {
    let hudi = |name: &str| sample(&format!("apache-hudi-rs/hudi_1_0_hbase_2_4_{name}.hfile"));
    let long = format!("{}-", "a".repeat(100));
    for (name, count, before, after) in [
        ("9_16KB_NONE_5000", 5000, "", ""),
        ("9_16KB_GZ_20000", 20000, "", ""),
        ("13_16KB_GZ_20000_fake_first_key", 20000, "", "-abcdefghij"),
        ("13_1KB_GZ_10000_large_keys_deep_index", 10000, &*long, ""),
        ("9_no_entry", 0, "", ""),
    ] {
        let row = |n: usize| format!("hudi-key-{before}{n:09}{after}");
        let stated: Vec<_> = (0..count).map(|n| format!("{} : {} Put hudi-value-{n:09}", row(n), i64::MAX)).collect();
        let file = HFile::open(hudi(name)).unwrap();
        assert!(lines(file.cells(&KeyRange::all())) == stated, "{name}");
        for start in (0..count).step_by(333) {
            assert_eq!(lines(file.cells(&KeyRange::new(&*row(start), &*row(start + 3)))), stated[start..][..3]);
        }
    }
    assert_eq!(read(hudi("9_16KB_GZ_200_20_non_unique"), &KeyRange::all()).unwrap().iter().count(), 4200);
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_older_releases_are_read() {
    let sequenced = |folder: &str| {
        let folder = sample("README.md").location().parent().unwrap().join(folder);
        let files = folder.list().unwrap().into_iter().filter(|entry| !entry.name.starts_with('.'));
        let files = files.map(|entry| HFile::open(folder.join(&entry.name).open().unwrap()).unwrap());
        files.flat_map(|file| file.sequenced_cells(&KeyRange::all(), 1 << 20)).map(Result::unwrap).collect::<Vec<_>>()
    };
    let table = "apache-phoenix/SYSTEM.CATALOG_SNAPSHOT/archive/data/default/SYSTEM.CATALOG";
    let fast_diff = sequenced(&format!("{table}/5be462ddacfc4f4f93c71dbb5a4f6a4a/0"));
    let count = |kind| fast_diff.iter().flat_map(|read| read.cells.iter()).filter(|cell| cell.kind() == kind).count();
    assert_eq!([CellType::Put, CellType::DeleteColumn, CellType::DeleteFamily].map(count), [843, 662, 10]);
    assert!(fast_diff.iter().flat_map(|read| &read.sequence_ids).filter(|&&id| id > 0).count() == 1515);

    let version_2 = sequenced("apache-hbase/rootdir-0.94/foo/b882ec3d98ebbbf4851594c8787273ce/f");
    let rows: Vec<_> = version_2.iter().flat_map(|read| read.cells.iter()).map(|cell| cell.row()[0]).collect();
    assert_eq!(rows, b"123456789A");
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn the_version_1_sample_is_refused_by_name() {
    let error = HFile::open(sample("apache-hbase/8e8ab58dcf39412da19833fcd8f687ac")).err().unwrap();
    assert!(format!("{error:#}").contains("8e8ab58dcf39412da19833fcd8f687ac: it is of version 1"), "{error:#}");
}
