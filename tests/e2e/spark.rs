//! The launcher on a real Spark master with two workers, against HDFS and two region servers.

use std::process::Command;

use crate::support::*;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");

struct Spark(String);

impl Spark {
    fn start() -> Spark {
        let spark = Spark(format!("{}/spark", std::env::var("HFERRY_SERVERS").unwrap()));
        spark.script("start", "auto");
        spark
    }

    fn script(&self, command: &str, argument: &str) {
        assert!(
            Command::new(format!("{SCRIPTS}/spark")).args([command, &self.0, argument]).status().unwrap().success()
        );
    }

    /// The launcher's standard error comes on standard output.
    fn submit(&self, options: &str, job: Hferry) -> Hferry {
        self.submit_with("", options, job)
    }

    /// `own` are the options of `spark-submit`.
    fn submit_with(&self, own: &str, options: &str, job: Hferry) -> Hferry {
        let line =
            format!("submit {} --total-executor-cores 2 {own} {SCRIPTS}/hferry_spark.py {options} --hferry", self.0);
        let job = ["PATH", "HOME", "XDG_CACHE_HOME", "JAVA_HOME"]
            .into_iter()
            .fold(job, |job, name| job.env(name, &std::env::var(name).unwrap_or_default()));
        job.under(&format!("{SCRIPTS}/spark"), &line.split_whitespace().collect::<Vec<_>>()).limit(400)
    }

    /// The logs of the master, the workers and their executors.
    fn logs(&self) -> String {
        let files = ["*.log", "worker*/*/*/std*"]
            .into_iter()
            .flat_map(|name| glob::glob(&format!("{}/{name}", self.0)).unwrap());
        files.map(|file| std::fs::read_to_string(file.unwrap()).unwrap()).collect()
    }
}

impl Drop for Spark {
    fn drop(&mut self) {
        self.script("stop", "*");
    }
}

#[test]
#[ignore = "slow"]
fn slow_spark_moves_every_cell_although_a_worker_is_killed() {
    let (hbase, spark, scratch) = (cluster(), Spark::start(), Scratch::new());
    let (source, hdfs) =
        (hbase.table_with("f #8", "fill records 8000 1"), format!("hdfs://127.0.0.1:{}", hbase.port + 10));
    let (name, expected) = (unique("d"), hbase.digest(&source));
    // A shell would make something else of it.
    let (folder, [imported, copied]) = (format!("{hdfs}/{name}/$(id);'a"), [0, 1].map(|_| unique("t")));
    let job = |line: String| hbase.hferry(line).env("TMPDIR", &scratch.path(""));

    let local = spark.submit("", job(format!("export {source} {}", scratch.path("out"))));
    local.fails(2).prints(&["error:", "cannot see"]);

    let export = spark.submit("", job(format!("export {source} {folder} --rate 1MiB --json"))).spawn();
    let location =
        hferry::internal::Location::parse(&folder, &hferry::internal::Site::resolve(Some("h"), None).unwrap()).unwrap();
    let attempts = || {
        let names = location.list().unwrap_or_default().into_iter().map(|entry| entry.name);
        let attempts = names.filter(|name| name.starts_with("part-")).map(|name| name[name.len() - 12..].to_owned());
        attempts.collect::<std::collections::BTreeSet<_>>()
    };
    wait_until(|| attempts().len() == 2);
    let first = attempts();
    spark.script("stop", "worker1");
    let report = export.wait().status(0).json()["tables"][0].take();
    assert_eq!(attempts().difference(&first).count(), 1, "one task ran twice");
    assert_eq!(report["digest"], hbase.hferry(format!("export {source} {}", scratch.path("alone"))).report()["digest"]);
    assert_eq!(hbase.judge(format!("digestfiles {folder}")), expected);

    spark.submit("", job(format!("import {imported} {folder} --bulk"))).ok().prints(&["80,000 cells"]);
    assert_eq!(hbase.digest(&imported), expected);

    let shuffled = format!("{hdfs}/{name}/shuffled");
    hbase.judge(format!("shuffle {folder} {shuffled} 4\ncreate {copied} f #2"));
    spark.submit(&format!("--plan-dir {hdfs}/{name}"), job(format!("import {copied} {shuffled}"))).ok();
    assert_eq!(hbase.digest(&copied), expected);

    let (snapshot, of_snapshot) = (unique("s"), format!("{hdfs}/{name}/snapshot"));
    hbase.on(&source, format!("snapshot {snapshot}"));
    spark.submit("", job(format!("export --snapshot {snapshot} {of_snapshot}"))).ok();
    assert_eq!(hbase.judge(format!("digestfiles {of_snapshot}")), expected);
    for copy in [format!("copy {source} {{}}"), format!("copy --snapshot {snapshot} {{}} --bulk")] {
        let target = unique("t");
        spark.submit("", job(copy.replace("{}", &target))).ok();
        assert_eq!(hbase.digest(&target), expected, "{copy}");
    }

    // One share meets damage. What the others have done reaches the driver, and is not done again.
    let (alone, resumed) = (scratch.path("alone"), unique("t"));
    let (part, import) = (parts(&alone).pop().unwrap(), format!("import {resumed} {alone}"));
    let whole = std::fs::read(&part).unwrap();
    std::fs::write(&part, [&whole[..whole.len() - 1], &[!whole[whole.len() - 1]]].concat()).unwrap();
    let failed = spark.submit("--mounted --workers 4", job(format!("{import} --json"))).fails(3).prints(&["--resume"]);
    let summary = serde_json::Deserializer::from_str(&failed.stdout).into_iter::<serde_json::Value>().next();
    assert!(summary.unwrap().unwrap()["error"].to_string().contains("fails its checksum"), "{failed}");
    std::fs::write(&part, whole).unwrap();
    let report = spark.submit("--mounted", job(format!("{import} --resume --json"))).ok().json();
    let notes = report["tables"][0]["notes"].to_string();
    let done: u64 = notes.split("with ").nth(1).expect(&notes).split(' ').next().unwrap().parse().unwrap();
    assert!((40_000..80_000).contains(&done), "{notes}");
    assert_eq!(hbase.digest(&resumed), expected);

    // The workers have no ticket, and find the keytab among the job's files.
    let (secured, here) = (secured::kerberos(), Scratch::new());
    let private = secured.table_with("f #2", "fill records 100 1 \n grant alice RC");
    std::fs::copy(secured.file("alice.keytab"), here.path("backup.keytab")).unwrap();
    let login = format!("--files backup.keytab -c spark.executorEnv.KRB5_CONFIG={}", secured.file("krb5.conf"));
    let export = secured.client(format!("export {private} {} --keytab backup.keytab", here.path("out")));
    spark.submit_with(&login, "--mounted", export.env("TMPDIR", &here.path(""))).within(&here).ok();
    assert_eq!(secured.judge(format!("digestfiles {}", here.path("out"))), secured.digest(&private));

    hbase.on(&copied, "put r f q 1 v");
    let secret = "a-secret-of-the-driver";
    let verify = job(format!("verify {source} {copied}")).env("AWS_SECRET_ACCESS_KEY", secret);
    let outcome = spark.submit("", verify).fails(3).prints(&["1 extra"]);
    assert!(!format!("{}{}{}", spark.logs(), outcome.stdout, outcome.stderr).contains(secret));
    assert_eq!(glob::glob(&scratch.path("hferry-plan-*")).unwrap().count(), 0);
}
