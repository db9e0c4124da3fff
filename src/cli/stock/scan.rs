//! The scan that Export and CopyTable make of their arguments.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::terminal::say;
use crate::job::{Moment, Wanted};
use crate::model::{Key, KeyRange, MAX_ROW_BYTES, Retention, Selection, StockRaw};

#[derive(Default)]
pub struct Scan {
    pub start_row: Option<Key>,
    pub stop_row: Option<Key>,
    pub families: BTreeSet<Key>,
    pub versions: Option<u32>,
    pub start_time: Option<i64>,
    pub end_time: Option<i64>,
    pub raw: Option<StockRaw>,
}

impl Scan {
    pub fn wanted(self) -> Result<Wanted> {
        let (start, stop) = (self.start_row.unwrap_or_default(), self.stop_row.unwrap_or_default());
        // Equal bounds select that one row.
        let stop = if stop == start && !stop.is_empty() { stop.successor() } else { stop };
        let range = KeyRange::new(start, stop);
        if range.is_empty() {
            return Err(usage!(
                "the stop row {:?} is before the start row {:?}: no row is selected",
                range.end,
                range.start
            ));
        }
        let selection = Selection {
            range,
            families: self.families,
            versions: self.versions.unwrap_or(Retention::ALL_VERSIONS),
            raw: self.raw.is_some(),
            stock_raw: self.raw,
            no_deletes: self.raw.is_none(),
            ..Default::default()
        };
        // Scripts spell out the open ends to reach a later argument.
        let bound = |time: Option<i64>, open| time.filter(|time| *time != open).map(Moment::At);
        Ok(Wanted { selection, since: bound(self.start_time, 0), until: bound(self.end_time, i64::MAX) })
    }
}

/// Narrows the selection to what a filter on rows lets through.
pub fn narrow(selection: &mut Selection, rows: &KeyRange) -> Result<()> {
    let disjoint = || usage!("the filter takes {rows}, and the scan {}: no row is selected", selection.range);
    selection.range = selection.range.intersect(rows).ok_or_else(disjoint)?;
    Ok(())
}

/// Reads a key as HBase's `Bytes.toBytesBinary` does, and warns where that is unlikely to be what was meant.
pub fn row(text: &str) -> Result<Key> {
    let (units, mut key) = (text.encode_utf16().collect::<Vec<_>>(), Key::default());
    let digit = |unit: &u16| b"0123456789ABCDEF".iter().position(|digit| u16::from(*digit) == *unit);
    let mut rest = &units[..];
    while let Some((&unit, tail)) = rest.split_first() {
        rest = tail;
        if unit != u16::from(b'\\') || tail.first() != Some(&b'x'.into()) {
            key.0.push(unit as u8);
            continue;
        }
        let [_, high, low, after @ ..] = tail else { bail!(r"\x must be followed by two hexadecimal digits") };
        if let Some((high, low)) = digit(high).zip(digit(low)) {
            key.0.push((high * 16 + low) as u8);
            rest = after;
        }
    }
    ensure!(key.len() <= MAX_ROW_BYTES, "a row key has at most {MAX_ROW_BYTES} bytes");
    if text.parse::<Key>().ok().as_ref() != Some(&key) {
        say(format_args!(
            "warning: as for the stock tool, the key {text:?} is the bytes {key:?}; write bytes above 127 as \\xHH in \
             upper case"
        ));
    }
    Ok(key)
}

pub fn time(text: &str) -> Result<i64> {
    text.trim().parse().ok().filter(|millis| *millis >= 0).context("give epoch milliseconds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_java_reads_them() {
        assert_eq!(row(r"\x32a\xFF\xff\X41é€\").unwrap().0, b"2a\xFFxff\\X41\xE9\xAC\\");
        assert!(row(r"a\x4").is_err());
    }
}
