//! Users with few rights, cell ACLs and visibility labels.

use std::fs;

use crate::support::secured::{kerberos, old_with_rights, other_realm, tls};
use crate::support::{Scratch, Server, assert_same, standalone, unique};

#[test]
#[ignore = "slow"]
fn slow_read_alone_is_enough_to_export_and_copy() {
    let (hbase, plain, scratch) = (kerberos(), standalone(), Scratch::new());
    let source = hbase.table_with("a,VERSIONS=3+b,VERSIONS=3 #3", "history 30 1 \n grant alice R");
    let (folder, expected) = (scratch.path("out"), hbase.dump(&source));
    let unread = ["schema of", "could not be read", "labels may have hidden"];
    hbase.client_as("alice", format!("export {source} {folder}")).ok().prints(&unread);
    assert_same(&hbase.dump_files(&folder), &expected);
    plain.hferry(format!("inspect {folder}")).ok().prints(&unread);
    hbase.client_as("alice", format!("verify {source} {folder}")).ok();

    let target = unique("t");
    plain.hferry(format!("import {target} {folder}")).fails(1).mentions(&["--create"]);
    plain.hferry(format!("import {target} {folder} --create")).ok().prints(&unread);
    assert_same(&plain.dump(&target), &expected);

    let copy =
        |target: &str| hbase.client_as("alice", format!("copy {source} {target} --to-cluster {}", plain.address()));
    copy(&plain.table("a+b")).fails(1).mentions(&["VERSIONS"]);
    let target = plain.table("a,VERSIONS=3+b,VERSIONS=3");
    copy(&target).ok();
    assert_same(&plain.dump(&target), &expected);

    // A share goes by the families that the plan has found, since its own rows may lack one.
    let (plan, renamed) = (scratch.path("plan"), plain.table("a,VERSIONS=3+c,VERSIONS=3 #3"));
    hbase.on(&source, "put ffff a q 1 v \n split ffff");
    let job = format!("copy {source} {renamed} --to-cluster {} --rename-family b:c", plain.address());
    assert_eq!(hbase.client_as("alice", format!("plan {plan} --shares 4 {job}")).ok().stdout, "4\n");
    (0..4).for_each(|number| drop(hbase.client(format!("share {plan} {number}")).ok()));
    hbase.client(format!("finish {plan}")).ok();
    assert_same(&plain.dump(&renamed).replace("\tc:", "\tb:"), &hbase.dump(&source));

    copy(&target).arg("--repair").arg("--delete-extra").fails(1).mentions(&["only hidden"]);
}

#[test]
#[ignore = "slow"]
fn slow_a_user_who_may_read_only_a_part_is_told_so() {
    let (hbase, scratch) = (tls(), Scratch::new());
    let source = hbase.table_with("a+b", "put r a q 1 open \n put r b q 1 closed \n grant carol R a");
    let export = |name, options| hbase.client(format!("export {source} {} {options}", scratch.path(name)));
    export("none", "--user dave").fails(1).mentions(&["lacks READ"]);
    export("none", "--user carol").fails(1).mentions(&["lacks READ", "--family"]);
    export("family", "--user carol --family a").ok();
    export("lossy", "--user carol --allow-loss").ok().prints(&["may have been left out"]);
    for name in ["family", "lossy"] {
        assert_eq!(hbase.dump_files(&scratch.path(name)), "r\ta:q\t1\tPut\topen\n");
    }
    let target = hbase.table_with("a+b", "put r a q 1 open \n delete r b - 5 DeleteFamily \n grant carol WC");
    hbase.on(&target, "grant carol R a");
    let verify = format!("verify {source} {target} --user carol");
    hbase.client(&verify).fails(1).mentions(&["lacks READ", "--allow-loss"]);
    hbase.client(verify + " --allow-loss").ok().prints(&["may have been left out"]);
    let hidden = format!("copy {source} {target} --user admin --to-user carol");
    hbase.client(hidden).fails(1).mentions(&["lacks READ", "would hide", "--merge"]);
    let copy = format!("copy {source} {} --user admin --to-user carol", unique("t"));
    hbase.client(copy).fails(1).mentions(&["AccessDenied", "carol", "granted"]);
}

#[test]
#[ignore = "slow"]
fn slow_acl_tags_survive_and_take_a_superuser_to_write() {
    let (hbase, scratch) = (tls(), Scratch::new());
    let source = hbase.table_with("f", "guardedput r f q 1 shared reader=erin \n put s f q 1 private");
    let (folder, target) = (scratch.path("out"), hbase.table_with("f", "grant carol RWC"));
    hbase.client(format!("export {source} {folder} --user admin")).ok();
    hbase.client(format!("import {target} {folder} --user carol")).fails(1).mentions(&["superuser", "--drop-tags"]);
    hbase.client(format!("import {target} {folder} --user admin")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
    hbase
        .client(format!("export {target} {} --user erin --allow-loss", scratch.path("erin")))
        .ok()
        .prints(&["1 cell,"]);
}

#[test]
#[ignore = "slow"]
fn slow_labels_keep_their_meaning_or_the_job_is_refused() {
    let (one, two, plain, scratch) = (kerberos(), tls(), standalone(), Scratch::new());
    let [a, b, c] = ["a", "b", "c"].map(unique);
    one.judge(format!("labels {a} {b} {c}"));
    two.judge(format!("labels {c} {a}"));
    // Each server makes its own tags of the same expressions, and those are what must arrive.
    let puts =
        format!("guardedput r f q 1 v label={a}&{c} \n guardedput s f q 1 v label={a}&!{b}|{c} \n put t f q 1 v");
    let labelled = |hbase: &Server| hbase.table_with("f", &puts);
    let (source, folder, target) = (labelled(one), scratch.path("out"), unique("t"));
    let to_two = format!("--to-cluster {} --to-user admin", two.file("conf"));
    one.client_as("hbase", format!("export {source} {folder}")).ok();
    assert!(fs::read_to_string(format!("{folder}/_manifest.json")).unwrap().contains(&b));

    one.client_as("hbase", format!("copy {source} {target} {to_two}")).fails(1).mentions(&[&b, "add_labels"]);
    two.client(format!("import {target} {folder} --user admin")).fails(1).mentions(&[&b, "add_labels"]);
    plain.hferry(format!("import {target} {folder}")).fails(1).mentions(&["does not enforce"]);
    assert!(!two.exists(&target) && !plain.exists(&target));

    two.judge(format!("labels {b}"));
    let expected = two.dump(&labelled(two));
    assert_ne!(expected, one.dump(&source));
    one.client_as("hbase", format!("copy {source} {target} {to_two} --verify")).ok();
    assert_same(&two.dump(&target), &expected);
    one.client_as("hbase", format!("verify {source} {target} {to_two}")).ok();
    for how in ["", "--bulk"] {
        let target = unique("t");
        two.client(format!("import {target} {folder} --user admin {how}")).ok();
        assert_same(&two.dump(&target), &expected);
    }

    // Files without a list do not say whose numbers they have.
    let (files, loaded) = (scratch.path("files"), two.table("f"));
    two.client(format!("export {target} {folder}-two --user admin")).ok();
    two.client(format!("import {loaded} {folder}-two --hfiles {files} --user admin")).ok();
    fs::remove_file(format!("{files}/_hfiles.json")).unwrap();
    let load = format!("load {files} {loaded} --user admin");
    two.client(&load).fails(1).mentions(&["other labels", "--allow-loss"]);
    assert_eq!(two.dump(&loaded), "");
    two.client(load + " --allow-loss").ok();
    assert_same(&two.dump(&loaded), &expected);
    let loaded = two.table("f");
    two.client(format!("completebulkload file://{files} {loaded} --user admin")).ok();
    assert_same(&two.dump(&loaded), &expected);

    one.on(&source, "grant alice R");
    let increment = format!("export {source} {} --base {folder}", scratch.path("later"));
    one.client_as("alice", increment).fails(1).mentions(&["would count as removed"]);
}

#[test]
fn labelled_hfiles_of_unknown_origin_are_not_loaded_where_labels_hide_nothing() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", r"put r f q 1 secret 4=\x01 2=\x02");
    let (target, files) = (hbase.table("f"), scratch.path("files"));
    hbase.hferry(format!("import {target} {} --hfiles {files}", hbase.export(&scratch, &source))).ok();
    fs::remove_file(format!("{files}/_hfiles.json")).unwrap();
    hbase.hferry(format!("load {files} {target}")).fails(1).mentions(&["does not enforce", "--drop-tags"]);
    assert_eq!(hbase.dump(&target), "");
}

#[test]
#[ignore = "slow"]
fn slow_rights_behind_a_gateway_lose_no_cell() {
    let (hbase, plain) = (other_realm(), standalone());
    let source = hbase.table_with("a+b", "put r a q 1 v \n put r b q 1 v \n grant alice RC");
    let target = plain.table_with("a+b", "put r a q 1 v \n put r b q 1 v");
    let gateway = hbase.gateway("2", 4, &["hbase.thrift.security.qop=privacy"]);
    let sides = format!("-c thrift2://{gateway}?principal=hbase/_HOST --to-cluster {}", plain.address());
    hbase
        .client_as("alice", format!("copy {source} {target} {sides} --repair --delete-extra"))
        .fails(1)
        .mentions(&["only hidden"]);
    assert_eq!(plain.dump(&target), hbase.dump(&source));

    hbase.on(&source, "put r b other 1 v \n grant bob C \n grant bob R a \n grant bob R b q");
    let old_gateway = hbase.gateway("1", 5, &["hbase.thrift.security.qop=privacy"]);
    for address in [format!("thrift2://{gateway}"), format!("thrift://{old_gateway}")] {
        let scratch = Scratch::new();
        let job = format!("export {source} {} -c {address}?principal=hbase/_HOST", scratch.path("out"));
        for options in ["", "--family b", "--family a --family b"] {
            hbase.client_as("bob", format!("{job} {options}")).fails(1).mentions(&["lacks READ"]);
        }
        hbase.client_as("bob", format!("{job} --family a")).ok();
        assert_eq!(plain.dump_files(&scratch.path("out")), "r\ta:q\t1\tPut\tv\n");
    }
}

#[test]
#[ignore = "slow"]
fn slow_hbase_1_is_asked_for_the_right_to_read() {
    let (hbase, scratch) = (old_with_rights(), Scratch::new());
    let source = hbase.table_with("f", "put r f q 1 v");
    hbase.hferry(format!("export {source} {} --user dave", scratch.path("none"))).fails(1).mentions(&["lacks READ"]);
    let folder = hbase.export(&scratch, format!("{source} --user admin"));
    assert_same(&hbase.dump_files(&folder), &hbase.dump(&source));
    assert!(!fs::read_to_string(format!("{folder}/_manifest.json")).unwrap().contains("does not tell"));
}
