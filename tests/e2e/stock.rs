//! The stock command lines: their spellings, their refusals, and what the seeded comparison cannot reach.

use std::fs;

use crate::support::secured::tls;
use crate::support::{Scratch, WITH_TAGS, assert_same, cluster, hferry, standalone, unique};

const CELLS: &str = "put r1 f a 10 old \n put r1 f a 20 new \n put r2 f b 10 v \n put r3 f c 30 v";
const SCHEMA: &str = "f,VERSIONS=3 r2";

fn hfiles(folder: &str) -> usize {
    glob::glob(&format!("{folder}/f/[!._]*")).unwrap().count()
}

#[test]
fn what_cannot_be_honoured_is_named() {
    for (line, named) in [
        ("Export -Dimprot.bulk.output=x t out", "improt.bulk.output"),
        ("Export -Dhbase.mapreduce.scan.timerange.start=5 t out", "--since"),
        ("Export -Dmapreduce.output.basename=x t out", "part-m"),
        ("Export -Dhbase.mapreduce.include.deleted.rows=yes t out", "true or false"),
        ("Export -Dmapred.output.compress=true -Dmapred.output.compression.codec=com.Lzo t out", "com.Lzo"),
        ("Export -Dflag t out", "-DKEY=VALUE"),
        ("Export t out 1 0 9 ^(?!a)", "--row-regex"),
        ("Export t out 1 0 9 a more", "more"),
        ("Export t out 0", "from 1 up"),
        ("Export t out 1 0 9 -Dmapreduce.job.name=x", "before the table"),
        ("Export t out 1 0 9 --verfy", "before the table"),
        ("Import -Dimport.filter.class=com.example.Mine t in", "com.example.Mine"),
        ("Import -Dimport.filter.class=org.apache.hadoop.hbase.filter.PrefixFilter t in", "import.filter.args"),
        ("Import -DHBASE_IMPORTER_RENAME_CFS=a:b,c t in", "OLD:NEW"),
        ("Import -Dimport.wal.durability=NONE t in", "SKIP_WAL"),
        ("Import -Dimport.bulk.output= t in", "has no value"),
        ("Import -Dimport.filter.class= t in", "has no value"),
        ("CopyTable t", "--new.name"),
        ("CopyTable --new.name=u --bulkload=false t", "--bulkload"),
        ("CopyTable --new.name=u --rs.class=x t", "--rs.class"),
        ("CopyTable -Dimport.bulk.output=x --new.name=u t", "import.bulk.output"),
        ("CopyTable --new.name=u --startrow=b --stoprow=a t", "no row is selected"),
    ] {
        standalone().hferry(line).fails(2).mentions(&[named]);
    }
}

#[test]
fn the_cluster_and_the_keys_come_from_where_hadoop_takes_them() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, conf) = (hbase.table_with(SCHEMA, CELLS), scratch.path("job.xml"));
    let row = "<property><name>hbase.mapreduce.scan.row.start</name><value>r2</value></property>";
    fs::write(&conf, format!("<configuration>{row}</configuration>")).unwrap();
    let (site, port) = (hbase.dir.join("conf/hbase-site.xml").display().to_string(), hbase.port);
    for cluster in [
        format!("-conf {site}"),
        format!("-Dhbase.zookeeper.quorum=127.0.0.1 -D hbase.zookeeper.property.clientPort={port}"),
    ] {
        let (class, out) = ("org.apache.hadoop.hbase.mapreduce.Export", scratch.path(&unique("out")));
        let tuning = "-Dmapreduce.map.speculative=false -Dputsortreducer.row.threshold=1 -libjars a.jar -fs file:///";
        hferry(format!("{class} {cluster} -conf {conf} {tuning} {source} {out}")).ok();
        assert_same(&hbase.dump_files(&out), &hbase.on(&source, "dump start=r2"));
    }
    // Nothing but the output's own key names the port that answers.
    let (target, home) = (unique("t"), format!("-conf {site} -Dhbase.mapred.output.quorum.port={port}"));
    hferry(format!("CopyTable {home} --peer.adr=127.0.0.1:/hbase --retry-for 1 --new.name={target} {source}")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
}

#[test]
fn a_glob_joins_exports_of_both_tools() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, days) = (hbase.table_with(SCHEMA, CELLS), scratch.path("days"));
    hbase.stock(format!("Export {source} {days}/1 9 0 15"));
    hbase.hferry(format!("Export {source} {days}/2 9 15 25")).ok();
    hbase.hferry(format!("Export {source} {days}/3 9 25")).ok();
    let recursive = "-Dmapreduce.input.fileinputformat.input.dir.recursive=true";
    for (keys, input) in [("", format!("{days}/*")), (recursive, days.clone())] {
        let target = hbase.table(SCHEMA);
        hbase.hferry(format!("Import {keys} {target} {input}")).ok();
        assert_same(&hbase.dump(&target), &hbase.dump(&source));
    }
    fs::remove_file(format!("{days}/2/part-m-00001")).unwrap();
    hbase.hferry(format!("Import {source} {days}/*")).fails(3).mentions(&["part-m-00001"]);
    hbase.hferry(format!("Import {source} {days}/4*")).fails(1).mentions(&["matches nothing"]);
}

/// The stock Import cannot parse the arguments of these two.
#[test]
fn column_ranges_and_timestamps_filter_cells() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with(SCHEMA, CELLS);
    let (export, all) = (hbase.export(&scratch, &source), hbase.dump(&source));
    for (class, arguments, lines) in [("ColumnRange", "a,false,c,true", [2, 3]), ("Timestamps", "30,20", [0, 3])] {
        let (target, class) = (unique("t"), format!("org.apache.hadoop.hbase.filter.{class}Filter"));
        hbase
            .hferry(format!("Import -Dimport.filter.class={class} -Dimport.filter.args={arguments} {target} {export}"))
            .ok();
        assert_same(&hbase.dump(&target), &lines.map(|at| format!("{}\n", all.lines().nth(at).unwrap())).concat());
    }
}

#[test]
fn newer_data_in_the_target_wins_as_with_the_stock_tool() {
    let hbase = standalone();
    let (source, target) = (hbase.table_with(SCHEMA, CELLS), hbase.table_with(SCHEMA, "delete r1 f - 99 DeleteFamily"));
    hbase.hferry(format!("CopyTable --bulkload --new.name={target} {source}")).ok();
    assert_same(&hbase.dump(&target), &hbase.on(&source, "dump start=r2"));
    assert!(!hbase.on(&target, "storefiles").is_empty());
}

#[test]
fn bulk_output_and_loaders_of_both_tools_fit_together() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with(SCHEMA, CELLS);
    let (export, ours, theirs) = (hbase.export(&scratch, &source), scratch.path("ours"), scratch.path("theirs"));
    let target = hbase.table(SCHEMA);
    let keys = "-Dimport.bulk.hasLargeResult=true -Dhbase.mapreduce.hfileoutputformat.compression=gz";
    hbase.hferry(format!("Import {keys} -Dimport.bulk.output={ours} {target} {export}")).ok();
    assert_eq!(hferry(format!("inspect {ours} --json")).ok().json()["files"][0]["compression"], "GZ");
    assert_eq!(hbase.dump(&target), "");
    hbase.stock(format!("completebulkload {ours} {target}"));
    assert_same(&hbase.dump(&target), &hbase.dump(&source));

    hbase.stock(format!("Import {WITH_TAGS} -Dimport.bulk.output={theirs} {source} {export}"));
    let (kept, consumed) = (hbase.table(SCHEMA), unique("t"));
    hbase.hferry(format!("completebulkload -Dalways.copy.files=true {theirs} {kept}")).ok();
    hbase.hferry(format!("completebulkload -Dcreate.table=no {theirs} {consumed}")).fails(1).mentions(&[&consumed]);
    hbase.hferry(format!("completebulkload --dry-run {theirs} {consumed}")).ok();
    assert_eq!(hfiles(&theirs), 2);
    let load = format!("org.apache.hadoop.hbase.tool.LoadIncrementalHFiles {theirs} {consumed}");
    hbase.hferry(&load).ok();
    assert_eq!(hfiles(&theirs), 0);
    hbase.hferry(&load).fails(1).mentions(&["no HFiles"]);
    assert!(hbase.on(&consumed, "describe").contains("region r2"));
    for table in [kept, consumed] {
        assert_same(&hbase.dump(&table), &hbase.dump(&source));
    }
}

#[test]
fn files_that_were_not_loaded_are_not_consumed() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (both, target, files) = (hbase.table("f+g"), hbase.table("g"), scratch.path("files"));
    hbase.on(&both, format!("hfile f {files}/region/f/1 5"));
    let cells = hbase.on(&both, format!("hfile g {files}/region/g/1 5"));
    let load = format!("completebulkload -Dignore.unmatched.families=yes {files} {target} -loadTable");
    hbase.hferry(&load).fails(1).mentions(&["lacks"]);
    hbase.hferry(format!("{load} --allow-loss")).ok();
    assert_same(&hbase.dump(&target), &cells);
    assert_eq!(["f", "g"].map(|family| fs::exists(format!("{files}/region/{family}/1")).unwrap()), [true, false]);
}

#[test]
fn plain_paths_are_on_the_default_file_system() {
    let (hbase, scratch, name) = (cluster(), Scratch::new(), unique("out"));
    let source = hbase.table_with(SCHEMA, CELLS);
    let run = |line: String| hferry(line).env("HBASE_CONF_DIR", hbase.dir.join("conf").to_str().unwrap());
    run(format!("Export {source} /{name}/export")).ok();
    let [theirs, moved, copied] = [(); 3].map(|()| hbase.table(SCHEMA));
    hbase.stock(format!("Import {theirs} /{name}/export"));

    let local = format!("file://{}", scratch.path("files"));
    for (table, folder, status) in [(&moved, &format!("/{name}/files"), 1), (&copied, &local, 0)] {
        run(format!("Import -Dimport.bulk.output={folder} {table} /{name}/ex*/part-*")).ok();
        run(format!("completebulkload {folder} {table}")).ok();
        // As with the stock loader, only files on the cluster's own file system are gone.
        run(format!("completebulkload {folder} {table}")).spawn().wait().status(status);
    }
    for table in [theirs, moved, copied] {
        assert_same(&hbase.dump(&table), &hbase.dump(&source));
    }
}

#[test]
#[ignore = "slow"]
fn slow_visibility_labels_choose_the_cells() {
    let (hbase, scratch, [a, b, user]) = (tls(), Scratch::new(), ["a", "b", "user"].map(unique));
    hbase.judge(format!("labels {a} {b} \n auths {user} {a} {b}"));
    let cells = format!("guardedput a f q 1 v label={a} \n guardedput b f q 1 v label={b} \n put open f q 1 v");
    let source = hbase.table_with("f", format!("{cells} \n grant {user} RC"));
    for (labels, rows) in [(b.clone(), "b open"), (format!("{a},{b}"), "a b open")] {
        let out = scratch.path(&unique("out"));
        hbase.client(format!("Export -Dhbase.export.visibility.labels={labels} --user {user} {source} {out}")).ok();
        let cells = hbase.dump_files(&out);
        assert_eq!(cells.lines().filter_map(|line| line.split('\t').next()).collect::<Vec<_>>().join(" "), rows);
    }
}
