//! Backups in object stores. The contract of the file systems is in `storage`.

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use hferry::internal::{Access, Location};

use crate::support::{Scratch, Store, azure, cluster, fixtures, hferry, hfiles, s3, standalone, unique};

/// Four regions of 8 MB, each of which is uploaded in parts.
fn blobs() -> &'static str {
    static TABLE: LazyLock<String> = LazyLock::new(|| standalone().table_with("f #4", "fill blobs 160 1"));
    &TABLE
}

fn sizes(folder: &Location, prefix: &str) -> Vec<u64> {
    let entries = folder.list().unwrap_or_default().into_iter();
    entries.filter(|entry| entry.name.starts_with(prefix)).map(|entry| entry.length).collect()
}

fn kill_and_resume(store: &Store) -> Location {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let (uri, remote) = store.folder();
    let (folder, export) = (store.location(&uri), format!("export {} {uri}", blobs()));
    let run = |line: &str| store.admit(hbase.hferry(line));

    let mut running = run(&format!("{export} --jobs 1 --rate 3MB")).spawn();
    let has_checkpoint = || sizes(&folder.join("_temporary/hferry"), "checkpoint").len() > 1;
    let is_uploading = || sizes(&folder, "part").iter().any(|size| *size < 2000);
    while !(has_checkpoint() && is_uploading()) {
        assert!(running.child.try_wait().unwrap().is_none(), "{}", running.wait());
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(running);

    run(&format!("import {target} {uri}")).fails(3).mentions(&["unfinished"]);
    run(&export).fails(1).mentions(&["--resume"]);
    let resumed = run(&format!("{export} --resume")).report().to_string();
    assert!(resumed.contains("resumed") && !resumed.contains("with 0 cells"), "{resumed}");
    assert!(!store.rclone(format!("lsf -R --files-only {remote}")).contains("_temporary"));

    store.rclone(format!("copy {remote} {}", scratch.path("copy")));
    assert_eq!(hbase.judge(format!("digestfiles {}", scratch.path("copy"))), hbase.digest(blobs()));
    run(&format!("import {target} {uri}")).ok();
    assert_eq!(hbase.digest(&target), hbase.digest(blobs()));
    run(&export).fails(1).mentions(&["already exists"]);
    folder
}

#[test]
fn a_killed_export_to_s3_is_resumed_and_leaves_no_parts() {
    assert!(!s3().has_open_upload(&kill_and_resume(s3())));
}

#[test]
#[ignore = "slow"]
fn slow_a_killed_export_to_azure_is_resumed() {
    kill_and_resume(azure());
}

fn write_and_load_hfiles(store: &Store) {
    let (hbase, scratch, (uri, remote)) = (standalone(), Scratch::new(), store.folder());
    let (export, copy, expected) = (hbase.export(&scratch, blobs()), scratch.path("copy"), hbase.digest(blobs()));
    let write = || store.admit(hferry(format!("import any {export} --hfiles {uri} --verify")));
    let load = |table: &str| store.admit(hbase.hferry(format!("load {uri} {table}")));
    write().ok();
    write().fails(1).mentions(&["already exists"]);

    // Three regions cut across the four files.
    let [ours, stock, unloaded] = ["f #3", "f #4", "f"].map(|schema| hbase.table(schema));
    load(&ours).ok();
    assert_eq!(hbase.digest(&ours), expected);

    // The load has left the files, and Java takes them too.
    store.rclone(format!("copy {remote} {copy}"));
    let files = hfiles(&copy);
    assert_eq!(files.len(), 4);
    hbase.stock(format!("completebulkload {copy} {stock}"));
    assert_eq!(hbase.digest(&stock), expected);

    let lost = files[0].rsplit('/').next().unwrap();
    store.rclone(format!("deletefile {remote}/f/{lost}"));
    load(&unloaded).fails(3).mentions(&[lost]);
    assert_eq!(hbase.dump(&unloaded), "");
}

#[test]
fn hfiles_are_written_to_s3_and_loaded_from_there() {
    write_and_load_hfiles(s3());
}

#[test]
#[ignore = "slow"]
fn slow_hfiles_are_written_to_azure_and_loaded_from_there() {
    write_and_load_hfiles(azure());
}

#[test]
fn an_abandoned_upload_is_aborted() {
    let folder = s3().location(&s3().folder().0);
    let mut upload = folder.join("file").create(Access::Private).unwrap();
    upload.write_all(&vec![7; 6 << 20]).unwrap();
    assert!(s3().has_open_upload(&folder));
    drop(upload);
    assert!(!s3().has_open_upload(&folder));
    assert_eq!(folder.join("file").stat().unwrap(), None);
}

#[test]
fn of_two_uploads_to_one_name_the_later_fails() {
    for (store, length) in [(s3(), 10), (s3(), 6 << 20), (azure(), 10), (azure(), 6 << 20)] {
        let file = store.location(&store.folder().0);
        let mut later = file.create(Access::Private).unwrap();
        file.write(b"first").unwrap();
        let error = later.write_all(&vec![7; length]).and_then(|()| later.commit()).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::AlreadyExists, "{error}");
        assert_eq!(file.open().unwrap().read_at(0, 5).unwrap(), &b"first"[..]);
    }
}

#[test]
fn an_object_that_is_replaced_while_it_is_read_is_an_error() {
    for store in [s3(), azure()] {
        let file = store.location(&store.folder().0);
        file.write(b"first").unwrap();
        let reader = file.open().unwrap();
        file.remove().unwrap();
        file.write(b"other").unwrap();
        assert!(format!("{:#}", reader.read_at(0, 5).unwrap_err()).contains("replaced"));
    }
}

#[test]
fn a_backup_moved_from_disk_to_s3_to_hdfs_verifies() {
    let (hbase, scratch, table) = (standalone(), Scratch::new(), fixtures::odd());
    let (uri, remote) = s3().folder();
    s3().rclone(format!("copy --s3-directory-markers {} {remote}", hbase.export(&scratch, table)));
    let (name_node, name) = (format!("127.0.0.1:{}", cluster().port + 10), unique("d"));
    let user = hferry::internal::Site::resolve(Some("127.0.0.1"), None).unwrap().user;
    s3().rclone(format!("copy {remote} :hdfs:/{name} --hdfs-namenode {name_node} --hdfs-username {user}"));
    for export in [uri.replace("s3:", "s3a:"), format!("hdfs://{name_node}/{name}")] {
        s3().admit(hferry(format!("verify {export}"))).ok();
        s3().admit(hbase.hferry(format!("verify {table} {export}"))).ok();
    }
}

#[test]
fn failures_are_quick_and_named_and_keep_secrets() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (nobody, mute) = (format!("http://{closed}"), format!("http://{}", silent.local_addr().unwrap()));
    let google = format!(
        r#"{{"gcs_base_url":"{nobody}","disable_oauth":true,"client_email":"","private_key":"hush","private_key_id":""}}"#
    );
    let sas = [("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=hush"), ("AZURE_CREDENTIAL_TYPE", "sas_token")];
    let lost_sas = [sas[0], sas[1], ("AZURE_STORAGE_ENDPOINT", &nobody)];
    let cases: [(_, _, &[(&str, &str)], _, &[_]); _] = [
        (s3(), "s3://absent/a", &[], 1, &["s3://absent/a", "no bucket \"absent\""]),
        (s3(), "s3://backups/a", &[("AWS_SECRET_ACCESS_KEY", "hush")], 1, &["SignatureDoesNotMatch", "credentials"]),
        (s3(), "s3://backups/a", &[("AWS_ACCESS_KEY_ID", "hush")], 1, &["InvalidAccessKeyId"]),
        (s3(), "s3://backups/a", &[("AWS_ENDPOINT_URL_S3", &nobody)], 1, &[&closed, "refused"]),
        (s3(), "s3://backups/a", &[("AWS_ENDPOINT_URL_S3", &mute)], 1, &["no answer"]),
        (s3(), "s3a://id:hush/hush@backups/a", &[], 2, &["environment"]),
        (s3(), "gs://backups/a", &[("GOOGLE_SERVICE_ACCOUNT_KEY", &google)], 1, &["Google", "refused"]),
        (azure(), "abfs://absent@local/a", &[], 1, &["no container \"absent\""]),
        (azure(), "abfs://backups@local/a", &[("AZURE_STORAGE_ACCOUNT_KEY", "hush")], 1, &["403", "credentials"]),
        (azure(), "abfs://backups@local/a", &lost_sas, 1, &[&closed, "refused"]),
        (azure(), "abfs://backups@local/a?sv=1&sig=hush", &[], 2, &["environment"]),
    ];
    let by_option = s3().admit(standalone().hferry("Export -Dfs.s3a.secret.key=hush t s3a://backups/a"));
    assert!(!by_option.fails(2).mentions(&["credential"]).stderr.contains("hush"));
    for (store, uri, variables, status, words) in cases {
        let run = store.admit(hferry(format!("inspect {uri} --verbose")));
        let run = variables.iter().fold(run, |run, (name, value)| run.env(name, value));
        let said = run.limit(30).fails(status).mentions(words);
        assert!(!said.stderr.contains("hush") && !said.stderr.contains("dummy"), "{said}");
    }
}
