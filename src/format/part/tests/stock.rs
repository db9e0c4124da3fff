//! Parts in the forms that only other writers produce, laid out here byte by byte.

use super::*;
use crate::format::codec::{Codec, Compressor};
use crate::format::sequencefile::{Layout, Writer};
use crate::format::testing::{file_of, is_damage, sample};
use crate::model::testing::{batch, lines};
use crate::model::{BATCH_BYTES, CellType};

type Record = (Vec<u8>, Vec<u8>);

const FORMS: [(Layout, Option<Codec>); 6] = [
    (Layout::Plain, None),
    (Layout::Record, Some(Codec::Zlib)),
    (Layout::Record, Some(Codec::Snappy)),
    (Layout::Block, Some(Codec::Gzip)),
    (Layout::Block, Some(Codec::Lz4)),
    (Layout::Block, Some(Codec::Zstd)),
];

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn record(row: &[u8], message: ResultMessage) -> Record {
    (sized(row), message.encode_length_delimited_to_vec())
}

fn protobuf_record(row: &Batch) -> Record {
    record(row.first().unwrap().row(), ResultMessage { stale: Some(false), ..message_of(row) })
}

fn old_record(row: &Batch) -> Record {
    (sized(row.first().unwrap().row()), sized(row.bytes()))
}

/// A sync stands between sections, and in a block-compressed file before the first too.
fn file((layout, codec): (Layout, Option<Codec>), sections: &[&[Record]]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), CLASSES, codec, &[]).unwrap();
    if layout == Layout::Block {
        for section in sections {
            for (key, value) in *section {
                writer.begin_record(key.len(), value.len(), |keys| keys.extend(key)).unwrap();
                writer.write_value(value).unwrap();
            }
            writer.end_section().unwrap();
        }
        return writer.finish().unwrap();
    }
    let mut bytes = writer.finish().unwrap();
    let block_flag = 4 + CLASSES.iter().map(|class| 1 + class.len()).sum::<usize>() + 1;
    bytes[block_flag] = 0;
    let sync = [&[0xFF; 4], &bytes[bytes.len() - 16..]].concat();
    for (n, section) in sections.iter().enumerate() {
        bytes.extend(if n > 0 { &sync[..] } else { &[] });
        for (key, value) in *section {
            let mut stored = key.clone();
            match codec {
                Some(codec) => Compressor::new(codec).compress(value, &mut stored).unwrap(),
                None => stored.extend(value),
            }
            bytes.extend([stored.len(), key.len()].map(|length| (length as u32).to_be_bytes()).as_flattened());
            bytes.extend(stored);
        }
    }
    bytes
}

/// Four rows in three sections, and their cells.
fn small_file(form: (Layout, Option<Codec>), record: fn(&Batch) -> Record) -> (Vec<u8>, Batch) {
    let rows =
        [&["a f:q 1 Put v", "a g: 2 DeleteFamily"][..], &["b f:q 3 Put"], &["c f:q 4 Put w"], &["d f:q 5 Delete"]];
    let rows = rows.map(batch);
    let records = rows.each_ref().map(record);
    (file(form, &[&records[..2], &records[2..3], &records[3..]]), joined(rows.map(Ok)).unwrap())
}

fn read_plain(records: &[Record]) -> Result<Batch> {
    read_all(file_of(&file(FORMS[0], &[records])))
}

#[test]
fn split_reads_tile_the_file_wherever_it_is_cut() {
    for form in FORMS {
        let (bytes, expected) = small_file(form, protobuf_record);
        let (part, length) = (PartReader::open(file_of(&bytes)).unwrap(), bytes.len() as u64);
        assert_eq!((part.header.layout, part.header.codec().unwrap(), part.is_ours()), (form.0, form.1, false));
        for cut in 0..=length {
            let (mut cells, mut reached) = (BatchBuilder::default(), 0);
            for range in [0..cut, cut..cut + 30, cut + 30..u64::MAX] {
                let mut chunks = part.read(range);
                for Chunk { sync, batch } in chunks.by_ref().map(Result::unwrap) {
                    let again = part.read(sync.unwrap()..length).next().unwrap().unwrap();
                    assert_eq!(again.batch.first(), batch.first());
                    cells.extend(&batch);
                }
                if let Some(span) = chunks.span() {
                    assert_eq!(std::mem::replace(&mut reached, span.end), span.start, "{form:?} at {cut}");
                }
            }
            assert_eq!((cells.finish(), reached), (expected.clone(), length), "{form:?} at {cut}");
        }
    }
}

#[test]
fn a_cut_is_damage_unless_it_falls_between_records() {
    for (form, record) in FORMS.into_iter().flat_map(|form| [protobuf_record, old_record].map(|record| (form, record)))
    {
        let (bytes, expected) = small_file(form, record);
        assert_eq!(read_all(file_of(&bytes)).unwrap(), expected);
        let mut unseen = 0;
        for cut in 0..bytes.len() {
            match read_all(file_of(&bytes[..cut])) {
                Ok(cells) => unseen += usize::from(expected.bytes().starts_with(cells.bytes())),
                Err(error) => assert!(error.to_string().contains("offset") && is_damage::<()>(Err(error)), "{cut}"),
            }
        }
        // After the header and two blocks, or after the header, three records and two syncs.
        assert_eq!(unseen, if form.0 == Layout::Block { 3 } else { 6 }, "{form:?}");
    }
}

#[test]
fn a_changed_byte_after_the_header_is_damage_or_leaves_every_cell_there() {
    for (form, record) in FORMS.into_iter().flat_map(|form| [protobuf_record, old_record].map(|record| (form, record)))
    {
        let (whole, expected) = small_file(form, record);
        let header = file(form, &[]).len();
        for (at, mask) in (0..whole.len()).flat_map(|at| [(at, 1), (at, 0x80), (at, 0xFF)]) {
            let mut bytes = whole.clone();
            bytes[at] ^= mask;
            match read_all(file_of(&bytes)) {
                Ok(cells) => assert_eq!(cells.iter().count(), expected.iter().count(), "{form:?} at {at}"),
                failed => assert!(at < header || is_damage(failed), "{form:?} at {at}"),
            }
        }
    }
}

#[test]
fn a_huge_record_comes_in_batches() {
    let mut cells = BatchBuilder::default();
    for n in 0..230u32 {
        cells.push_fields([b"row", b"f", &n.to_be_bytes()], 1, CellType::Put, &[n as u8; 10_000], &[]).unwrap();
    }
    let rows = [cells.finish(), batch(&["z f:q 1 Put v"])];
    for (form, record) in FORMS.into_iter().zip([protobuf_record, old_record].into_iter().cycle()) {
        let bytes = file(form, &[&[record(&rows[0])], &[record(&rows[1])]]);
        let chunks: Vec<_> = PartReader::open(file_of(&bytes)).unwrap().read(0..u64::MAX).map(Result::unwrap).collect();
        assert_eq!(chunks.iter().map(|chunk| chunk.sync.is_some()).collect::<Vec<_>>(), [true, false, false, true]);
        assert!(chunks.iter().all(|chunk| chunk.batch.bytes().len() < BATCH_BYTES + 11_000));
        assert!(
            joined(chunks.into_iter().map(|chunk| Ok(chunk.batch))).unwrap() == joined(rows.clone().map(Ok)).unwrap()
        );
    }
}

#[test]
fn the_two_forms_are_told_apart_at_every_small_length() {
    for size in 0..300 {
        let row = batch(&[format!("r f:q 1 Put {}", "v".repeat(size))]);
        assert_eq!(read_plain(&[protobuf_record(&row)]).unwrap(), row);
        assert_eq!(read_plain(&[old_record(&row)]).unwrap(), row);
    }
    let empty = [(sized(b""), vec![0]), (sized(b"r"), vec![0; 4]), (sized(b"r"), b"\x04\x20\0\x28\0".to_vec())];
    assert!(read_plain(&empty).unwrap().is_empty());
}

#[test]
fn absent_fields_are_read_as_in_java() {
    let cell = CellMessage { row: Some(b"r".into()), kind: Some(4), tags: Some(vec![]), ..Default::default() };
    let result = ResultMessage { cells: vec![cell], ..Default::default() };
    assert_eq!(read_plain(&[record(b"r", result)]).unwrap(), batch(&["r : 0 Put"]));
}

#[test]
fn a_record_that_contradicts_itself_is_damage() {
    let row = batch(&["r f:q 1 Put v"]);
    let (key, value) = protobuf_record(&row);
    let mut untyped = message_of(&row);
    untyped.cells[0].kind = None;
    let large = protobuf_record(&batch(&[format!("r f:q 1 Put {}", "v".repeat(70_000))]));
    for bad in [
        (sized(b"other"), value.clone()),
        (sized(b"other"), old_record(&row).1),
        ([&key[..], b"x"].concat(), value.clone()),
        (key.clone(), [&value[..], &[0]].concat()),
        (key.clone(), [&large.1[..], &[0]].concat()),
        (key, vec![]),
        record(b"r", untyped),
        record(b"r", ResultMessage { associated_cell_count: Some(1), ..Default::default() }),
    ] {
        assert!(is_damage(read_plain(&[bad])));
    }
}

#[test]
fn another_kind_of_file_is_named_and_is_no_damage() {
    let of_text = Writer::new(Vec::new(), ["a.Key", "a.\x1BValue"], None, &[]).unwrap().finish().unwrap();
    for (bytes, words) in [(&of_text[..], "of a.Key and a.\\x1BValue"), (b"id,name\n", "not a SequenceFile")] {
        let error = read_all(file_of(bytes)).unwrap_err();
        assert!(error.to_string().contains(words) && !is_damage::<()>(Err(error)));
    }
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn the_sample_from_hbase_0_94_is_read() {
    let times = [1383766761171u64, 1383766771642, 1383766777615, 1383766785146, 1383766791506];
    let expected: Vec<_> = (1..).zip(times).map(|(n, time)| format!("r{n} f1:c1 {time} Put val{n}")).collect();
    assert_eq!(lines(std::iter::once(read_all(sample("apache-hbase/exportedTableIn94Format")))), expected);
}
