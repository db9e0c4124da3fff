//! A job that ended early goes on from its checkpoints.

use std::path::Path;

use rustix::process::Signal;

use crate::support::fixtures::records;
use crate::support::*;

/// One region of [`records`] then takes two seconds.
const SLOWLY: &str = "--jobs 1 --rate 350KiB";

pub fn has_piece(checkpoints: &str) -> bool {
    let files = glob::glob(&format!("{checkpoints}/**/checkpoint-*")).unwrap();
    files
        .flatten()
        .any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("receipt") && text.ends_with("}\n")))
}

/// Runs a job until it has a piece in a checkpoint.
fn begin(hbase: &Server, job: &str, scratch: &Scratch) -> Running {
    let running = hbase.hferry(format!("{job} {SLOWLY} --checkpoint-dir {}", scratch.path("state"))).spawn();
    wait_until(|| has_piece(&scratch.path("")));
    running
}

fn resume(hbase: &Server, job: &str, scratch: &Scratch) -> Hferry {
    hbase.hferry(format!("{job} --resume --checkpoint-dir {}", scratch.path("state")))
}

#[track_caller]
fn assert_goes_on(resume: Hferry) {
    let report = resume.report();
    let notes = report["notes"].to_string();
    assert!(notes.contains("resumed") && !notes.contains("with 0 cells done"), "{report}");
    assert_eq!(report["cells"], 20_000);
}

#[test]
fn an_export_goes_on_after_a_kill_although_the_regions_have_changed() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, dir) = (hbase.table_with("f #4", "fill records 2000 1"), scratch.path("out"));
    let job = format!("export {source} {dir}");
    drop(begin(hbase, &job, &scratch));
    hbase.on(&source, "merge first=2\nmerge first=0\nsplit 6");
    hbase.hferry(&job).arg("--checkpoint-dir").arg(scratch.path("state")).fails(1).mentions(&["--resume"]);
    assert_goes_on(resume(hbase, &job, &scratch));
    assert_same(&hbase.dump_files(&dir), &hbase.dump(&source));
    hferry(format!("verify {dir}")).ok();
}

#[test]
fn every_way_into_a_table_goes_on_after_a_kill() {
    let (hbase, inputs) = (standalone(), Scratch::new());
    let (export, files) = (hbase.export(&inputs, records()), inputs.path("files"));
    hferry(format!("import t {export} --hfiles {files}")).ok();
    let before = glob::glob(&inputs.path("**/*")).unwrap().count();
    let jobs = [
        format!("import {{}} {export}"),
        format!("import {{}} {export} --bulk --verify"),
        format!("copy {} {{}} --skip-wal", records()),
        format!("load {files} {{}}"),
    ];
    std::thread::scope(|scope| {
        for job in &jobs {
            scope.spawn(|| {
                let (scratch, target) = (Scratch::new(), hbase.table("f #4"));
                let job = job.replace("{}", &target);
                drop(begin(hbase, &job, &scratch));
                assert_goes_on(resume(hbase, &job, &scratch));
                assert_eq!(hbase.digest(&target), hbase.digest(records()), "{job}");
                assert_eq!(hbase.staging_left(&target), "");
                assert_eq!(std::fs::read_dir(scratch.path("state")).unwrap().count(), 0);
            });
        }
    });
    assert_eq!(glob::glob(&inputs.path("**/*")).unwrap().count(), before, "the input was written to");
}

#[test]
fn starting_anew_removes_what_a_killed_bulk_load_had_staged() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), standalone().table("f #4"));
    let job = format!("copy {} {target}", records());
    drop(begin(hbase, &format!("{job} --bulk"), &scratch));
    assert_ne!(hbase.staging_left(&target), "");
    hbase.hferry(format!("{job} --checkpoint-dir {}", scratch.path("state"))).ok();
    assert_eq!(hbase.staging_left(&target), "");
}

#[test]
fn an_interrupted_run_prints_the_command_that_resumes_it() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let running = begin(hbase, &format!("copy {} {target} --row-regex ^.*$", records()), &scratch);
    running.signal(Signal::INT);
    let stderr = running.wait().status(130).stderr;
    let words = shlex::split(stderr.lines().find_map(|line| line.split_once("run: ")).unwrap().1).unwrap();
    assert_goes_on(words[1..].iter().fold(hbase.hferry(""), Hferry::arg));
    assert_eq!(hbase.digest(&target), hbase.digest(records()));
}

#[test]
fn an_export_goes_on_after_a_full_disk() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, dir) = (hbase.table_with("f #4", "fill records 200 1\nbigrow 9 100 10000"), scratch.path("out"));
    let job = format!("export {source} {dir}");
    resume(hbase, &job, &scratch).file_limit(500_000).fails(1).mentions(&["cannot write", &dir, "--resume"]);
    resume(hbase, &job, &scratch).ok().prints(&["resumed"]);
    assert_same(&hbase.dump_files(&dir), &hbase.dump(&source));
}

#[test]
fn another_job_or_a_second_run_is_refused() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let [export, other] = [0, 1].map(|_| hbase.export(&scratch, records()));
    let job = format!("import {target} {export} --since 520w --until 1900000000000 --family f");
    let running = begin(hbase, &job, &scratch);
    resume(hbase, &job, &scratch).fails(1).mentions(&["another hferry is running"]);
    drop(running);

    let refused = |job: String| resume(hbase, &job, &scratch).fails(2);
    refused(job.replace("1900000000000", "1800000000000"))
        .mentions(&["--until was 1900000000000, and is now 1800000000000"]);
    refused(job.replace(&export, &other)).mentions(&["the input was export"]);
    refused(job.replace(&target, "elsewhere")).mentions(&[&target, "elsewhere"]);
    assert_goes_on(resume(hbase, &format!("{job} --jobs 3"), &scratch));
}

#[test]
fn a_live_run_on_another_machine_keeps_its_export() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let job = format!("export {} {}", records(), scratch.path("out"));
    let _running = begin(hbase, &job, &scratch);
    // A lock in another place is all that tells machines apart.
    resume(hbase, &job, &Scratch::new()).fails(1).mentions(&["another hferry", "wait a minute"]);
}

#[test]
fn what_the_output_has_lost_since_is_done_again() {
    let (hbase, target) = (standalone(), unique("t"));
    for mode in ["", "--repair"] {
        let (scratch, job) = (Scratch::new(), format!("copy {} {target} {mode}", records()));
        drop(begin(hbase, &job, &scratch));
        hbase.on(&target, "truncate");
        resume(hbase, &job, &scratch).ok().prints(&["with 0 cells done"]);
        assert_eq!(hbase.digest(&target), hbase.digest(records()));
    }

    let scratch = Scratch::new();
    let (dir, job) = (scratch.path("out"), format!("export {} {}", records(), scratch.path("out")));
    drop(begin(hbase, &job, &scratch));
    parts(&dir).iter().for_each(|part| std::fs::remove_file(part).unwrap());
    resume(hbase, &job, &scratch).ok();
    assert_same(&hbase.dump_files(&dir), &hbase.dump(records()));
}

/// With one worker, every step that makes something durable or removes it is a system call of the main thread.
#[test]
fn a_kill_at_any_step_leaves_no_false_export_and_can_be_resumed() {
    let hbase = standalone();
    let source = hbase.table_with("f m", "put a f q 1 v\nput z f q 1 v");
    let whole = hbase.dump(&source);
    for call in ["fsync", "write", "unlinkat"] {
        let steps = (1..).take_while(|&nth| {
            let scratch = Scratch::new();
            let (dir, job) = (scratch.path("out"), format!("export {source} {} --jobs 1", scratch.path("out")));
            let run = resume(hbase, &job, &scratch).killed_at(call, nth).spawn().wait();
            let cells = hferry(format!("inspect {dir} --cells")).spawn().wait();
            assert!(cells.code != Some(0) || cells.stdout == whole, "killed at {call} {nth}: {cells}");
            assert!(cells.code == Some(0) || !Path::new(&dir).join("_SUCCESS").exists(), "{call} {nth}");
            resume(hbase, &job, &scratch).ok();
            assert_same(&hbase.dump_files(&dir), &whole);
            assert!(Path::new(&dir).join("_SUCCESS").exists() && !Path::new(&dir).join("_temporary").exists());
            run.code != Some(0)
        });
        assert!(steps.count() >= 2, "{call}");
    }
}

#[test]
fn a_kill_at_any_step_of_a_bulk_load_can_be_resumed() {
    let (hbase, inputs) = (standalone(), Scratch::new());
    let source = hbase.table_with("f m", "put a f q 1 v\nput z f q 1 v");
    let (export, target) = (hbase.export(&inputs, &source), hbase.table("f m"));
    let steps = (1..).step_by(2).take_while(|&nth| {
        let (scratch, job) = (Scratch::new(), format!("import {target} {export} --bulk --jobs 1"));
        let run = resume(hbase, &job, &scratch).killed_at("fsync", nth).spawn().wait();
        resume(hbase, &job, &scratch).ok();
        assert_same(&hbase.on(&target, "dump\ntruncate"), &hbase.dump(&source));
        run.code != Some(0)
    });
    assert!(steps.count() >= 5);
}

#[test]
#[ignore = "slow"]
fn slow_one_huge_region_has_a_checkpoint_within_half_a_minute() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "fill records 20000 1");
    let (dir, began) = (scratch.path("out"), std::time::Instant::now());
    let job = format!("export {source} {dir}");
    drop(begin(hbase, &job, &scratch));
    assert!(began.elapsed().as_secs() < 40, "the whole region takes 80 s");
    resume(hbase, &job, &scratch).ok();
    assert!(parts(&dir).len() > 1);
    assert_eq!(hbase.judge(format!("digestfiles {dir}")), hbase.digest(&source));
}
