//! Snapshots that cannot be read faithfully are refused by name.

use std::fs;

use super::*;

#[test]
fn a_missing_or_damaged_file_is_named() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let name = snapshot(hbase, &hbase.table_with("f,IS_MOB=true,MOB_THRESHOLD=5", "fill records 20 1"), "");
    let copy = exported(&scratch, &name);
    let find = |pattern: String| glob::glob(&pattern).unwrap().map(Result::unwrap).collect::<Vec<_>>();
    let (hfiles, lists) =
        (find(format!("{copy}/archive/data/*/*/*/f/[!.]*")), find(format!("{copy}/.hbase-snapshot/{name}/*manifest")));
    assert_eq!((hfiles.len(), lists.len()), (2, 1));
    for file in hfiles.iter().chain(&lists) {
        let sound = fs::read(file).unwrap();
        let fails = || {
            let out = scratch.path(&unique("out"));
            let outcome = hferry(format!("export --snapshot {name} {out} --root-dir {copy}")).fails(3);
            outcome.mentions(&[&name, file.file_name().unwrap().to_str().unwrap()]);
            assert!(!fs::exists(format!("{out}/_SUCCESS")).unwrap());
        };
        fs::remove_file(file).unwrap();
        fails();
        fs::write(file, &sound[..sound.len() - 1]).unwrap();
        fails();
        if hfiles.contains(file) {
            fs::write(file, [&sound[..100], &[!sound[100]], &sound[101..]].concat()).unwrap();
            fails();
        }
        fs::write(file, sound).unwrap();
    }
}

#[test]
fn a_changed_family_name_in_the_manifest_is_noticed() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f+marked", "put r f q 1 v \n put r marked q 1 v");
    let name = snapshot(hbase, &table, "");
    let folder = format!("{}/.hbase-snapshot/{name}", exported(&scratch, &name));
    let (manifest, line) = (format!("{folder}/data.manifest"), format!("inspect {folder} --cells"));
    let sound = fs::read(&manifest).unwrap();
    let places: Vec<_> = (0..sound.len()).filter(|at| sound[*at..].starts_with(b"marked")).collect();
    assert_eq!(places.len(), 2, "the schema and the region each name the family");
    for at in places {
        fs::write(&manifest, [&sound[..at], &b"p"[..], &sound[at + 1..]].concat()).unwrap();
        hferry(&line).fails(3).mentions(&[&name, "arked'", "--family"]);
        assert_same(&hferry(format!("{line} --family f")).ok().stdout, &hbase.on(&table, "dump family=f"));
    }
}

#[test]
fn a_narrow_range_reads_only_its_blocks() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f", "fill records 2000 1");
    let name = snapshot(hbase, &table, "");
    let copy = exported(&scratch, &name);
    let file = glob::glob(&format!("{copy}/archive/data/*/*/*/f/[!.]*")).unwrap().next().unwrap().unwrap();
    let mut bytes = fs::read(&file).unwrap();
    let tenth = bytes.len() / 10;
    bytes[..4 * tenth].fill(0);
    bytes[7 * tenth..9 * tenth].fill(0);
    fs::write(file, bytes).unwrap();
    let line = format!("inspect --snapshot {name} --root-dir {copy} --cells");
    assert_same(&hferry(format!("{line} --prefix 8")).ok().stdout, &hbase.on(&table, "dump start=8 stop=9"));
    hferry(line).fails(3);
}

#[test]
fn an_expired_or_unknown_snapshot_is_named() {
    let (hbase, target) = (standalone(), unique("t"));
    let name = snapshot(hbase, &hbase.table_with("f", "put r f q 1 v"), "ttl=1");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    hbase.hferry(format!("CopyTable --snapshot --new.name={target} {name}")).fails(1).mentions(&[&name, "expired"]);
    hbase.hferry(format!("copy --snapshot unheard-of {target}")).fails(1).mentions(&["unheard-of", &root()]);
    assert!(!hbase.exists(&target));
}

#[test]
fn new_version_behavior_is_refused() {
    let hbase = standalone();
    let table = hbase.table_with("f+new,NEW_VERSION_BEHAVIOR=true", "put r f q 1 v \n put r new q 1 v");
    let name = snapshot(hbase, &table, "");
    hbase.hferry(format!("inspect --snapshot {name} --cells")).fails(1).mentions(&["'new'", "NEW_VERSION_BEHAVIOR"]);
    assert_same(&cells(&name, "--family f"), &hbase.on(&table, "dump family=f"));
}

#[test]
#[ignore = "slow"]
fn slow_an_encrypted_family_is_named() {
    let keys = format!("{}/encrypting.jceks", std::env::var("HFERRY_SERVERS").unwrap());
    if !fs::exists(&keys).unwrap() {
        fs::create_dir_all(std::path::Path::new(&keys).parent().unwrap()).unwrap();
        let options =
            "-genseckey -keyalg AES -keysize 128 -alias hbase -storetype jceks -storepass tester -keypass tester";
        let mut keytool = std::process::Command::new("keytool");
        assert!(keytool.args(options.split(' ')).args(["-keystore", &keys]).output().unwrap().status.success());
    }
    let settings = [
        "hbase.crypto.keyprovider=org.apache.hadoop.hbase.io.crypto.KeyStoreKeyProvider",
        &format!("hbase.crypto.keyprovider.parameters=jceks://{keys}?password=tester"),
        "hbase.crypto.master.key.name=hbase",
    ];
    let (hbase, scratch) = (Server::shared("encrypting", "start", &[], &settings), Scratch::new());
    let table = hbase.table_with("f+secret,ENCRYPTION=AES", "put r f q 1 v \n put r secret q 1 v");
    let line = format!("export {table} {} --consistent", scratch.path("out"));
    hbase.hferry(format!("{line} --plaintext")).fails(1).mentions(&["'secret'", "encrypted"]);
    for (command, folder) in ["export", "Export"].map(|command| (command, scratch.path(&unique("out")))) {
        hbase.hferry(format!("{command} {table} {folder}")).fails(1).mentions(&["'secret'", "--plaintext"]);
        hbase.hferry(format!("{command} {table} {folder} --plaintext")).ok().prints(&["an export is not"]);
        assert_same(&hbase.dump_files(&folder), &hbase.dump(&table));
    }
    let copy = format!("copy {table} {}", hbase.table("f+secret"));
    hbase.hferry(&copy).fails(1).mentions(&["'secret' is encrypted in the source", "--allow-loss"]);
    hbase.hferry(copy + " --allow-loss").ok();
    hbase.hferry(line + " --family f").ok().prints(&["1 cell,"]);
    assert_eq!(hbase.on(&table, "snapshots"), "");
}
