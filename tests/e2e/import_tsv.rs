//! ImportTsv: the cases of HBase's own tests, and seeded input that goes to both tools.

use std::fs;

use crate::support::{Hferry, Scratch, assert_same, standalone, unique};

const COLUMNS: &str = "-Dimporttsv.columns=HBASE_ROW_KEY,f:a,f:b";

fn import_tsv(keys: impl AsRef<str>, table: &str, input: &str) -> Hferry {
    standalone().hferry(format!("ImportTsv {} {table} {input}", keys.as_ref()))
}

#[test]
fn a_line_is_cut_at_one_byte_and_never_unquoted() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let expected = hbase.dump(&hbase.table_with("f", "put KEY f a 9 \"ONE \n put KEY f b 9 TWO\""));
    for (keys, text) in [
        (format!("{COLUMNS} -Dimporttsv.separator=\x1B -Dimporttsv.timestamp=9"), "KEY\x1B\"ONE\x1BTWO\"\n"),
        ("-Dimporttsv.columns=HBASE_ROW_KEY,HBASE_TS_KEY,f:a,f:b -Dimporttsv.separator=,".into(), "KEY,9,\"ONE,TWO\""),
    ] {
        let table = hbase.table("f");
        import_tsv(keys, &table, &scratch.file("input", text)).ok();
        assert_same(&hbase.dump(&table), &expected);
    }
}

#[test]
fn only_bulk_output_creates_the_table_and_a_dry_run_leaves_nothing() {
    let (hbase, scratch, table) = (standalone(), Scratch::new(), unique("t"));
    let (input, output) = (scratch.file("input", "KEY\t1\t2\n"), scratch.path("out"));
    let bulk = format!("{COLUMNS} -Dimporttsv.bulk.output={output}");
    import_tsv(COLUMNS, &table, &input).fails(1).mentions(&["does not exist"]);
    import_tsv(format!("{bulk} -Dcreate.table=no"), &table, &input).fails(1).mentions(&["does not exist"]);
    import_tsv(format!("{bulk} -Dimporttsv.dry.run=true"), &table, &input).ok().prints(&["KEY\tf:a"]);
    assert!(!hbase.exists(&table) && !fs::exists(&output).unwrap());

    import_tsv(&bulk, &table, &input).ok();
    import_tsv(format!("{COLUMNS} -Dimporttsv.dry.run=true"), &table, &input).ok();
    assert_eq!(hbase.dump(&table), "");
    hbase.stock(format!("completebulkload {output} {table}"));
    assert_eq!(hbase.dump(&table).lines().count(), 2);
}

#[test]
fn bad_lines_are_skipped_only_when_the_key_asks_for_it() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table("f");
    let keys = "-Dimporttsv.columns=f:a,HBASE_ROW_KEY,HBASE_TS_KEY,f:b -Dimporttsv.separator=,";
    for bad in ["a,KEY,1,b,", "", "KEY", "a,,1", "a,KEY", "a,KEY,soon,b"] {
        let input = scratch.file("input", format!("a,KEY,1,b\n{bad}\n"));
        import_tsv(keys, &table, &input).fails(3).mentions(&["line 2", "importtsv.skip.bad.lines"]);
    }
    let input = scratch.file("input", "a,KEY,1,b\nKEY\n,KEY,2,d\n");
    for (skip_empty, cells) in [(false, "4 cells"), (true, "3 cells")] {
        let output = format!("-Dimporttsv.bulk.output={}", scratch.path(cells).replace(' ', ""));
        let skips = format!("-Dimporttsv.skip.bad.lines=true -Dimporttsv.skip.empty.columns={skip_empty}");
        import_tsv(format!("{keys} {skips} {output}"), &table, &input).ok().prints(&[cells, "bad lines left out: 1"]);
    }
    for (keys, cause) in [
        ("", "importtsv.columns"),
        ("-Dimporttsv.columns=f:a,f:b", "HBASE_ROW_KEY"),
        ("-Dimporttsv.columns=HBASE_ROW_KEY,HBASE_TS_KEY", "no column besides"),
        ("-Dimporttsv.columns=HBASE_ROW_KEY,f,HBASE_CELL_VISIBILITY", "not supported"),
        ("-Dimporttsv.columns=HBASE_ROW_KEY,f -Dimporttsv.separator=||", "one byte"),
        ("-Dimporttsv.columns=HBASE_ROW_KEY,f -Dimporttsv.mapper.class=My", "no Java classes"),
    ] {
        import_tsv(keys, &table, &input).fails(2).mentions(&[cause]);
    }
}

#[test]
fn the_stock_tool_writes_the_same_cells_from_seeded_lines() {
    let (hbase, scratch, mut state) = (standalone(), Scratch::new(), 1u64);
    let mut below = |limit: usize| {
        state = xxhash_rust::xxh3::xxh3_64(&state.to_le_bytes());
        state as usize % limit
    };
    let fields: [&[u8]; 11] =
        [b"", b"1", b"+2", b"30", b"k", b" k", b"\"k", b"k\"", b"\xFF\x00", b"a,b", b"\0\0\x7F\0\0\0\0\0"];
    for columns in [
        "HBASE_ROW_KEY,f:a,g,f:b:c",
        "f:a,HBASE_TS_KEY,HBASE_ROW_KEY,g:",
        "HBASE_ROW_KEY,HBASE_CELL_TTL,f:a,HBASE_ATTRIBUTES_KEY",
    ] {
        let mut text = b"\xEF\xBB\xBF".to_vec();
        for _ in 0..3000 {
            text.extend((0..below(6)).map(|_| fields[below(fields.len())]).collect::<Vec<_>>().join(&b'\t'));
            text.extend([&b"\n"[..], b"\r\n", b"\r"][below(3)]);
        }
        let input = scratch.file("input", text);
        let keys = format!("-Dimporttsv.columns={columns} -Dimporttsv.timestamp=9 -Dimporttsv.skip.bad.lines=true");
        let [ours, theirs] = [(); 2].map(|()| hbase.table("f,VERSIONS=9+g,VERSIONS=9"));
        import_tsv(&keys, &ours, &input).ok();
        hbase.stock(format!("ImportTsv {keys} {theirs} {input}"));
        assert!(hbase.dump(&theirs).lines().count() > 5);
        assert_same(&hbase.dump(&ours), &hbase.dump(&theirs));
    }
}
