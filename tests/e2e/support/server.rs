//! The shared servers. Each starts when first needed, in its own folder under `HFERRY_SERVERS`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::binary::{Hferry, hferry};
use super::judge::Judge;
use super::{Scratch, unique};

/// Procedures finish sooner, and files are compacted or regions moved only when a test says so.
const SETTINGS: &[&str] = &[
    "hbase.procedure.remote.dispatcher.delay.msec=5",
    "hbase.regionserver.msginterval=500",
    "hbase.hfile.compaction.discharger.interval=1000",
    "hbase.hstore.compactionThreshold=100",
    "hbase.hstore.compaction.max=100",
    "hbase.hstore.blockingStoreFiles=1000",
    "hbase.balancer.period=2000000000",
    "hbase.regionserver.region.split.policy=org.apache.hadoop.hbase.regionserver.ConstantSizeRegionSplitPolicy",
    "hbase.hregion.memstore.mslab.enabled=false",
];

/// Makes a stock tool carry tags.
pub const WITH_TAGS: &str = "-Dhbase.client.rpc.codec=org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";

/// One process on local disk: the server for most tests.
pub fn standalone() -> &'static Server {
    static SERVER: LazyLock<Server> = LazyLock::new(|| Server::shared("standalone", "start", &[], &[]));
    &SERVER
}

/// HDFS and two region servers: the peer.
pub fn cluster() -> &'static Server {
    static SERVER: LazyLock<Server> = LazyLock::new(|| Server::shared("cluster", "cluster", &[], &[]));
    &SERVER
}

pub struct Server {
    /// Holds `conf`, `logs` and the data.
    pub dir: PathBuf,
    /// ZooKeeper's port. The master has the next one, then come the region servers; HDFS is 10 above.
    pub port: u16,
    judge: Judge,
}

/// A command line of `scripts/hbase`.
pub fn script(command: &str, dir: &Path) -> Command {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/hbase"));
    // These JVMs do too little work to repay the optimising compiler or a concurrent collector.
    script.arg(command).arg(dir).env("RIG_JVM", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn256m");
    script
}

impl Server {
    /// Finds the server of that name running, or starts it afresh. `kind` is `start` or `cluster`.
    pub fn shared(name: &str, kind: &str, environment: &[(&str, &str)], settings: &[&str]) -> Self {
        let servers = std::env::var_os("HFERRY_SERVERS").expect("run these tests with scripts/test");
        let dir = Path::new(&servers).join(name);
        let running = || String::from_utf8(script("port", &dir).output().unwrap().stdout).unwrap().trim().parse();
        let port = running().unwrap_or_else(|_| {
            script("stop", &dir).status().unwrap();
            if dir.join("pids").exists() {
                fs::remove_dir_all(&dir).unwrap();
            }
            let mut start = script(kind, &dir);
            start.arg("auto").args(SETTINGS).args(settings).envs(environment.iter().copied());
            assert!(start.status().unwrap().success(), "the {name} server did not start");
            running().unwrap()
        });
        let mut judge = script("judge", &dir);
        judge.stderr(File::create(dir.join("logs/judge.log")).unwrap());
        Self { dir, port, judge: Judge::start(judge) }
    }

    /// Kills one of the server's processes, and returns once it has been started again.
    pub fn crash(&self, process: &str) {
        assert!(script("crash", &self.dir).arg(process).status().unwrap().success());
    }

    /// The value for `--cluster` or `--to-cluster`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The binary, with this server as its cluster.
    pub fn hferry(&self, line: impl AsRef<str>) -> Hferry {
        hferry(line).env("HFERRY_CLUSTER", &self.address())
    }

    /// Exports the table with hferry into a new folder, and gives its path. `what` is the table and any options.
    #[track_caller]
    pub fn export(&self, scratch: &Scratch, what: impl AsRef<str>) -> String {
        let dir = scratch.path(&unique("export"));
        self.hferry(format!("export {} {dir}", what.as_ref())).ok();
        dir
    }

    /// The same with stock Export. `keys` are its `-D` options, and `limits` the arguments after the folder.
    #[track_caller]
    pub fn stock_export(&self, scratch: &Scratch, keys: &str, table: &str, limits: &str) -> String {
        let dir = scratch.path(&unique("stock"));
        self.stock(format!("Export {keys} {table} {dir} {limits}"));
        dir
    }

    /// Runs one judge command a line, up to the first that fails, and gives their output.
    pub fn try_judge(&self, commands: impl AsRef<str>) -> Result<String, String> {
        let run = |line: &str| self.judge.run(line).map_err(|cause| format!("{:.200}: {cause}", line.trim()));
        commands.as_ref().lines().map(run).collect()
    }

    #[track_caller]
    pub fn judge(&self, commands: impl AsRef<str>) -> String {
        match self.try_judge(commands) {
            Ok(output) => output,
            Err(cause) => panic!("{cause}\nsee {}/logs/judge.log", self.dir.display()),
        }
    }

    /// Runs a stock tool, such as `Export T DIR`, which must succeed.
    #[track_caller]
    pub fn stock(&self, line: impl AsRef<str>) {
        self.judge(format!("stock {}", line.as_ref()));
    }

    /// Creates a table with a new name. `schema` is the rest of the judge's `create`, such as `f,VERSIONS=3+g #4`.
    #[track_caller]
    pub fn table(&self, schema: &str) -> String {
        let table = unique("t");
        self.judge(format!("create {table} {schema}"));
        table
    }

    /// Creates a table and runs judge commands on it, in which the table's name is left out: `put r f q 1 v`.
    #[track_caller]
    pub fn table_with(&self, schema: &str, commands: impl AsRef<str>) -> String {
        let table = self.table(schema);
        self.on(&table, commands);
        table
    }

    /// Runs judge commands in which the table's name is left out.
    #[track_caller]
    pub fn on(&self, table: &str, commands: impl AsRef<str>) -> String {
        let lines = commands.as_ref().lines().map(str::trim).filter(|line| !line.is_empty());
        let named = lines.map(|line| {
            let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
            format!("{command} {table} {rest}\n")
        });
        self.judge(named.collect::<String>())
    }

    /// Every version that a reader sees, one cell a line.
    #[track_caller]
    pub fn dump(&self, table: &str) -> String {
        self.on(table, "dump")
    }

    /// The count and hash of the cells of [`Self::dump`], for larger tables.
    #[track_caller]
    pub fn digest(&self, table: &str) -> String {
        self.on(table, "digest")
    }

    /// The paths of the files in a table's stores.
    #[track_caller]
    pub fn store_files(&self, table: &str) -> Vec<String> {
        self.on(table, "storefiles").lines().map(|uri| uri.trim_start_matches("file:").to_owned()).collect()
    }

    /// The folders that the cluster has made for bulk loads into a table, and that are still there.
    #[track_caller]
    pub fn staging_left(&self, table: &str) -> String {
        self.on(table, "staging")
    }

    /// The cells of an export as Hadoop's reader finds them, in the form of [`Self::dump`].
    #[track_caller]
    pub fn dump_files(&self, export: &str) -> String {
        self.judge(format!("dumpfiles {export}"))
    }

    #[track_caller]
    pub fn exists(&self, table: &str) -> bool {
        self.on(table, "exists").trim().parse().unwrap()
    }
}
