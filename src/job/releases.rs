//! Settings that some releases of HBase do not know.

use crate::cluster::Release;
use crate::model::TableSchema;
use crate::runtime::Notes;

/// A name, or `NAME=VALUE` if only the value is new, and the release that brought it.
const INTRODUCED: [(&str, Release); 18] = [
    ("NEW_VERSION_BEHAVIOR", Release(2, 0)),
    ("IS_MOB", Release(2, 0)),
    ("MOB_THRESHOLD", Release(2, 0)),
    ("MOB_COMPACT_PARTITION_POLICY", Release(2, 0)),
    ("IN_MEMORY_COMPACTION", Release(2, 0)),
    ("STORAGE_POLICY", Release(1, 5)),
    ("SPLIT_ENABLED", Release(1, 5)),
    ("MERGE_ENABLED", Release(1, 5)),
    ("NORMALIZER_TARGET_REGION_COUNT", Release(1, 5)),
    ("NORMALIZER_TARGET_REGION_SIZE", Release(1, 5)),
    ("BLOOMFILTER=ROWPREFIX_FIXED_LENGTH", Release(2, 2)),
    ("COMPRESSION=LZMA", Release(2, 5)),
    ("COMPRESSION=BROTLI", Release(2, 5)),
    ("COMPRESSION_COMPACT_MAJOR", Release(2, 5)),
    ("COMPRESSION_COMPACT_MINOR", Release(2, 5)),
    ("NORMALIZER_TARGET_REGION_SIZE_MB", Release(2, 5)),
    ("INDEX_BLOCK_ENCODING", Release(2, 5)),
    ("ERASURE_CODING_POLICY", Release(2, 6)),
];

/// The same with the release that took it away.
const WITHDRAWN: [(&str, Release); 1] = [("DATA_BLOCK_ENCODING=PREFIX_TREE", Release(2, 0))];

/// An old server would store such a setting and ignore it, and the checks against loss would trust it. A cluster that
/// does not tell its release is taken for HBase 2.
pub fn remove_unknown(schema: &mut TableSchema, release: Option<Release>, notes: &Notes) {
    let families = schema.families.values_mut().map(|family| &mut family.settings);
    for settings in families.chain([&mut schema.settings]) {
        let introduced = INTRODUCED.iter().map(|(setting, since)| (setting, *since, true));
        let withdrawn = WITHDRAWN.iter().map(|(setting, since)| (setting, *since, false));
        for (setting, since @ Release(major, minor), is_new) in introduced.chain(withdrawn) {
            let (name, value) = setting.split_once('=').unzip();
            let name = name.unwrap_or(setting);
            let defaults: &[_] = if name.ends_with("_ENABLED") { &["true"] } else { &["false", "NONE"] };
            let is_default = defaults.iter().any(|default| settings.is(name, default));
            if (release.unwrap_or(Release(2, 0)) < since) != is_new
                || !value.map_or(settings.get(name).is_some(), |value| settings.is(name, value))
            {
                continue;
            }
            let note = if release.is_none() && is_new {
                format!("{setting} takes HBase {major}.{minor}, and the target does not tell whether it is that new")
            } else {
                let removed = settings.remove_matching(|found| found == name.as_bytes()).join(", ");
                let Release(major, minor) = release.unwrap_or(since);
                format!("the new table does not have {removed}: HBase {major}.{minor} does not know it")
            };
            if !is_default {
                notes.add(note);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the setting is left, and the number of notes.
    fn outcome(name: &str, value: &str, release: impl Into<Option<Release>>) -> (bool, usize) {
        let (mut schema, notes) = (TableSchema::default(), Notes::default());
        schema.settings.set(name, value);
        remove_unknown(&mut schema, release.into(), &notes);
        (schema.settings.is(name, value), notes.get().len())
    }

    #[test]
    fn a_lost_setting_is_reported_unless_it_has_its_default() {
        assert_eq!(outcome("SPLIT_ENABLED", "false", Release(1, 4)), (false, 1));
        assert_eq!(outcome("SPLIT_ENABLED", "true", Release(1, 4)), (false, 0));
        assert_eq!(outcome("SPLIT_ENABLED", "false", Release(2, 2)), (true, 0));
        assert_eq!(outcome("SPLIT_ENABLED", "false", None), (true, 0));
        assert_eq!(outcome("ERASURE_CODING_POLICY", "XOR-2-1-1024k", None), (true, 1));
        assert_eq!(outcome("IS_MOB", "false", Release(1, 4)), (false, 0));
        assert_eq!(outcome("NORMALIZER_TARGET_REGION_COUNT", "9", Release(1, 4)), (false, 1));
    }

    #[test]
    fn only_hbase_1_has_the_prefix_tree() {
        assert_eq!(outcome("DATA_BLOCK_ENCODING", "PREFIX_TREE", Release(1, 4)), (true, 0));
        assert_eq!(outcome("DATA_BLOCK_ENCODING", "PREFIX_TREE", Release(2, 0)), (false, 1));
        assert_eq!(outcome("DATA_BLOCK_ENCODING", "PREFIX_TREE", None), (false, 1));
        assert_eq!(outcome("DATA_BLOCK_ENCODING", "FAST_DIFF", Release(2, 6)), (true, 0));
    }
}
