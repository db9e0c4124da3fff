//! Whatever a table has been through, its snapshot reads as Java's scan does.

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

const HOUR: u64 = 3_600_000;
/// In seconds. Histories span the last twelve hours, so about half of their cells are past it.
const TTL: u64 = 6 * 3600 + 1800;
/// Each can split or merge once, since nothing is compacted.
const REGIONS: usize = 6;

struct History {
    random: TestRng,
    schema: String,
    base: u64,
    /// For each region, its first row as a number, if it has no references yet.
    regions: Vec<Option<usize>>,
}

impl History {
    fn new(seed: u8) -> History {
        let families = [
            "plain,VERSIONS=2,DATA_BLOCK_ENCODING=FAST_DIFF,COMPRESSION=GZ,BLOCKSIZE=1024".into(),
            format!("min,VERSIONS=4,MIN_VERSIONS=1,TTL={TTL}"),
            format!("ttl,VERSIONS=9,TTL={TTL}"),
            "keeps,VERSIONS=3,KEEP_DELETED_CELLS=TRUE".into(),
            format!("while,VERSIONS=5,MIN_VERSIONS=2,KEEP_DELETED_CELLS=TTL,TTL={TTL}"),
            "mob,VERSIONS=3,IS_MOB=true,MOB_THRESHOLD=6".to_owned(),
        ];
        History {
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
            schema: families.join("+"),
            base: now_ms() - 13 * HOUR,
            regions: (0..REGIONS).map(|region| Some(region * 65536 / REGIONS)).collect(),
        }
    }

    fn writes(&mut self) -> String {
        format!("history 60 {} files=1 base={} step={HOUR} ttl={}", self.random.next_u32(), self.base, TTL * 1000)
    }

    /// Writes before each event, and takes the events in a random order.
    fn live_through(&mut self, table: &str, mut events: Vec<&str>) {
        let hbase = standalone();
        while !events.is_empty() {
            hbase.on(table, self.writes());
            let whole = |width| {
                let runs = self.regions.windows(width).enumerate();
                runs.filter(|(_, run)| run.iter().all(Option::is_some)).map(|(at, _)| at).collect::<Vec<_>>()
            };
            let (singles, pairs, draw) = (whole(1), whole(2), self.random.next_u32() as usize);
            let command = match events.swap_remove(self.random.random_range(0..events.len())) {
                "split" if !singles.is_empty() => {
                    let at = singles[draw % singles.len()];
                    let row = self.regions[at].unwrap() + self.random.random_range(1..65536 / REGIONS);
                    self.regions.splice(at..=at, [None, None]);
                    format!("split {row:04x}")
                }
                "merge" if !pairs.is_empty() => {
                    let at = pairs[draw % pairs.len()];
                    self.regions.splice(at..=at + 1, [None]);
                    format!("merge first={at}")
                }
                "load" => {
                    let other = hbase.table_with(&self.schema.clone(), self.writes());
                    hbase.hferry(format!("copy {other} {table} --bulk --raw --merge --allow-loss")).ok();
                    continue;
                }
                _ => "flush".into(),
            };
            hbase.on(table, command);
        }
    }

    /// Takes a snapshot, holds it against the table, and gives its name.
    fn judge(&self, table: &str) -> String {
        let (hbase, scratch) = (standalone(), Scratch::new());
        let (name, since, until) = (snapshot(hbase, table, ""), self.base + 4 * HOUR, self.base + 10 * HOUR);
        for (ours, java) in [
            ("--no-deletes".into(), String::new()),
            ("--no-deletes --memory 16MiB".into(), String::new()),
            ("--raw".into(), "raw".into()),
            (format!("--raw --until {until}"), format!("raw until={until}")),
            ("--no-deletes --versions 1".into(), "versions=1".into()),
            ("--no-deletes --start-row 3 --stop-row b8 --family mob".into(), "start=3 stop=b8 family=mob".into()),
            (format!("--no-deletes --since {since} --until {until}"), format!("since={since} until={until}")),
            (format!("--no-deletes --until {until} --versions 2"), format!("until={until} versions=2")),
        ] {
            println!("{name} {ours}");
            let expected = hbase.on(table, format!("dump {java}"));
            assert!(expected.lines().count() > 10, "the history leaves too little to see");
            assert_same(&cells(&name, &ours), &expected);
        }
        for options in [String::new(), format!("--since {since}")] {
            let exports =
                [table, &format!("--snapshot {name}")].map(|of| hbase.export(&scratch, format!("{of} {options}")));
            assert_same(&hbase.dump_files(&exports[1]), &hbase.dump_files(&exports[0]));
        }
        name
    }
}

fn check_history(seed: u8) {
    let (hbase, scratch, mut history) = (standalone(), Scratch::new(), History::new(seed));
    let (table, clone) = (format!("{}:a.b-c", unique("ns")), unique("t"));
    hbase.judge(format!("create {table} {} @COMPACTION_ENABLED=false #{REGIONS}", history.schema));
    history.live_through(&table, vec!["flush", "load", "merge", "split"]);
    hbase.judge(format!("clone {} {clone}", history.judge(&table)));
    history.live_through(&clone, vec!["load", "merge", "split"]);
    let name = history.judge(&clone);

    let manifest = std::fs::read(format!("{}/.hbase-snapshot/{name}/data.manifest", root())).unwrap();
    for kind in [r"=a\.b-c=\w+-\w+\.\w{32}", r"_SeqId_\d+_\.\w{32}", r"\.mob"] {
        assert!(regex::bytes::Regex::new(kind).unwrap().is_match(&manifest), "no file is named like {kind}");
    }
    let from_copy = format!("inspect {}/.hbase-snapshot/{name} --cells --raw", exported(&scratch, &name));
    assert_same(&hferry(format!("{from_copy} --family keeps")).ok().stdout, &hbase.on(&clone, "dump raw family=keeps"));
    // HBase does not list the MOB files that a clone shares with its origin, so ExportSnapshot leaves them behind.
    hferry(from_copy).fails(3).mentions(&["MOB value", "is missing"]);
    hbase.judge(format!("drop {clone}\ndrop {table}"));
}

#[test]
fn a_random_history_reads_as_java_scans_it() {
    check_history(1);
}

#[test]
#[ignore = "slow"]
fn slow_more_random_histories_read_as_java_scans_them() {
    (2..5).for_each(check_history);
}

#[test]
fn the_first_manifest_version_lists_references_and_links() {
    let (hbase, clone) = (standalone(), unique("t"));
    let table =
        hbase.table_with("f,VERSIONS=3 @COMPACTION_ENABLED=false #4", "history 60 1 \n split 2 \n merge first=2");
    hbase.judge(format!("clone {} {clone}", snapshot(hbase, &table, "")));
    for table in [table, clone] {
        let name = snapshot(hbase, &table, "format=0");
        assert!(!std::fs::exists(format!("{}/.hbase-snapshot/{name}/data.manifest", root())).unwrap());
        assert_same(&cells(&name, "--raw"), &hbase.on(&table, "dump raw"));
    }
}

#[test]
fn equal_keys_are_settled_by_sequence_id_and_within_a_file_by_order() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f", "put 0000-000000 f a 1000 older");
    for value in ["first", "second"] {
        let folder = scratch.path(value);
        hbase.on(&table, format!("hfile f {folder}/f/abc 20 value={value} repeat=2"));
        hbase.stock(format!("completebulkload {folder} {table}"));
    }
    hbase.on(&table, "put 0000-000000 f bb 1000 newer");
    let found = cells(&snapshot(hbase, &table, ""), "");
    assert!(found.contains("second0") && found.contains("newer") && !found.contains("first"));
    assert_same(&found, &hbase.dump(&table));
}

#[test]
fn a_compaction_replaces_only_files_of_its_own_family() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table("a+b @hbase.store.file-tracker.impl=FILE");
    let load = |family: &str| {
        let folder = scratch.path(family);
        hbase.on(&table, format!("hfile {family} {folder}/{family}/abc 20"));
        hbase.stock(format!("completebulkload {folder} {table}"));
    };
    load("a");
    hbase.on(&table, "compact");
    load("b");
    assert!(hbase.store_files(&table).iter().any(|file| file.ends_with("/b/abc")));
    assert_same(&cells(&snapshot(hbase, &table, ""), ""), &hbase.dump(&table));
}

#[test]
fn an_expired_cell_uncovers_the_one_that_it_replaced() {
    let hbase = standalone();
    let puts = format!("put r f q {0} older \n flush \n put r f q {0} newer ttl=3000 \n flush", now_ms());
    let table = hbase.table_with("f", puts);
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_same(&cells(&snapshot(hbase, &table, ""), ""), &hbase.dump(&table));
}

#[test]
#[ignore = "slow"]
fn slow_a_large_region_is_divided_by_its_index() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f,BLOCKSIZE=1024", "fill blobs 600 1");
    let out = hbase.export(&scratch, format!("{table} --consistent"));
    let manifest = hferry(format!("inspect {out} --json")).ok().json();
    let ends = manifest["parts"].as_array().unwrap().iter().map(|part| part["range"]["end"].as_str().unwrap());
    // Only a key of the index is shorter than a row.
    assert!(ends.filter(|end| (1..16).contains(&end.len())).count() > 0, "{manifest:#}");
    assert_eq!(hbase.judge(format!("digestfiles {out}")), hbase.on(&table, "digest\ndrop"));
}

#[test]
fn odd_keys_and_empty_regions_are_read() {
    let (hbase, table) = (standalone(), fixtures::odd());
    assert_same(&cells(&snapshot(hbase, table, ""), ""), &hbase.dump(table));
}

#[test]
#[ignore = "slow"]
fn slow_hundreds_of_overlapping_files_take_at_most_256_mib() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table("f,VERSIONS=3+mob,IS_MOB=true,MOB_THRESHOLD=0 @COMPACTION_ENABLED=false");
    (0..200).for_each(|seed| drop(hbase.on(&table, format!("history 20 {seed} files=1 \n fill blobs 12 {seed}"))));
    let out = scratch.path("out");
    let outcome = hbase.hferry(format!("export --snapshot {} {out}", snapshot(hbase, &table, ""))).limit(600).ok();
    assert!((1..=256).contains(&outcome.peak_mib), "{} MiB in {outcome}", outcome.peak_mib);
    assert_eq!(hbase.judge(format!("digestfiles {out}")), hbase.on(&table, "digest\ndrop"));
}
