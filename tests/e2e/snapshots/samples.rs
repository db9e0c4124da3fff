//! Snapshots that other projects took.

use super::*;

/// Row, column and value of each cell.
fn read(root: &str, name: &str, options: &str) -> Vec<[String; 3]> {
    let (scratch, root) = (Scratch::new(), sample(root));
    let out = scratch.path("out");
    hferry(format!("export --snapshot {name} {out} --root-dir {root} {options}")).ok();
    let fields = |line: &str| [0, 1, 4].map(|at| line.split('\t').nth(at).unwrap().to_owned());
    hferry(format!("inspect {out} --cells")).ok().stdout.lines().map(fields).collect()
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_the_bigtable_importer_have_their_hundred_rows() {
    let cell = |row: String, number| [row, "cf:a".into(), format!("value{number}")];
    for name in ["test-snapshot", "test-snappy-snapshot"] {
        let expected: Vec<_> = (0..100).map(|number| cell(format!("{number:02}"), number)).collect();
        assert_eq!(read("java-bigtable-hbase/2022/data", name, ""), expected);
    }
    let mut expected: Vec<_> = (1..=100).map(|number| cell(number.to_string(), number)).collect();
    expected.sort();
    assert_eq!(read("java-bigtable-hbase/2021/data", "test-snapshot", ""), expected);
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_phoenix_keep_their_deleted_cells() {
    let count = |table: &str, options| {
        let name = format!("SYSTEM.{table}_SNAPSHOT");
        read(&format!("apache-phoenix/{name}"), &name, options).len()
    };
    assert_eq!([count("CATALOG", ""), count("CATALOG", "--versions 1 --no-deletes")], [1515, 745]);
    assert_eq!(["FUNCTION", "SEQUENCE", "STATS"].map(|table| count(table, "")), [0; 3]);
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_hbase_0_94_have_their_rows() {
    for table in ["data", "foo", "ns1.foo", "ns.two.foo"] {
        for (number, last) in [(1, 10), (2, 9)] {
            let cells = read("apache-hbase/rootdir-0.94", &format!("{table}_snapshot{number}"), "");
            let rows: std::collections::BTreeSet<_> = cells.into_iter().map(|[row, ..]| row).collect();
            assert_eq!(rows, (1..=last).map(|row| row.to_string()).collect(), "{table} {number}");
        }
    }
}
