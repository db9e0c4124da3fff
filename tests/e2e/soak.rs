//! Random tables, options and faults. `scripts/soak` runs many rounds.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::*;

const FAMILIES: [&str; 6] = [
    "",
    ",VERSIONS=3",
    ",VERSIONS=2,KEEP_DELETED_CELLS=TRUE",
    ",VERSIONS=4,DATA_BLOCK_ENCODING=FAST_DIFF,COMPRESSION=GZ,BLOOMFILTER=ROWCOL",
    ",VERSIONS=3,MIN_VERSIONS=1,TTL=2000000000",
    ",VERSIONS=2,NEW_VERSION_BEHAVIOR=true",
];
/// Each as hferry and as the judge spell it.
const SELECTIONS: [(&str, &str); 5] = [
    ("", ""),
    ("", ""),
    ("--start-row 3 --stop-row c", "start=3 stop=c"),
    ("--family a", "family=a"),
    ("--versions 1", "versions=1"),
];

struct Round {
    random: TestRng,
    scratch: Scratch,
    /// What has been done, for the message of a failure.
    log: Vec<String>,
}

impl Drop for Round {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log.join("\n"));
        }
    }
}

impl Round {
    fn below(&mut self, limit: u64) -> u64 {
        self.random.next_u64() % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn faults(&mut self, tables: &[&str]) -> Faults {
        let mut faults = Faults::new();
        for _ in 0..self.below(5) {
            let method = self.pick(&["Scan", "Scan", "Scan", "Multi", "Multi", "MetaScan", "BulkLoadHFile"]);
            let (nth, kind) = (1 + self.below(if method == "Scan" { 12 } else { 3 }) as usize, self.below(8));
            let table = tables.get(self.below(2) as usize).map(|&table| table.to_owned());
            let fault = match (kind, table) {
                (0..=2, Some(table)) => {
                    let change = [format!("move {table}"), format!("split {table} 7"), format!("merge {table}")];
                    // A change that the regions do not allow, such as merging the only one, is simply no fault.
                    Fault::After(Box::new(move || drop(proxied().try_judge(&change[kind as usize]))))
                }
                (3, _) => Fault::Delay(Duration::from_millis(self.below(1500))),
                (4, _) if method == "Scan" => Fault::Empty,
                (5, _) => Fault::Cut,
                _ => Fault::Close,
            };
            self.log.push(format!("  fault {kind} on {method} {nth}"));
            faults = faults.on(method, nth, fault);
        }
        faults
    }

    /// Runs a job to its success, through faults and perhaps a kill.
    fn job(&mut self, job: String, tables: &[&str]) {
        let options = [
            self.pick(&["", "--jobs 1", "--jobs 7"]),
            self.pick(&["", "--memory 16MiB"]),
            self.pick(&["", "--verify"]),
        ];
        let job = format!("{job} {} --checkpoint-dir {}", options.join(" "), self.scratch.path("state"));
        self.log.push(job.clone());
        if self.below(3) > 0 {
            self.faults(tables).hferry(job).limit(300).ok();
            return;
        }
        let killed = Faults::new().hferry(format!("{job} --rate 300KiB")).spawn();
        std::thread::sleep(Duration::from_millis(self.below(3000)));
        drop(killed);
        self.log.push("  killed and resumed".into());
        self.faults(tables).hferry(format!("{job} --resume")).limit(300).ok();
    }

    fn play(&mut self, seed: u64) {
        let (hbase, families) = (proxied(), format!("a{}+b{}", self.pick(&FAMILIES), self.pick(&FAMILIES)));
        let [from, to] = [0, 1].map(|_| format!("{families} {}", self.pick(&["", "#2", "#5"])));
        let mut fill = format!("history {} {seed}\nfill records {} {seed}", 1 + self.below(80), 1 + self.below(500));
        fill += self.pick(&["", "", "\nbigrow 5 600 1000"]);
        self.log.push(format!("seed {seed}: {from} to {to}\n{fill}"));
        // A compaction changes what some kinds of family show, and a split or merge may bring one on.
        let (source, target) = (hbase.table_with(&from, fill + "\ncompact"), hbase.table(&to));
        let ((selection, judged), mode) = (self.pick(&SELECTIONS), self.pick(&["", "", "--bulk", "--skip-wal"]));
        // A load into such a family is refused once it has cells, as it may after a kill.
        let mode = if families.contains("NEW_VERSION") && mode == "--bulk" { "" } else { mode };
        let (full, later) = (self.scratch.path("full"), self.scratch.path("later"));
        let codec = self.pick(&["none", "none", "zlib", "gzip", "snappy", "lz4", "zstd", "bzip2"]);
        let export = |to: &str| format!("export {source} {to} {selection} --compress {codec}");
        match self.below(4) {
            0 => self.job(format!("copy {source} {target} {selection} {mode}"), &[&source, &target]),
            1 => {
                self.job(format!("copy {source} {target} {selection} --prefix 8"), &[&source, &target]);
                self.job(format!("copy {source} {target} {selection} --repair"), &[&source, &target]);
            }
            kind => {
                self.job(export(&full), &[&source]);
                if kind == 3 {
                    hbase.on(&source, format!("history 40 {} base=6\ncompact", seed + 1));
                    self.job(export(&format!("{later} --base {full}")), &[&source]);
                }
                let chain = if kind == 3 { format!("{full} {later}") } else { full };
                self.job(format!("import {target} {chain} {mode}"), &[&target]);
            }
        }
        assert_same(&hbase.on(&target, "flush\ndump"), &hbase.on(&source, format!("dump {judged}")));
        hbase.judge(format!("drop {source}\ndrop {target}"));
    }
}

#[test]
fn random_jobs_under_random_faults_end_equal() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, rounds): (u64, u64) = (setting("HFERRY_SOAK_SEED", 1), setting("HFERRY_SOAK_ROUNDS", 4));
    let next = AtomicU64::new(first);
    let play = || {
        for seed in
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < first + rounds)
        {
            let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
            Round { random, scratch: Scratch::new(), log: Vec::new() }.play(seed);
            println!("seed {seed} passed");
        }
    };
    // Rounds mostly wait for the servers.
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(play))));
}
