#![no_main]

use hferry::internal::{Index, Manifest, Sealed};
use hferry_fuzz::seed;

fn seeds() {
    seed("manifest").write(include_bytes!("../../fixtures/export-v1/_manifest.json")).unwrap();
    seed("index").write(include_bytes!("../../fixtures/export-v1/_index/part-m-00000")).unwrap();
}

libfuzzer_sys::fuzz_target!(init: seeds(), |bytes: &[u8]| {
    if let Ok(index) = Index::decode(bytes) {
        assert!((0..index.stretches.len()).all(|n| index.span(n).start <= index.span(n).end));
    }
    if let Ok(manifest) = Manifest::decode(bytes) {
        let _ = (manifest.check(), manifest.changes());
        manifest.schema.iter().flat_map(|schema| schema.families.values()).for_each(|family| _ = family.retention());
    }
});
