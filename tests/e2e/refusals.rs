//! Jobs that cannot be done: each gets its exit status and a message, and writes nothing.

use std::fs;
use std::path::Path;

use crate::support::fixtures;
use crate::support::*;

#[test]
fn bad_arguments_are_bad_usage() {
    for (line, word) in [
        ("", "export"),
        ("export", "Usage"),
        ("export t out --compress rar", "--compress"),
        ("export t out --jobs 0", "--jobs"),
        ("export t out --memory lots", "--memory"),
        ("export t out --retry-for ever", "--retry-for"),
        ("export a:b:c out", "a:b:c"),
        ("copy t u --no-such-option", "--no-such-option"),
    ] {
        standalone().hferry(line).fails(2).mentions(&[word]);
    }
}

#[test]
fn a_missing_or_disabled_source() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (dir, target) = (scratch.path("out"), unique("t"));
    let disabled = hbase.table_with("f", "put r f q 1 v\ndisable");
    for (source, cause) in [(unique("t"), "exist"), (format!("{}:t", unique("ns")), "exist"), (disabled, "disabled")] {
        hbase.hferry(format!("export {source} {dir}")).limit(15).fails(1).mentions(&[&source, cause]);
        hbase.hferry(format!("copy {source} {target}")).limit(15).fails(1).mentions(&[&source, cause]);
    }
    assert!(!Path::new(&dir).exists() && !hbase.exists(&target));
}

#[test]
fn a_disabled_or_read_only_target() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let dir = hbase.export(&scratch, source);
    for (target, cause) in [(hbase.table_with("f", "disable"), "disabled"), (hbase.table("f @READONLY=true"), "read")] {
        hbase.hferry(format!("import {target} {dir}")).limit(15).fails(1).mentions(&[&target, cause]);
        hbase.hferry(format!("copy {source} {target}")).limit(15).fails(1).mentions(&[&target, cause]);
    }
}

#[test]
fn existing_output_stays_as_it_is() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (export, file) = (hbase.export(&scratch, fixtures::history()), scratch.path("file"));
    fs::write(&file, "mine").unwrap();
    for output in [&export, &file, &scratch.path("")] {
        hbase
            .hferry(format!("export {} {output}", fixtures::records()))
            .fails(1)
            .mentions(&[output.trim_end_matches('/')]);
    }
    assert_same(&hbase.dump_files(&export), &hbase.dump(fixtures::history()));
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 2);
}

#[test]
fn a_copy_onto_itself_however_it_is_spelt() {
    let (hbase, table) = (standalone(), fixtures::history());
    let same_cluster = format!("--to-cluster hbase+rpc://localhost:{}", hbase.port + 1);
    for target in [table.to_owned(), format!("default:{table}"), format!("{table} {same_cluster}")] {
        hbase.hferry(format!("copy {table} {target}")).fails(2).mentions(&[table, "itself"]);
    }
}

#[test]
fn input_that_is_absent_or_no_export() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let (absent, empty, text) = (scratch.path("absent"), scratch.path("empty"), scratch.path("people.txt"));
    fs::create_dir(&empty).unwrap();
    fs::write(&text, "no SequenceFile\n").unwrap();
    for input in [&absent, &empty, &text] {
        let outcome = hbase.hferry(format!("import {target} {input} --create")).spawn().wait().mentions(&[input]);
        assert!(matches!(outcome.code, Some(1..=3)), "{outcome}");
    }
    assert!(!hbase.exists(&target));
}

#[test]
fn a_cell_that_the_server_refuses_is_named() {
    let hbase = standalone();
    let source = hbase.table_with("f @hbase.server.keyvalue.maxsize=0", "put the-row f the-column 1 #11000000");
    let words = ["the-row", "f:the-column", "hbase.server.keyvalue.maxsize"];
    let outcome = hbase.hferry(format!("copy {source} {}", hbase.table("f"))).limit(30).fails(1).mentions(&words);
    assert!(outcome.stderr.contains("110000") || outcome.stderr.contains("10.5"), "no size in {outcome}");
}
