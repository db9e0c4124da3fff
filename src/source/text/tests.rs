use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Escaped, KeyRange, Selection};
use crate::runtime::{Limits, Resources};

/// The cells as `row family:qualifier=value`, or the error.
fn load_files(files: &[(&str, &[u8])], format: &TextFormat) -> String {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let limits = Limits { jobs: Some(3), temp_dir: folder.path().into(), ..Default::default() };
    let resources = Resources::new(&limits, Default::default(), Default::default()).unwrap();
    let reading = Reading {
        selection: Selection::default(),
        resources,
        notes: Default::default(),
        allow_loss: false,
        allow_part: false,
        needs_families: true,
        now: 0,
    };
    let source = match list_text(&[Location::local(folder.path()).unwrap()], format, &BadLines::default())
        .and_then(|files| files.open(&reading))
    {
        Ok(source) => source,
        Err(error) => return format!("{error:#}"),
    };
    let mut lines = Vec::new();
    for batch in source.open(&KeyRange::all()) {
        for cell in batch.unwrap().iter() {
            let [row, family, qualifier, value] =
                [cell.row(), cell.key().family(), cell.key().qualifier(), cell.value()].map(Escaped);
            lines.push(format!("{row} {family}:{qualifier}={value}"));
        }
    }
    lines.join("\n")
}

fn by_id(columns: &str) -> TextFormat {
    let columns = if columns.is_empty() { Columns::default() } else { Columns::parse(columns).unwrap() };
    TextFormat { row_key: Some("id".into()), family: Some("d".into()), columns, ..Default::default() }
}

fn load(text: &str, format: &TextFormat) -> String {
    load_files(&[("a.csv", text.as_bytes())], format)
}

const CELLS: &str = "1 d:name=Ann\n1 e:age=30\n2 d:name= Bo\n2 e:age=";

#[test]
fn files_as_people_save_them_give_the_same_cells() {
    for text in [
        "id,name,e:age\n1,Ann,30\n2, Bo,\n",
        "id;name;e:age\r\n1;Ann;30\r\n2; Bo;",
        "id\tname\te:age\r1\tAnn\t30\r2\t Bo\t\r",
        "name|id|e:age\nAnn|1|30\n Bo|2|\n",
        "\u{FEFF}\"id\",\"name\",\"e:age\"\n\"1\",\"Ann\",\"30\"\n\"2\",\" Bo\",\"\"\n",
        "\n,,\n ID\u{A0}, name ,e:age\n\n1,Ann,30\n,,\n  \n\"\",\"\",\"\"\n2, Bo,\n\n",
        "People, by id\nsep=,\n\"Draft\" 2,,\n\nid,name,e:age\n1,Ann,30\n2, Bo,\n",
        ",id,name,e:age,,\n,1,Ann,30,,\n,2, Bo,,,,,\n",
        "id,name,e:age\n1,Ann,30\n\u{FEFF}\"ID\",\"Name\",\"e:age\"\n2, Bo,\n",
        "id,name,e:age\n2,old,1\n1,Ann,30\n\u{FEFF}id,name,e:age\n2, Bo,\n",
    ] {
        assert_eq!(load(text, &by_id("")), CELLS, "{text:?}");
    }
}

#[test]
fn columns_are_listed_or_renamed() {
    for (columns, text) in [
        ("id, name, -, e:age", "1;Ann;x;30\n2; Bo;y;\n"),
        ("id,d:name,e:age", "People,,\nID,Name,age\n1,Ann,30\n2, Bo,\n"),
        ("id,d:name,e:age", "ID,Name,age\n1,Ann,30\n2, Bo,\n"),
        ("\"Name, full=d:name\",AGE=e:age,=-", ",id,\"Name, full\",Age\n0,1,Ann,30\n1,2, Bo,\n"),
    ] {
        assert_eq!(load(text, &by_id(columns)), CELLS, "{text:?}");
    }
    let skipping = TextFormat { skip_lines: Some(2), skip_empty: true, no_quotes: true, ..by_id("") };
    assert_eq!(load("\"x,y,z\n1,2,3\nid,a,b\n1,\"x,\n", &skipping), "1 d:a=\"x");
}

#[test]
fn what_is_wrong_or_in_doubt_is_named() {
    let endless = format!("id,a\n1,ok\n2,\"open\n{}", "3,x\n".repeat(5 << 20));
    for (columns, text, words) in [
        ("", "id,a\n1,\"x\r\ny\"\n2\n3\n", "a.csv line 4: it has 1 of the 2 fields"),
        ("", "id,a\n1,x,y\n", "line 2: it has more than 2 fields"),
        ("", "id,a,b\nsum,,1\nTotal,,1\n\n", "line 3: it could be a spreadsheet's total"),
        ("", "id,a\n,x\n", "line 2: the row key is empty"),
        ("", "id,a\n1,\"x\"y\n", "line 2: text follows a closing quote"),
        ("", "id,a\n1,\"x\n2,y\n", "line 2: a quote is not closed"),
        ("", "id,a\n1,\"x\n2,\"y\"\n", "line 2: a quote is not closed"),
        ("", &endless, "line 3: a quote is not closed within 16 MiB"),
        ("", &endless.replace('"', "").replace("x\n", "xx"), "line 4: the record is over the limit"),
        ("", "id,a,HBASE_TS_KEY\n1,x,2024-01-02\n", "line 2: the timestamp \"2024-01-02\""),
        ("", "id,a,HBASE_CELL_TTL\n1,x,0\n", "line 2: the TTL"),
        ("", ",id,a\n0,1,x\n", "field 1 has a value"),
        ("", "key;a\n1;x\n", "line 1 has \"key\", \"a\". Name the key's column with --row-key"),
        ("", "1,x\nid,a\n2,y\n", "--skip-lines 1"),
        ("", "Id,ID,a\n", "more than one column is named"),
        ("", "id,a,d:a\n", "named twice"),
        ("", "id,x;id\n", "--delimiter"),
        ("", "i\0d\0,\0a\0", "UTF-16"),
        ("id,a", "1,x;y\n", "--delimiter"),
        ("id,a", "id,name\n1,x\n", "could be a header or data"),
        ("", "id,a\n1,x\na,ID\ny,2\n", "a.csv line 3: it is the header in another order"),
        ("id,a", "1,x\n\u{FEFF}2,y\n", "line 2: it starts with a byte order mark"),
        ("", "\"id\", \"a\"\n\"1\", \"x\"\n", "a space beside the quotes of \"a\""),
        ("b=d:b", "id,a\n", "no column \"b\""),
    ] {
        let said = load(text, &by_id(columns));
        assert!(said.contains(words), "{said}");
    }
    assert!(load("id,a\n", &TextFormat { family: None, ..by_id("") }).contains("--default-family"));
    assert!(load_files(&[("notes.txt", b"id,a\n")], &by_id("")).contains("--format"));
}

#[test]
fn the_last_line_wins_across_chunks_and_compressed_files() {
    let lines: String = (0..90_000).map(|n| format!("{},\"{n}\r\n\"\r\n", n % 3)).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"a;id\ngzip;1\ngzip;2\n").unwrap();
    let (plain, gzip) = (format!("id,a\n{lines}"), gzip.finish().unwrap());
    let zstd = zstd::encode_all(&b"id\ta\n2\tzstd"[..], 1).unwrap();
    let files = [("1.csv", plain.as_bytes()), ("2.CSV.gz", &gzip), ("3.tsv.zst", &zstd), ("4.csv", b""), ("_x", b"?")];
    assert_eq!(load_files(&files, &by_id("")), "0 d:a=89997\\x0D\\x0A\n1 d:a=gzip\n2 d:a=zstd");
    assert!(load(&format!("{plain}bad\n"), &by_id("")).contains("line 180002:"));
    assert!(load_files(&[("cut.csv.gz", &gzip[..gzip.len() - 4])], &by_id("")).contains("ends too soon"));
}

#[test]
fn stray_quotes_between_tabs_do_not_swallow_lines() {
    let text = "id\ta\n1\t\"x\n2\ty\n3\t5\"\n";
    assert!(load(text, &by_id("")).contains("line 2: its quotes join lines"));
    assert_eq!(load(text, &TextFormat { no_quotes: true, ..by_id("") }), "1 d:a=\"x\n2 d:a=y\n3 d:a=5\"");
    assert_eq!(load(text, &TextFormat { delimiter: Some(b'\t'), ..by_id("") }), r"1 d:a=x\x0A2\x09y\x0A3\x095");
    assert_eq!(load("id\ta\n1\t\"x\ny\"\n", &by_id("")), r"1 d:a=x\x0Ay");
}

#[test]
fn a_quoted_delimiter_is_a_value() {
    assert_eq!(load("id,a\n\",\",\n", &by_id("")), ", d:a=");
    assert!(load("id,,a\n1,\",\",x\n", &by_id("")).contains("field 2 has a value"));
}

#[test]
fn text_with_a_hidden_name_is_not_passed_by_in_silence() {
    let beside = |name: &str| load_files(&[("a.csv", b"id,a\n1,x\n"), (name, b"id,a\n2,y\n")], &by_id(""));
    assert!(beside("_2024.csv").contains("rename it"));
    assert_eq!(["_rejected-a.csv", "._a.csv"].map(beside), ["1 d:a=x"; 2]);
    assert!(load_files(&[("_rejected-a.csv", b"id,a\n2,y\n")], &by_id("")).contains("has no files"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn what_a_csv_writer_wrote_is_read_back(values in prop::collection::vec(["[a,;\"\r\n ]{0,6}"; 2], 1..6)) {
        let (mut writer, mut cells) = (csv::Writer::from_writer(b"a,id,b\n".to_vec()), Vec::new());
        for (row, [a, b]) in values.iter().enumerate() {
            writer.write_record([a, &row.to_string(), b]).unwrap();
            cells.push(format!("{row} d:a={}\n{row} d:b={}", Escaped(a.as_bytes()), Escaped(b.as_bytes())));
        }
        prop_assert_eq!(load_files(&[("a.csv", &writer.into_inner().unwrap())], &by_id("")), cells.join("\n"));
    }
}
