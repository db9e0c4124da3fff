//! Source tables that several tests read, and none changes.

use std::sync::LazyLock;

use super::standalone;

/// Families `a` and `b` of three versions, with markers that they do not keep, in four regions.
pub const HISTORY_SCHEMA: &str = "a,VERSIONS=3+b,VERSIONS=3 #4";

pub fn history() -> &'static str {
    static TABLE: LazyLock<String> = LazyLock::new(|| standalone().table_with(HISTORY_SCHEMA, "history 64 1"));
    &TABLE
}

/// 2,000 rows of ten cells: 2.8 MB in four regions, in one family `f`.
pub fn records() -> &'static str {
    static TABLE: LazyLock<String> = LazyLock::new(|| standalone().table_with("f #4", "fill records 2000 1"));
    &TABLE
}

/// The splits leave two regions empty, and put rows on and beside a boundary.
pub const ODD_SCHEMA: &str = r"f,VERSIONS=5+odd\x20\xC3\xA9 \x00\x00 e g m\x00 \xFF\xFF";

/// Keys, values, timestamps and tags at the edges of what HBase takes.
pub fn odd() -> &'static str {
    static TABLE: LazyLock<String> = LazyLock::new(|| {
        let (highest, longest) = (r"\xFF".repeat(40), "a".repeat(32767));
        let puts = format!(
            r"put \x00 f q 1 zero
              put \x00\x00 f q 1 on-a-split
              put {highest} f q 1 highest
              put {longest} f q 1 longest
              put \xC3\x28\x80 f \xFE\xFF 1 \xED\xA0\x80
              put a,b\x5Cx41\x09\x0A f a:b\x09 1 \x0A\x5C
              put blank f - 1 -
              put blank f q 1 -
              put blank odd\x20\xC3\xA9 - 1 value
              put m\x00 f q 0 earliest
              put m\x00 f q 9223372036854775806 latest
              put bulky f q 1 #700000
              put tags f q 1 v 70=one 200=\x00\xFF 71=-
              put tags f ttl 1 v ttl=4000000000000"
        );
        standalone().table_with(ODD_SCHEMA, puts)
    });
    &TABLE
}
