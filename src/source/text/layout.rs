//! What each field of a line means, and the cells that a line gives.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::TextFormat;
use super::records::Fields;
use crate::model::{BatchBuilder, CellType, Escaped, Key, LATEST_TIMESTAMP, MAX_ROW_BYTES, Tag};

pub const ROW_KEY: &str = "HBASE_ROW_KEY";
const TIMESTAMP: &str = "HBASE_TS_KEY";
const TTL: &str = "HBASE_CELL_TTL";
const ATTRIBUTES: &str = "HBASE_ATTRIBUTES_KEY";
const VISIBILITY: &str = "HBASE_CELL_VISIBILITY";
const IGNORED: &str = "-";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    RowKey,
    Timestamp,
    Ttl,
    /// ImportTsv demands the field, and does nothing with it.
    Attributes,
    Ignored,
    /// Must be empty, as in the blank columns of a spreadsheet.
    Unnamed,
    Column(Key, Key),
}

pub struct Layout {
    pub width: usize,
    /// The fields that give cells, in HBase's order of columns.
    columns: Vec<(usize, Key, Key)>,
    row_key: usize,
    timestamp: Option<usize>,
    ttl: Option<usize>,
    unnamed: Vec<usize>,
    least_fields: usize,
    format: TextFormat,
}

/// A line that was found good.
pub struct Line<'a> {
    fields: Fields<'a>,
    pub row: &'a [u8],
    pub timestamp: i64,
    pub ttl: Option<i64>,
}

/// Without the spaces around it, no-break ones included.
pub fn trimmed(name: &[u8]) -> &[u8] {
    str::from_utf8(name).map_or(name.trim_ascii(), |name| name.trim().as_bytes())
}

/// The places of a name, which matches in another letter case only where it does not match exactly.
pub fn places_of(wanted: &str, names: &[Key]) -> Vec<usize> {
    let places = |matches: &dyn Fn(&[u8]) -> bool| (0..names.len()).filter(|&at| matches(&names[at])).collect();
    let (exact, lower): (Vec<_>, _) = (places(&|name| name == wanted.as_bytes()), wanted.to_lowercase());
    if exact.is_empty() { places(&|name| String::from_utf8_lossy(name).to_lowercase() == lower) } else { exact }
}

/// The place of a name that must occur once.
pub fn place_of(wanted: &str, names: &[Key]) -> Result<usize> {
    match places_of(wanted, names)[..] {
        [at] => Ok(at),
        [] => Err(usage!("there is no column {wanted:?} among {}", listed(names))),
        _ => Err(usage!("more than one column is named {wanted:?}: rename one, or list them all with --columns")),
    }
}

pub fn listed(names: &[Key]) -> String {
    let shown = names.iter().take(12).map(|name| format!("\"{}\"", excerpt(name)));
    shown.chain((names.len() > 12).then(|| "...".into())).collect::<Vec<_>>().join(", ")
}

pub fn excerpt(text: &[u8]) -> String {
    format!("{}{}", Escaped(&text[..text.len().min(60)]), if text.len() > 60 { "..." } else { "" })
}

impl Role {
    fn named(name: &[u8], format: &TextFormat) -> Result<Role> {
        let is = |special: &str| match format.is_stock {
            true => name == special.as_bytes(),
            false => name.eq_ignore_ascii_case(special.as_bytes()),
        };
        let (family, qualifier) = match memchr::memchr(b':', name) {
            _ if is(ROW_KEY) => return Ok(Role::RowKey),
            _ if is(TIMESTAMP) => return Ok(Role::Timestamp),
            _ if is(TTL) => return Ok(Role::Ttl),
            _ if is(ATTRIBUTES) => return Ok(Role::Attributes),
            _ if is(VISIBILITY) => return Err(usage!("{VISIBILITY} is not supported: hferry resolves no labels")),
            Some(at) => (&name[..at], &name[at + 1..]),
            None if format.is_stock => (name, &[][..]),
            None if is(IGNORED) => return Ok(Role::Ignored),
            None if name.is_empty() => return Ok(Role::Unnamed),
            None => match &format.family {
                Some(family) => (&**family, name),
                None => {
                    return Err(usage!(
                        "the column \"{}\" names no family, and the table does not have exactly one: write it as \
                         FAMILY:QUALIFIER, or give --default-family",
                        excerpt(name)
                    ));
                }
            },
        };
        if !(1..=i8::MAX as usize).contains(&family.len()) {
            return Err(usage!("the column \"{}\" has no family of 1 to 127 bytes", excerpt(name)));
        }
        Ok(Role::Column(family.into(), qualifier.into()))
    }
}

impl Layout {
    /// The row key's name is [`ROW_KEY`] by now.
    pub fn new(names: &[Key], format: &TextFormat) -> Result<Layout> {
        let roles = names.iter().map(|name| Role::named(name, format)).collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        let is_repeated =
            |at: &usize| !matches!(roles[*at], Role::Ignored | Role::Unnamed) && !seen.insert(&roles[*at]);
        if let Some(at) = (0..roles.len()).find(is_repeated) {
            return Err(usage!(
                "the column \"{}\" is named twice, so one would overwrite the other",
                excerpt(&names[at])
            ));
        }
        let find = |wanted: Role| roles.iter().position(|role| *role == wanted);
        let Some(row_key) = find(Role::RowKey) else {
            let option = if format.is_stock { "" } else { ", or give --row-key" };
            return Err(usage!("no column is the row key: name one {ROW_KEY}{option}"));
        };
        let column = |(at, role): (usize, &Role)| match role {
            Role::Column(family, qualifier) => Some((at, family.clone(), qualifier.clone())),
            _ => None,
        };
        let mut columns: Vec<_> = roles.iter().enumerate().filter_map(column).collect();
        if columns.is_empty() {
            return Err(usage!("there is no column besides the row key, and a row without cells cannot be stored"));
        }
        columns.sort_by(|a, b| (&a.1, &a.2).cmp(&(&b.1, &b.2)));
        let may_lack = |role: &Role| *role == Role::Unnamed || format.is_stock && matches!(role, Role::Column(..));
        Ok(Layout {
            least_fields: roles.iter().rposition(|role| !may_lack(role)).map_or(0, |at| at + 1).max(2),
            unnamed: (0..roles.len()).filter(|&at| roles[at] == Role::Unnamed).collect(),
            timestamp: find(Role::Timestamp),
            ttl: find(Role::Ttl),
            format: format.clone(),
            row_key,
            columns,
            width: roles.len(),
        })
    }

    pub fn families(&self) -> impl Iterator<Item = &Key> {
        self.columns.chunk_by(|a, b| a.1 == b.1).map(|columns| &columns[0].1)
    }

    /// `--skip-lines` says that the operator knows where the data is.
    pub fn could_be_total(&self, fields: Fields) -> bool {
        let key = fields.get(self.row_key).unwrap_or_default().trim_ascii();
        let is_named =
            ["total", "totals", "grand total", "sum"].iter().any(|word| key.eq_ignore_ascii_case(word.as_bytes()));
        is_named && fields.iter().any(<[u8]>::is_empty) && !self.format.is_stock && self.format.skip_lines.is_none()
    }

    /// Whether a line has only empty fields. A delimiter in quotes is a value.
    pub fn is_empty_row(&self, fields: Fields, delimiter: u8) -> bool {
        !self.format.is_stock
            && fields.iter().take(self.width).all(|field| field.trim_ascii().is_empty())
            && fields.get(self.width).is_none_or(|rest| is_blank(rest, delimiter))
    }

    /// The error is why the line is bad.
    pub fn check<'a>(&self, fields: Fields<'a>, delimiter: u8) -> Result<Line<'a>> {
        let (width, is_stock) = (self.width, self.format.is_stock);
        if fields.len() < self.least_fields {
            bail!("it has {} of the {} fields", fields.len(), self.least_fields);
        }
        if fields.get(width).is_some_and(|rest| is_stock || !is_blank(rest, delimiter)) {
            bail!("it has more than {width} fields");
        }
        if let Some(at) = self.unnamed.iter().find(|&&at| !fields.get(at).unwrap_or_default().trim_ascii().is_empty()) {
            bail!(
                "field {} has a value, but its column has no name: give it one, or leave it out with --columns =-",
                at + 1
            );
        }
        let field = |at| fields.get(at).unwrap_or_default();
        let row = field(self.row_key);
        match row.len() {
            0 => bail!("the row key is empty"),
            length if length > MAX_ROW_BYTES => bail!("the row key has {length} bytes, over HBase's {MAX_ROW_BYTES}"),
            _ => {}
        }
        let timestamp = self.timestamp.map_or(Ok(self.format.timestamp), |at| timestamp(field(at), is_stock))?;
        let ttl = self.ttl.map_or(Ok(None), |at| ttl(field(at), is_stock))?;
        Ok(Line { fields, row, timestamp, ttl })
    }

    /// Calls `pushed` after each cell, since one line can give more cells than memory holds.
    #[inline]
    pub fn push(
        &self,
        line: &Line,
        cells: &mut BatchBuilder,
        mut pushed: impl FnMut(&mut BatchBuilder) -> Result<()>,
    ) -> Result<()> {
        // A tag is its length, its type and its value.
        let mut tag = [0, 9, Tag::TTL, 0, 0, 0, 0, 0, 0, 0, 0];
        tag[3..].copy_from_slice(&line.ttl.unwrap_or(0).to_be_bytes());
        let tags = if line.ttl.is_some() { &tag[..] } else { &[] };
        for (at, family, qualifier) in &self.columns {
            if let Some(value) = line.fields.get(*at).filter(|value| !(self.format.skip_empty && value.is_empty())) {
                cells.push_fields([line.row, family, qualifier], line.timestamp, CellType::Put, value, tags)?;
                pushed(cells)?;
            }
        }
        Ok(())
    }
}

pub fn is_blank(text: &[u8], delimiter: u8) -> bool {
    text.iter().all(|byte| *byte == delimiter || byte.is_ascii_whitespace())
}

fn timestamp(field: &[u8], is_stock: bool) -> Result<i64> {
    let text = str::from_utf8(if is_stock { field } else { field.trim_ascii() }).unwrap_or_default();
    let instant = || text.parse::<jiff::Timestamp>().ok().filter(|_| !is_stock).map(|at| at.as_millisecond());
    match text.parse().ok().or_else(instant) {
        Some(millis) if (0..LATEST_TIMESTAMP).contains(&millis) => Ok(millis),
        _ => {
            let or_date = if is_stock { "" } else { ", or a time with its zone such as 2025-03-31T18:00:00Z" };
            bail!("the timestamp \"{}\" is not epoch milliseconds{or_date}", excerpt(field))
        }
    }
}

fn ttl(field: &[u8], is_stock: bool) -> Result<Option<i64>> {
    if is_stock {
        let Ok(bytes) = field.try_into() else { bail!("the TTL has {} bytes, but is read as 8 raw ones", field.len()) };
        return Ok(Some(i64::from_be_bytes(bytes)).filter(|ttl| *ttl > 0));
    }
    match str::from_utf8(field.trim_ascii()).map(|text| (text, text.parse())) {
        Ok(("", _)) => Ok(None),
        Ok((_, Ok(millis @ 1..))) => Ok(Some(millis)),
        _ => bail!("the TTL \"{}\" is not a number of milliseconds above 0", excerpt(field)),
    }
}
