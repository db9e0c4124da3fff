use super::*;
use crate::config::Site;
use crate::format::hfile::{HFile, Written};
use crate::model::testing::{lines, stream};
use crate::model::{LATEST_TIMESTAMP, TableSchema};
use crate::runtime::{Limits, Resources};
use crate::storage::Location;

/// The cells of each file, with "latest" being 50. The memory leaves room for a few open files.
fn cut(cells: &[String], split_points: &[Key]) -> Result<Vec<Vec<String>>> {
    let folder = tempfile::tempdir()?;
    let limits = Limits { jobs: Some(1), memory: Some(16 << 20), temp_dir: folder.path().into(), ..Limits::default() };
    let resources = &Resources::new(&limits, Default::default(), Default::default())?;
    let names = ('a'..='z').map(String::from).chain(["../up".into()]);
    let schema = &TableSchema {
        families: names.map(|name| (Key::from(&*name), Default::default())).collect(),
        ..Default::default()
    };
    let facts = TableFacts { schema, site: &Site::default(), resources, notes: &Default::default() };
    let layout = Layout::new(Location::local(folder.path())?, Purpose::Output, &facts)?;
    let mut cutter = Cutter::new(&layout, Cuts { split_points, latest: 50 });
    stream(cells).try_for_each(|batch| cutter.push(&batch?))?;
    let read = |file: &Written| Ok(lines(HFile::open(layout.path(file)?.open()?)?.cells(&KeyRange::all())));
    cutter.finish()?.iter().map(read).collect()
}

#[test]
fn each_family_gets_one_file_in_each_region_however_many_there_are() {
    let cell = |row: u8, family: char| format!("{row} {family}:q 1 Put v");
    let cells: Vec<_> = (1..=5).flat_map(|row| ('a'..='z').map(move |family| cell(row, family))).collect();
    let files_of = |family| [1..=1, 2..=4, 5..=5].map(|rows| rows.map(|row| cell(row, family)).collect::<Vec<_>>());
    let split_points = ["2", "45", "46"].map(Key::from);
    assert_eq!(cut(&cells, &split_points).unwrap(), ('a'..='z').flat_map(files_of).collect::<Vec<_>>());
}

#[test]
fn the_latest_timestamp_becomes_the_time_of_the_job() {
    let cells = [
        "r f:a LATEST DeleteColumn",
        "r f:a LATEST Put now",
        "r f:a 60 Put future",
        "r f:a 50 Delete",
        "r f:a 50 Put replaced",
        "r f:a 40 Put past",
        "r f:b LATEST Put alone",
        "r f:c LATEST Put last",
    ];
    let expected = [
        "r f:a 60 Put future",
        "r f:a 50 DeleteColumn",
        "r f:a 50 Delete",
        "r f:a 50 Put now",
        "r f:a 40 Put past",
        "r f:b 50 Put alone",
        "r f:c 50 Put last",
    ];
    let cells = cells.map(|cell| cell.replace("LATEST", &LATEST_TIMESTAMP.to_string()));
    assert_eq!(cut(&cells, &[]).unwrap(), [expected]);
}

#[test]
fn a_family_cannot_lead_out_of_the_folder() {
    let error = cut(&["r ../up:q 1 Put".into()], &[]).unwrap_err();
    assert!(error.to_string().contains("cannot be the name of a folder"), "{error}");
}
