//! `import.filter.class`: those of HBase's filters that judge each cell by its key.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::{Keys, scan};
use crate::model::{Filter, Key, KeyRange, Selection};

const CLASS: &str = "import.filter.class";

pub fn apply(keys: &Keys, selection: &mut Selection) -> Result<()> {
    let Some(class) = keys.filled(CLASS)? else { return Ok(()) };
    let arguments = keys.get("import.filter.args")?.unwrap_or_default();
    let arguments: Vec<_> = arguments.split(',').collect();
    let name = class.trim().trim_start_matches("org.apache.hadoop.hbase.filter.");
    translate(name, &arguments, selection).map_err(|error| usage!("cannot use {CLASS}={class:?}: {error:#}"))
}

/// Arguments are UTF-8, without escapes.
fn translate(class: &str, arguments: &[&str], selection: &mut Selection) -> Result<()> {
    let given = || arguments.iter().copied().filter(|argument| !argument.is_empty());
    let only = || match given().collect::<Vec<_>>()[..] {
        [argument] => Ok(Key::from(argument)),
        _ => bail!("it takes one argument in import.filter.args"),
    };
    selection.filter = Some(match class {
        "PrefixFilter" => return scan::narrow(selection, &KeyRange::with_prefix(&only()?)),
        "InclusiveStopFilter" => return scan::narrow(selection, &KeyRange::new("", only()?.successor())),
        "ColumnPrefixFilter" => Filter::Qualifiers(vec![KeyRange::with_prefix(&only()?)]),
        "MultipleColumnPrefixFilter" | "TimestampsFilter" if given().next().is_none() => {
            bail!("it takes a list in import.filter.args")
        }
        "MultipleColumnPrefixFilter" => Filter::Qualifiers(prefix_ranges(given().collect())),
        "ColumnRangeFilter" => Filter::Qualifiers(vec![column_range(arguments)?]),
        "TimestampsFilter" => Filter::Timestamps(given().map(scan::time).collect::<Result<_>>()?),
        _ => bail!(
            "the filters that hferry has are PrefixFilter, InclusiveStopFilter, ColumnPrefixFilter, \
             MultipleColumnPrefixFilter, ColumnRangeFilter and TimestampsFilter; `import` and `copy` also select by \
             --row-regex, --family, --versions, --since and --until"
        ),
    });
    Ok(())
}

/// HBase tries a qualifier only against the last prefix that is not above it.
fn prefix_ranges(prefixes: BTreeSet<&str>) -> Vec<KeyRange> {
    let until_next = prefixes.iter().skip(1).chain(&[""]).map(|next| KeyRange::new("", *next));
    let ranges = prefixes.iter().map(|prefix| KeyRange::with_prefix(prefix.as_bytes()));
    ranges.zip(until_next).filter_map(|(range, until_next)| range.intersect(&until_next)).collect()
}

fn column_range(arguments: &[&str]) -> Result<KeyRange> {
    let form = "write import.filter.args as MIN,true|false,MAX,true|false";
    let [min, takes_min, max, takes_max] = arguments else { bail!(form) };
    let bound = |key: &str, flag: &str, next_if: bool| {
        let flag: bool = flag.trim().to_ascii_lowercase().parse().ok().context(form)?;
        anyhow::Ok(if flag == next_if && !key.is_empty() { Key::from(key).successor() } else { key.into() })
    };
    Ok(KeyRange::new(bound(min, takes_min, false)?, bound(max, takes_max, true)?))
}
