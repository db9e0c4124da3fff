//! Delimited text through `import`. How files are parsed is tested beside the parser.

use std::fs;
use std::time::Duration;

use crate::support::{Scratch, assert_same, hferry, now_ms, s3, standalone, unique};

#[test]
fn text_arrives_the_same_in_every_mode_s3_too() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let text = "People\r\nID;name;e:note\r\nb;old;\r\na;Zoë;\"x;\"\"y\"\"\nz\"\r\n;;\r\nb;Bo;\r\n";
    let file = scratch.file("people.csv", text);
    let puts = "put a d name 7 Zo\\xC3\\xAB \n put a e note 7 x;\"y\"\\x0Az \n put b d name 7 Bo \n put b e note 7 -";
    let expected = hbase.dump(&hbase.table_with("d+e", puts));
    let import = |table: &str, input: &str, mode: &str| {
        let options = "--row-key id --default-family d --timestamp 7 --verify";
        s3().admit(hbase.hferry(format!("import {table} {input} {options} {mode}")))
            .ok()
            .prints(&["2 rows", "verified"]);
    };
    let (direct, bulk, loaded, created) =
        (hbase.table("d+e b"), hbase.table("d+e b"), hbase.table("d+e b"), unique("t"));
    import(&direct, &file, "");
    import(&bulk, &file, "--bulk");
    import(&loaded, &file, &format!("--hfiles {}", scratch.path("hfiles")));
    hbase.stock(format!("completebulkload {} {loaded}", scratch.path("hfiles")));
    let folder = s3().folder().0;
    s3().location(&folder).join("part.zst").write(&zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
    import(&created, &folder, "--format csv --create");
    for table in [direct, bulk, loaded, created] {
        assert_same(&hbase.dump(&table), &expected);
    }
}

#[test]
fn columns_give_timestamps_and_ttls() {
    let (hbase, scratch, now) = (standalone(), Scratch::new(), now_ms());
    let text = format!("id,a,when,ttl\nr,1,2024-01-02T00:00:00Z,\nr,2,{now},86400000\n");
    let file = scratch.file("a.csv", text);
    let import = |table| {
        hbase.hferry(format!("import {table} {file} --row-key id --columns when=HBASE_TS_KEY,ttl=HBASE_CELL_TTL"))
    };
    let (table, shallow) = (hbase.table("d,VERSIONS=2"), hbase.table("d"));
    import(&table).ok();
    let puts = format!("put r d a 1704153600000 1 \n put r d a {now} 2 ttl=86400000");
    assert_same(&hbase.dump(&table), &hbase.dump(&hbase.table_with("d,VERSIONS=2", puts)));
    import(&shallow).fails(1).mentions(&["VERSIONS", "--allow-loss"]);
}

#[test]
fn bad_lines_stop_the_job_or_go_to_a_file_that_can_be_mended() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (table, rejects) = (hbase.table("d"), scratch.path("bad.csv"));
    let file = scratch.file("a.csv", "id;a\n1;x\n2;y;z\n3;x\n;\"two\nlines\"\n");
    let import = |file: &str, more: &str| hbase.hferry(format!("import {table} {file} --row-key id {more}"));
    import(&file, "").fails(3).mentions(&[&format!("{file} line 3: it has more than 2 fields"), "--max-bad-lines"]);
    import(&file, &format!("--reject-file {rejects} --max-bad-lines 1")).fails(3).mentions(&["more than 1"]);
    let allowing = format!("--reject-file {rejects} --max-bad-lines 2 --timestamp 5");
    let dry = import(&file, &format!("{allowing} --dry-run")).ok().prints(&["bad lines left out: 2"]);
    assert!(dry.stdout.starts_with("1\td:a\t5\tPut\tx\n3\td:a\t5\tPut\tx\n"), "{dry}");
    assert!(hbase.dump(&table).is_empty() && !fs::exists(&rejects).unwrap());

    import(&file, &allowing).ok().prints(&["2 rows", "bad lines left out: 2", &rejects]).mentions(&["line 5"]);
    assert_eq!(fs::read_to_string(&rejects).unwrap(), "id;a\n2;y;z\n;\"two\nlines\"\n");
    fs::write(&rejects, "id;a\n2;y\n4;\"two\nlines\"\n").unwrap();
    import(&file, &allowing).ok().prints(&["bad-2.csv"]);
    import(&rejects, "").ok();
    assert_eq!(hbase.dump(&table).lines().count(), 4);
}

#[test]
fn a_wrong_target_is_named() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let file = scratch.file("a.csv", "HBASE_ROW_KEY,x:a\n1,2\n");
    hbase.hferry(format!("import {} {file}", unique("t"))).fails(1).mentions(&["--create"]);
    hbase.hferry(format!("import {} {file}", hbase.table("d"))).fails(1).mentions(&["no such family"]);
    hbase.hferry(format!("import shop:* {file}")).fails(2);
    hferry(format!("import t {file} --timestamp {}", i64::MAX)).fails(2).mentions(&["its clock"]);
    hferry(format!("import t {file} --hfiles {}", scratch.path("out"))).fails(2).mentions(&["-c", "--create"]);
}

#[test]
fn a_killed_load_resumes_with_the_same_timestamp_and_the_last_lines() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let line = |n: u32| format!("{:04x},{n},{}\n", (n % 4000).wrapping_mul(40503) % 65536, "v".repeat(1500));
    let file = scratch.file("a.csv", "id,n,pad\n".to_owned() + &(0..12_000).map(line).collect::<String>());
    let (table, state) = (hbase.table("d,VERSIONS=5 #8"), scratch.path("state"));
    let import = format!("import {table} {file} --row-key id --verify --checkpoint-dir {state}");

    let mut running = hbase.hferry(format!("{import} --memory 16MiB --rate 1MB")).spawn();
    while glob::glob(&format!("{state}/*/checkpoint-*")).unwrap().count() < 2 {
        assert!(running.child.try_wait().unwrap().is_none(), "{}", running.wait());
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(running);
    hbase.hferry(format!("{import} --resume --skip-empty")).fails(2).mentions(&["not the job that was begun"]);
    hbase.hferry(format!("{import} --resume")).ok().prints(&["resumed", "4,000 rows"]);

    let dump = hbase.dump(&table);
    let cells: Vec<Vec<_>> = dump.lines().map(|line| line.split('\t').collect()).collect();
    assert!(cells.len() == 8000 && cells.iter().all(|cell| cell[2] == cells[0][2]));
    assert!(cells.iter().step_by(2).all(|cell| cell[4].parse::<u32>().unwrap() >= 8000));
}
