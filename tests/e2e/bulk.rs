//! `import --bulk`, `import --hfiles` and `copy --bulk`.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::fixtures::{self, HISTORY_SCHEMA};
use crate::support::*;

const ENCODINGS: [&str; 5] = ["NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"];
/// HBase opens BZIP2 only with Hadoop's native library, which the test servers lack.
const CODECS: [&str; 5] = ["NONE", "GZ", "SNAPPY", "LZ4", "ZSTD"];
const BLOOMS: [&str; 4] = ["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"];

/// Twenty families, in which each encoding meets each Bloom type and four codecs. Gives name, encoding, codec and type.
pub fn layouts() -> impl Iterator<Item = [String; 4]> {
    (0..20).map(|n| {
        [&format!("f{n:02}"), ENCODINGS[n % 5], CODECS[(n + n / 5) % 5], BLOOMS[n % 4]].map(|name| name.to_owned())
    })
}

pub fn schema_of_all_layouts(more: &str) -> String {
    let family = |[name, encoding, codec, bloom]: [String; 4]| {
        format!(
            "{name},DATA_BLOCK_ENCODING={encoding},COMPRESSION={codec},BLOOMFILTER={bloom},BLOCKSIZE=1024,\
             conf:RowPrefixBloomFilter.prefix_length=3,{more}"
        )
    };
    layouts().map(family).collect::<Vec<_>>().join("+")
}

fn inspect(path: &str) -> serde_json::Value {
    hferry(format!("inspect {path} --json")).ok().json()["files"][0].take()
}

#[test]
fn servers_read_every_encoding_codec_and_bloom_type() {
    let (hbase, schema) = (standalone(), schema_of_all_layouts("VERSIONS=20,KEEP_DELETED_CELLS=TRUE"));
    let source = hbase.table_with(&schema, "history 60 1 files=2 ttl=4000000000000");
    let (target, conf) = (hbase.table(&schema), hbase.dir.join("conf"));
    hferry(format!("copy {source} {target} --bulk -c {}", conf.display())).ok();
    let files = hbase.store_files(&target);
    assert_eq!(files.len(), 20);
    for (file, [family, encoding, codec, bloom]) in files.iter().zip(layouts()) {
        let found = inspect(file);
        assert_eq!(
            ["family", "encoding", "compression", "bloom"].map(|name| &found[name]),
            [&family, &encoding, &codec, &bloom]
        );
    }
    for _ in ["as loaded", "compacted"] {
        assert_same(&hbase.dump(&target), &hbase.dump(&source));
        assert_same(&hbase.on(&target, "dump until=7"), &hbase.on(&source, "dump until=7"));
        hbase.on(&target, "gets \n compact");
    }
}

#[test]
fn gets_find_every_row_through_deep_indexes_and_many_bloom_chunks() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "fill metrics 120000 1");
    let dir = hbase.export(&scratch, &source);
    for bloom in ["ROW", "ROWCOL"] {
        let target = hbase.table(&format!("f,BLOCKSIZE=1024,BLOOMFILTER={bloom}"));
        hbase.hferry(format!("import {target} {dir} --bulk --jobs 1")).ok();
        assert_eq!(inspect(&hbase.store_files(&target)[0])["index_levels"], 2);
        assert_eq!(hbase.digest(&target), hbase.digest(&source));
        // The halves of a split go on reading the file, and the server picks the middle from its index.
        hbase.on(&target, "gets every=40 \n split 8000 \n gets every=400");
        assert_eq!(hbase.digest(&target), hbase.digest(&source));
    }
}

#[test]
fn odd_keys_and_tags_arrive_in_a_new_table_and_on_another_cluster() {
    let (hbase, peer, scratch, source) = (standalone(), cluster(), Scratch::new(), fixtures::odd());
    let target = format!("{}:restored", unique("ns"));
    hbase.hferry(format!("import {target} {} --bulk", hbase.export(&scratch, source))).ok();
    hbase.hferry(format!("copy {source} {target} --bulk --to-cluster {}", peer.address())).ok();
    for server in [hbase, peer] {
        assert_same(&server.dump(&target), &hbase.dump(source));
        assert_eq!(server.staging_left(&target), "");
    }
}

#[test]
fn stock_loads_files_that_were_written_without_a_cluster() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let (export, files) = (hbase.export(&scratch, source), scratch.path("files"));
    hferry(format!("import any {export} --hfiles {files}")).ok();
    assert_eq!(hfiles(&files).len(), 2 * 4);
    hferry(format!("import any {export} --hfiles {files}")).fails(1).mentions(&[&files]);
    let target = hbase.table(HISTORY_SCHEMA);
    hbase.stock(format!("completebulkload {files} {target}"));
    assert_same(&hbase.dump(&target), &hbase.dump(source));
    hbase.on(&target, "gets");
}

#[test]
fn files_follow_the_regions_and_families_of_the_target() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("a!@&=+_b #3", "history 64 1");
    let (export, files) = (hbase.stock_export(&scratch, "", &source, ""), scratch.path("files"));
    hferry(format!("import t {export} --hfiles {files}")).fails(2).mentions(&["cluster"]);

    let target = hbase.table("a!@&=,COMPRESSION=GZ,BLOOMFILTER=ROWCOL+_b,COMPRESSION=ZSTD #5");
    hbase.hferry(format!("import {target} {export} --hfiles {files}")).ok().prints(&["GZ is written in place of ZSTD"]);
    let found: Vec<_> = hfiles(&files).iter().map(|file| inspect(file)).collect();
    assert_eq!(
        found.iter().map(|file| file["bloom"].as_str().unwrap()).collect::<Vec<_>>(),
        [["ROW"; 5], ["ROWCOL"; 5]].concat()
    );
    assert!(found.iter().all(|file| file["compression"] == "GZ"));
    assert_eq!(hbase.dump(&target), "");
    for table in [target, hbase.table("a!@&=+_b #15")] {
        hbase.hferry(format!("load {files} {table}")).ok();
        assert_same(&hbase.on(&table, "dump \n disable \n enable \n dump"), &hbase.dump(&source).repeat(2));
    }
}

#[test]
fn a_file_ends_between_rows_at_the_maximum_size() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (target, files) =
        (hbase.table("f @MAX_FILESIZE=500000 @hbase.table.sanity.checks=false"), scratch.path("files"));
    hbase.hferry(format!("import {target} {} --hfiles {files} --jobs 1", hbase.export(&scratch, source))).ok();
    let found: Vec<_> = hfiles(&files).iter().map(|file| inspect(file)).collect();
    assert_eq!(found.len(), 6);
    assert!(
        found
            .iter()
            .all(|file| file["length"].as_u64().unwrap() < 600_000 && file["cells"].as_u64().unwrap() % 10 == 0)
    );
}

#[test]
fn shuffled_input_and_merged_families_are_sorted_unasked() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (shuffled, target) = (scratch.path("shuffled"), hbase.table("f #3"));
    hbase.judge(format!("shuffle {} {shuffled} 3", hbase.export(&scratch, source)));
    hbase.hferry(format!("import {target} {shuffled} --bulk")).ok().prints(&["sorted"]);
    assert_eq!(hbase.digest(&target), hbase.digest(source));

    let source = hbase.table_with("a+b", "put r a z 1 from-a \n put r a q 1 loser \n put r b q 1 from-b");
    let target = hbase.table("c");
    hbase.hferry(format!("copy {source} {target} --bulk --rename-family a:c --rename-family b:c")).ok();
    assert_same(&hbase.dump(&target), "r\tc:q\t1\tPut\tfrom-b\nr\tc:z\t1\tPut\tfrom-a\n");
}

#[test]
fn a_load_outranks_earlier_cells_with_the_same_timestamp() {
    let hbase = standalone();
    for family in ["f", "f,conf:hbase.store.file-tracker.impl=FILE"] {
        let target = hbase.table_with(family, "put a f q 5 flushed \n flush \n put b f q 5 in-memory");
        for value in ["first", "second"] {
            let source = hbase.table_with("f", format!("put a f q 5 {value} \n put b f q 5 {value}"));
            hbase.hferry(format!("copy {source} {target} --bulk")).ok();
            assert_same(&hbase.dump(&target), &hbase.dump(&source));
        }
        assert_eq!(hbase.on(&target, "compact \n dump").matches("second").count(), 2);
        assert_eq!(hbase.staging_left(&target), "");
    }
}

#[test]
fn what_a_load_would_bypass_is_refused() {
    let (hbase, source) = (standalone(), fixtures::records());
    let observer = "@coprocessor$1=|org.apache.hadoop.hbase.constraint.ConstraintProcessor|1|";
    for (schema, word, can_be_accepted) in [
        ("f,REPLICATION_SCOPE=1", "replicated", true),
        (&format!("f {observer}"), "ConstraintProcessor", true),
        ("f @READONLY=true", "read-only", false),
    ] {
        let target = hbase.table(schema);
        let line = format!("copy {source} {target} --bulk");
        hbase.hferry(&line).fails(1).mentions(&[&target, word]);
        assert_eq!(hbase.dump(&target), "");
        hbase.hferry(line + " --allow-loss").spawn().wait().status(if can_be_accepted { 0 } else { 1 });
    }
    let scratch = Scratch::new();
    let for_all = |classes| hbase.conf_with(&scratch, &[&format!("hbase.coprocessor.region.classes={classes}")]);
    let copy = |conf| hferry(format!("copy {source} {} --bulk -c {conf}", hbase.table("f")));
    copy(for_all("org.apache.hadoop.hbase.security.token.TokenProvider, org.example.Indexer"))
        .fails(1)
        .mentions(&["org.example.Indexer", "--allow-loss"]);
    copy(for_all("org.apache.hadoop.hbase.security.token.TokenProvider")).ok();

    let target = unique("t");
    hbase.hferry(format!("copy {source} {target} --bulk --set f:ENCRYPTION=AES")).fails(1).mentions(&["plaintext"]);
    assert!(!hbase.exists(&target));
}

#[test]
fn a_family_that_goes_by_the_order_of_writing_is_loaded_only_when_empty() {
    let (hbase, source) = (standalone(), fixtures::records());
    let line = format!("copy {source} {} --bulk", hbase.table("f,NEW_VERSION_BEHAVIOR=true"));
    hbase.hferry(&line).ok();
    hbase.hferry(&line).fails(1).mentions(&["NEW_VERSION_BEHAVIOR", "mutations"]);
}

#[test]
fn files_can_be_kept_out_of_minor_compactions() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let key = "hbase.mapreduce.hfileoutputformat.compaction.exclude";
    let source = hbase.table_with("f", "put r f q 1 v");
    for (exclude, files) in [(false, 1), (true, 3)] {
        let conf = hbase.conf_with(&scratch, &[&format!("{key}={exclude}")]);
        let target = hbase.table("f,conf:hbase.hstore.compaction.min=2");
        (0..3).for_each(|_| drop(hferry(format!("copy {source} {target} --bulk -c {conf}")).ok()));
        assert_eq!(hbase.on(&target, "compact minor \n filecount").trim(), files.to_string());
        assert_eq!(hbase.on(&target, "compact \n filecount").trim(), "1");
    }
}

#[test]
fn an_interrupted_job_resumes_with_its_files() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (dir, files, target) = (hbase.export(&scratch, source), scratch.path("files"), hbase.table("f #4"));
    let (staging, slowly) = (scratch.path("staging"), "--jobs 1 --rate 500KiB");
    for (option, written) in [
        (format!("--bulk --staging {staging}"), format!("{staging}/*/*")),
        (format!("--hfiles {files}"), files.clone()),
    ] {
        let running = hbase.hferry(format!("import {target} {dir} {option} {slowly}")).spawn();
        let deadline = Instant::now() + Duration::from_secs(60);
        while hfiles(&written).len() < 2 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        rustix::process::kill_process(rustix::process::Pid::from_child(&running.child), rustix::process::Signal::INT)
            .unwrap();
        running.wait().status(130).mentions(&["--resume"]);
    }
    assert_eq!(hbase.dump(&target), "");
    hbase.hferry(format!("import {target} {dir} --bulk --resume --verify")).fails(2).mentions(&["--verify"]);
    let resumed = hbase.hferry(format!("import {target} {dir} --bulk --resume")).ok().prints(&["resumed"]);
    assert!(!resumed.stdout.contains("with 0 cells done"), "{resumed}");
    assert_eq!(hbase.digest(&target), hbase.digest(source));
    assert_eq!(fs::read_dir(staging).unwrap().count(), 0);
    assert_eq!(hbase.staging_left(&target), "");

    hbase.on(&target, "truncate");
    let begun = hfiles(&files);
    hbase.hferry(format!("import {target} {dir} --hfiles {files} --resume")).ok();
    assert!(hfiles(&files).len() == 4 && hfiles(&files).iter().any(|file| begun.contains(file)));
    let [export, folder] = [&dir, &files].map(|path| hferry(format!("inspect {path} --json")).ok().json());
    assert_eq!(folder["tally"], export["tally"]);
    hbase.hferry(format!("load {files} {target}")).ok();
    assert_eq!(hbase.digest(&target), hbase.digest(source));
}

#[test]
fn a_mob_family_gets_its_values() {
    let (hbase, target) = (standalone(), unique("t"));
    let source = hbase.table_with("f,IS_MOB=true,MOB_THRESHOLD=5", "fill records 10 1");
    hbase.hferry(format!("copy {source} {target} --bulk")).ok().prints(&["MOB"]);
    assert_same(&hbase.on(&target, "dump \n compact \n dump"), &hbase.dump(&source).repeat(2));
}

#[test]
fn staging_is_checked_first_and_cleaned_up() {
    let (hbase, scratch, source) = (cluster(), Scratch::new(), fixtures::records());
    let (dir, hdfs) = (standalone().export(&scratch, source), format!("hdfs://127.0.0.1:{}", hbase.port + 10));
    let import = |table: &str, staging: &str| hbase.hferry(format!("import {table} {dir} --bulk --staging {staging}"));
    let (target, denied) = (hbase.table("f #3"), format!("{hdfs}/{}", unique("d")));
    import(&target, &denied).arg("--user=stranger").limit(15).fails(1).mentions(&[&denied, "stranger"]);
    // Each process has a working folder of its own behind this path, as each machine has its own disk.
    let elsewhere = format!("/proc/self/cwd/{}", unique("staging"));
    import(&target, &elsewhere).within(&scratch).limit(15).fails(1).mentions(&[&elsewhere, "FileNotFound"]);
    assert_eq!(hbase.dump(&target) + &hbase.staging_left(&target), "");

    let local = scratch.path("staging");
    for staging in [&local, &denied] {
        let target = hbase.table("f #3");
        import(&target, staging).ok();
        assert_eq!(hbase.digest(&target), standalone().digest(source));
    }
    assert_eq!(fs::read_dir(local).unwrap().count(), 0);
}

#[test]
fn output_that_cannot_be_written_is_an_error_and_is_not_loaded() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (dir, files, target) = (hbase.export(&scratch, source), scratch.path("files"), hbase.table("f"));
    for option in [&format!("--hfiles {files}"), "--bulk"] {
        hbase
            .hferry(format!("import {target} {dir} {option}"))
            .file_limit(100_000)
            .fails(1)
            .mentions(&["cannot write"]);
    }
    assert!(!Path::new(&files).join("_SUCCESS").exists());
    hbase.hferry(format!("load {files} {target}")).fails(3).mentions(&["unfinished"]);
    assert_eq!(hbase.dump(&target) + &hbase.staging_left(&target), "");
}

#[test]
#[ignore = "slow"]
fn slow_one_region_goes_into_200_and_200_into_one() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (one, many, again) = (hbase.table_with("f", "fill records 4000 1"), hbase.table("f #200"), hbase.table("f"));
    hbase.hferry(format!("copy {one} {many} --bulk")).ok();
    assert_eq!(hbase.store_files(&many).len(), 200);
    hbase.hferry(format!("import {again} {} --bulk", hbase.export(&scratch, &many))).ok();
    assert!(hbase.store_files(&again).len() <= 8);
    let digest = hbase.digest(&one);
    assert_eq!([&many, &again].map(|table| hbase.on(table, "digest \n drop")), [&*digest; 2]);
}

#[test]
#[ignore = "slow"]
fn slow_memory_does_not_grow_with_the_families() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let schema = (0..150).map(|n| format!("f{n}")).collect::<Vec<_>>().join("+");
    let filler = hbase.table_with("f", "fill records 1500 1");
    let source = hbase.table(&schema);
    for n in 0..150 {
        hbase.hferry(format!("copy {filler} {source} --rename-family f:f{n}")).ok();
    }
    let target = hbase.table(&format!("{schema} #2"));
    let outcome = hbase.hferry(format!("import {target} {} --bulk", hbase.export(&scratch, &source))).limit(600).ok();
    assert!((1..=256).contains(&outcome.peak_mib), "{} MiB in {outcome}", outcome.peak_mib);
    assert_eq!(hbase.on(&target, "digest \n drop"), hbase.on(&source, "digest \n drop"));
}
