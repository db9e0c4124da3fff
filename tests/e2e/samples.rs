//! SequenceFiles that other projects wrote.

use crate::support::*;

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn sample_of_the_0_94_form_is_recognised() {
    let (hbase, file) = (standalone(), sample("apache-hbase/exportedTableIn94Format"));
    let times = [1383766761171_u64, 1383766771642, 1383766777615, 1383766785146, 1383766791506];
    let expected: String = (1..).zip(times).map(|(n, time)| format!("r{n}\tf1:c1\t{time}\tPut\tval{n}\n")).collect();
    let target = hbase.table("f1");
    hbase.hferry(format!("import {target} {file}")).ok();
    assert_same(&hbase.dump(&target), &expected);
    assert_same(&hferry(format!("inspect {file} --cells")).ok().stdout, &expected);
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn samples_of_other_classes_are_refused_by_name() {
    let (hbase, target) = (standalone(), unique("t"));
    let mut files = vec![
        (sample("apache-hadoop/lz4/sequencefile"), "Text"),
        (sample("xorlev-sequencefile-rs/simple.seq"), "com.example.Simple"),
        (sample("xorlev-sequencefile-rs/complex.seq"), "com.example.Complex"),
        (sample("xorlev-sequencefile-rs/metadata.seq"), "LongWritable"),
        (sample("java-bigtable-hbase/2022/hashtable/hashes/part-r-00000/data"), "ImmutableBytesWritable"),
        (sample("java-bigtable-hbase/2022/hashtable/partitions"), "NullWritable"),
        (sample("colinmarc-sequencefile/uncompressed.sequencefile"), "BytesWritable"),
    ];
    for kind in ["record", "block"] {
        for codec in ["zlib", "gzip", "bzip2", "snappy", "zstd"] {
            let name = format!("colinmarc-sequencefile/{kind}_compressed_{codec}.sequencefile");
            files.push((sample(&name), "BytesWritable"));
        }
    }
    for (file, class) in files {
        hbase.hferry(format!("import {target} {file} --create")).fails(1).mentions(&[&file, class]);
    }
    assert!(!hbase.exists(&target));
}
