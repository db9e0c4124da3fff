//! Every codec, in both directions with the stock tools.

use std::fs;

use crate::support::*;

const HADOOP: &str = "org.apache.hadoop.io.compress";
/// Hadoop's own zstd codec needs a native library; this one comes with HBase.
const HBASE_ZSTD: &str = "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec";

/// A table with a region for each of `count` digits. Each has many small rows, and a value of several codec buffers.
fn table_of(count: usize) -> String {
    let splits: String = (1..count).map(|digit| format!(" {digit:x}")).collect();
    let large: String = (0..count).map(|digit| format!("put {digit:x}8 f q 1 #600000\n")).collect();
    standalone().table_with(&format!("f{splits}"), large + "fill records 800 1")
}

/// The options that select region `digit` of `count`, by the names that the caller gives.
fn slice(digit: usize, count: usize, [start, stop]: [&str; 2]) -> String {
    let end = if digit + 1 < count { format!("{:x}", digit + 1) } else { "g".into() };
    format!("{start}={digit:x} {stop}={end}")
}

fn header_of(file: &str) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()[..160]).into_owned()
}

#[test]
fn stock_import_reads_each_of_ours() {
    let codecs = [
        ("none", "Result\0\0"),
        ("zlib", "compress.DefaultCodec"),
        ("gzip", "compress.GzipCodec"),
        ("snappy", "compress.SnappyCodec"),
        ("lz4", "compress.Lz4Codec"),
        ("zstd", HBASE_ZSTD),
        ("bzip2", "compress.BZip2Codec"),
    ];
    let (hbase, scratch, source) = (standalone(), Scratch::new(), table_of(codecs.len()));
    let (by_stock, by_us) = (hbase.table("f"), hbase.table("f"));
    for (digit, (name, class)) in codecs.into_iter().enumerate() {
        let rows = slice(digit, codecs.len(), ["--start-row", "--stop-row"]);
        let dir = hbase.export(&scratch, format!("{source} {rows} --compress {name}"));
        assert!(header_of(&parts(&dir)[0]).contains(class), "{name}");
        hbase.hferry(format!("import {by_us} {dir}")).ok();
    }
    hbase.stock(format!("Import {by_stock} {}", scratch.path("*")));
    assert_eq!(hbase.digest(&by_stock), hbase.digest(&source));
    assert_eq!(hbase.digest(&by_us), hbase.digest(&source));
}

#[test]
fn the_default_is_no_compression() {
    let dir = Scratch::new();
    assert!(header_of(&parts(&standalone().export(&dir, fixtures::records()))[0]).contains("Result\0\0"));
}

#[test]
fn we_read_each_of_stock_exports_by_record_and_by_block() {
    let classes = ["DefaultCodec", "SnappyCodec", "Lz4Codec", "BZip2Codec"].map(|name| format!("{HADOOP}.{name}"));
    let classes = [&classes[..], &[HBASE_ZSTD.into()]].concat();
    let count = classes.len() * 2;
    let (hbase, scratch, source) = (standalone(), Scratch::new(), table_of(count));
    let target = hbase.table("f");
    for digit in 0..count {
        let (class, kind) = (&classes[digit / 2], ["RECORD", "BLOCK"][digit % 2]);
        let rows = slice(digit, count, ["-Dhbase.mapreduce.scan.row.start", "-Dhbase.mapreduce.scan.row.stop"]);
        let key = "-Dmapreduce.output.fileoutputformat.compress";
        let keys = format!("{rows} {key}=true {key}.codec={class} {key}.type={kind}");
        let dir = hbase.stock_export(&scratch, &keys, &source, "");
        assert!(header_of(&parts(&dir)[0]).contains(class));
        hbase.hferry(format!("import {target} {dir}")).ok();
    }
    assert_eq!(hbase.digest(&target), hbase.digest(&source));
}

/// Stock Export writes gzip only with Hadoop's native library, so the same writer gets it under another class name.
#[test]
fn we_read_hadoops_gzip_by_record_and_by_block() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), table_of(1));
    let plain = hbase.stock_export(&scratch, "", &source, "");
    let in_header = |class: &str| [&[class.len() as u8], class.as_bytes()].concat();
    for kind in ["RECORD", "BLOCK"] {
        let (file, stand_in) = (scratch.path(kind), "Exports$JavaGzipCodec");
        hbase.judge(format!("recompress {plain} {file} {kind} {stand_in}"));
        let mut bytes = fs::read(&file).unwrap();
        let at = memchr::memmem::find(&bytes, &in_header(stand_in)).unwrap();
        bytes.splice(at..=at + stand_in.len(), in_header(&format!("{HADOOP}.GzipCodec")));
        let (renamed, target) = (format!("{file}.gzip"), hbase.table("f"));
        fs::write(&renamed, bytes).unwrap();
        hbase.hferry(format!("import {target} {renamed}")).ok();
        assert_eq!(hbase.digest(&target), hbase.digest(&source));
    }
}
