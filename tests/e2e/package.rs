//! What a release holds besides the commands: the library, the man pages and the completions.

use std::process::{Command, Stdio};

use hferry::{BulkLoad, BulkLoadOptions};

use crate::support::*;

#[test]
fn the_library_loads_unsorted_cells_and_the_last_of_a_key_wins() {
    let hbase = standalone();
    let (table, mut options) = (hbase.table("a+b #4"), BulkLoadOptions::default());
    options.memory = Some(16 << 20);
    let mut load = BulkLoad::new(&hbase.address(), &table, options.clone()).unwrap();
    // Twice the memory, so that it spills.
    for (value, family) in [(&[b'x'; 4000][..], b"b"), (b"one", b"a"), (b"two", b"b")] {
        (0..8000)
            .for_each(|n| load.put(format!("{:04x}", n * 7919 % 8000 * 8).as_bytes(), family, b"q", 5, value).unwrap());
    }
    assert!(load.put(b"", b"a", b"q", 5, b"").is_err() && load.put(b"r", b"a", b"q", -1, b"").is_err());
    let loaded = load.finish().unwrap();
    assert_eq!((loaded.rows, loaded.cells), (8000, 16000));
    let rows = (0..8000).map(|n| format!("{0:04x}\ta:q\t5\tPut\tone\n{0:04x}\tb:q\t5\tPut\ttwo\n", n * 8));
    assert_same(&hbase.dump(&table), &rows.collect::<String>());

    let mut load = BulkLoad::new(&hbase.address(), &table, options.clone()).unwrap();
    load.put(b"r", b"c", b"q", 5, b"v").unwrap();
    assert!(format!("{:#}", load.finish().unwrap_err()).contains("no such family"));
    assert!(BulkLoad::new(&hbase.address(), &unique("t"), options).is_err());
}

#[test]
fn man_pages_and_completions_know_every_command() {
    let scratch = Scratch::new();
    hferry(format!("man {}", scratch.path("man"))).ok();
    let page = |name: &str| std::fs::read_to_string(scratch.path(&format!("man/{name}.1"))).unwrap();
    assert!(page("hferry").contains("Exit status") && page("hferry-export").contains(r"\-\-compress"));
    for shell in ["bash", "zsh", "Fish"] {
        hferry(format!("completions {shell}")).ok().prints(&["delete-extra", "completebulkload"]);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let export = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/export-v1");
    for words in
        [&["completions", "bash"][..], &["inspect", export], &["inspect", export, "--cells"], &["verify", export]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let end = Command::new(env!("CARGO_BIN_EXE_hferry"))
            .args(words)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(end.status.success() && end.stderr.is_empty(), "{words:?}: {end:?}");
    }
}
