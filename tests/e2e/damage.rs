//! An export that is unfinished, incomplete or damaged is refused with status 3.

use std::fs;

use crate::support::fixtures;
use crate::support::*;

/// Spoils a copy of the export, whose import must then fail before any write. `spoil` gives a word of the message.
fn assert_refused(export: &str, options: &str, spoil: impl FnOnce(&str) -> &'static str) {
    let (scratch, target) = (Scratch::new(), unique("t"));
    let dir = scratch.path("spoilt");
    assert!(std::process::Command::new("cp").args(["-r", export, &dir]).status().unwrap().success());
    let word = spoil(&dir);
    standalone().hferry(format!("import {target} {dir} {options}")).fails(3).mentions(&[word]);
    assert!(!standalone().exists(&target), "{word}: the table was created");
}

fn remove(dir: &str, name: &'static str) -> &'static str {
    fs::remove_file(format!("{dir}/{name}")).unwrap();
    name
}

fn edit(dir: &str, name: &'static str, change: impl FnOnce(&mut Vec<u8>)) -> &'static str {
    let path = format!("{dir}/{name}");
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
    name
}

fn change_last_value(file: &mut Vec<u8>) {
    let at = file.len() - 70;
    file.splice(at..=at, [file[at] ^ 1]);
}

fn unfinished(dir: &str) -> &'static str {
    remove(dir, "_SUCCESS");
    fs::create_dir(format!("{dir}/_temporary")).unwrap();
    "_temporary"
}

/// The offset of the record after the first: a cut there leaves a well-formed file.
fn second_record(file: &[u8]) -> usize {
    let sync = memchr::memmem::find(file, b"Result\0\0").unwrap();
    let first = sync + memchr::memmem::find(&file[sync..], b"\0\0\0\x14\0\0\0\x10").unwrap() - 4;
    first + 8 + u32::from_be_bytes(file[first..first + 4].try_into().unwrap()) as usize
}

#[test]
fn our_export_with_something_missing_or_cut() {
    let scratch = Scratch::new();
    let export = standalone().export(&scratch, fixtures::records());
    assert_refused(&export, "", |dir| remove(dir, "part-m-00001"));
    assert_refused(&export, "", |dir| remove(dir, "part-m-00003"));
    assert_refused(&export, "", |dir| edit(dir, "part-m-00003", |file| file.truncate(file.len() - 1)));
    assert_refused(&export, "", |dir| edit(dir, "part-m-00003", |file| file.truncate(second_record(file))));
    assert_refused(&export, "", |dir| edit(dir, "part-m-00002", Vec::clear));
    assert_refused(&export, "", |dir| edit(dir, "_manifest.json", |file| file.truncate(file.len() / 2)));
    assert_refused(&export, "--create", |dir| remove(dir, "_manifest.json"));
    assert_refused(&export, "--create", |dir| {
        remove(dir, "_manifest.json");
        unfinished(dir)
    });
}

#[test]
fn a_stock_export_with_something_missing_or_cut() {
    let scratch = Scratch::new();
    let export = standalone().stock_export(&scratch, "", fixtures::records(), "");
    assert_refused(&export, "--create", unfinished);
    assert_refused(&export, "--create", |dir| remove(dir, "part-m-00000"));
    assert_refused(&export, "--create", |dir| remove(dir, "part-m-00002"));
    assert_refused(&export, "--create", |dir| remove(dir, "part-m-00003"));
    assert_refused(&export, "--create", |dir| edit(dir, "part-m-00001", |file| file.truncate(40)));
    assert_refused(&export, "--create", |dir| edit(dir, "part-m-00000", |file| file[20] ^= 1));
    assert_refused(&export, "--create", |dir| edit(dir, "part-m-00002", change_last_value));

    let target = standalone().table("f");
    let name = edit(&export, "part-m-00003", |file| file.truncate(file.len() - 10));
    standalone().hferry(format!("import {target} {export}")).fails(3).mentions(&[name]);
    assert_eq!(standalone().dump(&target).len(), 0, "cells were written");
}

#[test]
fn a_changed_byte_never_reaches_the_table() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (dir, target) = (hbase.export(&scratch, source), hbase.table("f"));
    let name = edit(&dir, "part-m-00002", |file| *file.iter_mut().rev().nth(70).unwrap() ^= 1);
    hbase.hferry(format!("import {target} {dir}")).fails(3).mentions(&[name]);
    let whole = hbase.dump(source);
    let whole: std::collections::HashSet<_> = whole.lines().collect();
    assert!(hbase.dump(&target).lines().all(|cell| whole.contains(cell)));
}

#[test]
fn a_huge_length_in_a_file_is_not_allocated() {
    let scratch = Scratch::new();
    let dir = standalone().stock_export(&scratch, "", fixtures::records(), "");
    let name = edit(&dir, "part-m-00000", |file| {
        let at = second_record(file);
        file[at..at + 4].copy_from_slice(&i32::MAX.to_be_bytes());
    });
    assert!(hferry(format!("inspect {dir} --cells")).fails(3).mentions(&[name]).peak_mib < 256);
}

#[test]
fn the_output_of_a_killed_export_is_refused() {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let (source, dir, target) = (hbase.table_with("f #2", "fill records 1000 1"), scratch.path("out"), unique("t"));
    let (reached, wait) = std::sync::mpsc::channel();
    let signal = Fault::After(Box::new(move || reached.send(()).unwrap()));
    let faults = Faults::new().on("Scan", 14, Fault::Drop).on("Scan", 13, signal);
    let export = faults.hferry(format!("export {source} {dir} --jobs 1")).spawn();
    wait.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    drop(export);
    hbase.hferry(format!("import {target} {dir} --create")).fails(3).mentions(&[&dir]);
    assert!(!hbase.exists(&target));
}

#[test]
fn parts_that_are_named_one_by_one_get_the_checks_of_their_export() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (export, target) = (hbase.export(&scratch, source), hbase.table("f"));
    let import = || hbase.hferry(format!("import {target} {}", parts(&export).join(" ")));
    let name = edit(&export, "part-m-00002", change_last_value);
    import().fails(3).mentions(&[name, "checksum"]);
    hferry(format!("verify {export}/{name}")).fails(3);
    assert_eq!(hbase.dump(&target), "");

    edit(&export, name, change_last_value);
    import().ok();
    assert_eq!(hbase.digest(&target), hbase.digest(source));
    remove(&export, name);
    import().fails(3).mentions(&[name]);
    hferry(format!("verify {export}/part-m-00000 --allow-loss")).ok().prints(&["may not be whole", name]);
    remove(&export, "_manifest.json");
    import().fails(3).mentions(&["_manifest.json"]);
    hferry(format!("inspect {export}/part-m-00000 --cells")).ok();
    let changes = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/increment-v1/part-m-00000");
    hferry(format!("verify {changes}")).fails(3).mentions(&["an increment"]);
}
