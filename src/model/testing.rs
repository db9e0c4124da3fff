//! Cells as short text, for unit tests.

use super::{Batch, BatchBuilder, Batches, CellType, Key};

/// Each line is `ROW FAMILY:QUALIFIER TIMESTAMP TYPE [VALUE [TAG=VALUE]...]`.
pub fn batch(lines: &[impl AsRef<str>]) -> Batch {
    let bytes = |text: &str| text.parse::<Key>().unwrap();
    let mut cells = BatchBuilder::default();
    for line in lines {
        let fields: Vec<_> = line.as_ref().split(' ').collect();
        let (family, qualifier) = fields[1].split_once(':').unwrap();
        let kind = (0..=u8::MAX).filter_map(CellType::from_code).find(|kind| format!("{kind:?}") == fields[3]);
        let mut tags = Vec::new();
        for (kind, value) in fields.iter().skip(5).map(|tag| tag.split_once('=').unwrap()) {
            tags.extend((bytes(value).len() as u16 + 1).to_be_bytes());
            tags.push(kind.parse().unwrap());
            tags.extend(bytes(value).0);
        }
        let column = [&*bytes(fields[0]), &bytes(family), &bytes(qualifier)];
        let value = bytes(fields.get(4).unwrap_or(&""));
        cells.push_fields(column, fields[2].parse().unwrap(), kind.unwrap(), &value, &tags).unwrap();
    }
    cells.finish()
}

/// The same cells as a stream with one cell in each batch, so that every row and column spans batches.
pub fn stream(lines: &[impl AsRef<str>]) -> Batches {
    Box::new(lines.iter().map(|line| Ok(batch(&[line]))).collect::<Vec<_>>().into_iter())
}

/// The reverse of [`stream`].
pub fn lines(batches: impl Iterator<Item = anyhow::Result<Batch>>) -> Vec<String> {
    let text = |batch: Batch| batch.iter().map(|cell| cell.to_string().replace('\t', " ")).collect::<Vec<_>>();
    batches.flat_map(|batch| text(batch.unwrap())).map(|line| line.trim_end().to_owned()).collect()
}
