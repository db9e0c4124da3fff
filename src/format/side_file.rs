//! The checksums that Hadoop keeps beside a file on a local disk, as `.NAME.crc`.
//!
//! ```text
//! "crc\0" | u32 bytes in a chunk | a CRC-32 for each chunk
//! ```

use std::io;

use anyhow::Result;

use crate::model::damage;
use crate::storage::FileReader;

const HEADER: u64 = 8;
const MAX_CHUNK: u64 = 16 << 20;

/// The file, with each read checked against its side file if it has one. That is all that a stock export has against
/// damage.
pub fn checked(file: FileReader) -> Result<FileReader> {
    let location = file.location().clone();
    let Some(side) = location.parent().map(|folder| folder.join(&format!(".{}.crc", location.name()))) else {
        return Ok(file);
    };
    if side.stat()?.is_none() {
        return Ok(file);
    }
    let sums = side.open()?;
    let mismatch = move |what: &str| format!("{location} is {what}, going by its checksums in {side}; copy it again");
    let header = sums.read_at(0, HEADER as usize)?;
    let chunk = header.strip_prefix(b"crc\0").and_then(|size| size.try_into().ok()).map_or(0, u32::from_be_bytes);
    let chunk = u64::from(chunk);
    if !(1..=MAX_CHUNK).contains(&chunk) || sums.length() != HEADER + 4 * file.length().div_ceil(chunk) {
        return Err(damaged!("{}", mismatch("cut or changed")));
    }
    Ok(file.clone().read_by(move |offset, length| {
        let (first, end) = (offset / chunk, (offset + length as u64).div_ceil(chunk));
        let start = first * chunk;
        let bytes = file.read_at(start, (file.length().min(end * chunk) - start) as usize).map_err(io::Error::other)?;
        let wanted = sums.read_at(HEADER + 4 * first, 4 * (end - first) as usize).map_err(io::Error::other)?;
        let mut pairs = bytes.chunks(chunk as usize).zip(wanted.chunks(4));
        match pairs.position(|(bytes, wanted)| crc_fast::crc32_iso_hdlc(bytes).to_be_bytes() != wanted) {
            Some(bad) => Err(damage(mismatch(&format!("damaged at offset {}", start + bad as u64 * chunk)))),
            None => Ok(bytes.slice((offset - start) as usize..).split_to(length)),
        }
    }))
}
