//! The checksums that Hadoop keeps beside a file on a local disk, as `.NAME.crc`.
//!
//! ```text
//! "crc\0" | u32 bytes in a chunk | a CRC-32 for each chunk
//! ```

use std::ops::Range;

use anyhow::Result;

use crate::storage::FileReader;

const HEADER: u64 = 8;
const READ_BYTES: u64 = 256 << 10;
const MAX_CHUNK: u64 = 16 << 20;

/// Checks the chunks that start in a range of the file, if it has a side file. They are all that a stock export has
/// against damage.
pub fn check(file: &FileReader, range: Range<u64>) -> Result<()> {
    let location = file.location();
    let Some(side) = location.parent().map(|folder| folder.join(&format!(".{}.crc", location.name()))) else {
        return Ok(());
    };
    if side.stat()?.is_none() {
        return Ok(());
    }
    let mismatch = |what: &str| damaged!("{location} is {what}, going by its checksums in {side}; copy it again");
    let sums = side.open()?;
    let header = sums.read_at(0, HEADER as usize)?;
    let chunk = header.strip_prefix(b"crc\0").and_then(|size| size.try_into().ok()).map_or(0, u32::from_be_bytes);
    let chunk = u64::from(chunk);
    if !(1..=MAX_CHUNK).contains(&chunk) || sums.length() != HEADER + 4 * file.length().div_ceil(chunk) {
        return Err(mismatch("cut or changed"));
    }
    let (end, step) = (range.end.div_ceil(chunk), READ_BYTES.div_ceil(chunk));
    for first in (range.start.div_ceil(chunk)..end).step_by(step as usize) {
        let (count, offset) = (step.min(end - first), first * chunk);
        let bytes = file.read_at(offset, (count * chunk).min(file.length() - offset) as usize)?;
        let wanted = sums.read_at(HEADER + 4 * first, 4 * count as usize)?;
        let mut pairs = bytes.chunks(chunk as usize).zip(wanted.chunks(4));
        if let Some(bad) = pairs.position(|(bytes, wanted)| crc_fast::crc32_iso_hdlc(bytes).to_be_bytes() != wanted) {
            return Err(mismatch(&format!("damaged at offset {}", offset + bad as u64 * chunk)));
        }
    }
    Ok(())
}
