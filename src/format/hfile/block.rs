//! Blocks, of which all of a file but its trailer is made.
//!
//! ```text
//! magic | u32 stored size after the header | u32 plain size | u64 offset of the last block of this type, or -1
//!       | u8 checksum type | u32 bytes for each checksum | u32 size up to the checksums      (from version 2.1 on)
//!       | payload, compressed | u32 checksums of header and payload
//! ```

use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result};
use bytes::{Buf, BufMut, Bytes};
use crc_fast::CrcAlgorithm;

use super::compression;
use super::input::Input;
use super::trailer::Trailer;
use crate::format::MAX_BLOCK_BYTES;
use crate::format::codec::{Codec, Compressor, Decompressor};
use crate::storage::{FileReader, Upload};

const HEADER: usize = 33;
const HEADER_WITHOUT_CHECKSUMS: usize = 24;
const CRC32: u8 = 1;
const CRC32C: u8 = 2;
const BYTES_PER_CHECKSUM: usize = 16 << 10;
const READ_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockType {
    Data,
    EncodedData,
    LeafIndex,
    IntermediateIndex,
    RootIndex,
    BloomChunk,
    BloomMeta,
    MarkerBloomMeta,
    Meta,
    FileInfo,
}

/// In the order of the variants.
const MAGICS: [(BlockType, &[u8; 8]); 10] = [
    (BlockType::Data, b"DATABLK*"),
    (BlockType::EncodedData, b"DATABLKE"),
    (BlockType::LeafIndex, b"IDXLEAF2"),
    (BlockType::IntermediateIndex, b"IDXINTE2"),
    (BlockType::RootIndex, b"IDXROOT2"),
    (BlockType::BloomChunk, b"BLMFBLK2"),
    (BlockType::BloomMeta, b"BLMFMET2"),
    (BlockType::MarkerBloomMeta, b"DFBLMET2"),
    (BlockType::Meta, b"METABLKc"),
    (BlockType::FileInfo, b"FILEINF2"),
];

/// Tells an HFile from other files even when it is cut short. Version 1 starts with compressed data if it has a codec.
pub fn starts_like_one(file: &FileReader) -> Result<bool> {
    let start = file.read_at(0, file.length().min(8) as usize)?;
    Ok(MAGICS.iter().any(|(_, magic)| start == magic[..])
        || start.starts_with(b"\x1F\x8B") && file.read_at(file.length() - 2, 2)? == b"\0\x01"[..])
}

/// Where a block lies, header and checksums included.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub size: u32,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size.into())
    }

    pub fn put(self, out: &mut Vec<u8>) {
        out.put_u64(self.offset);
        out.put_u32(self.size);
    }

    pub fn parse(input: &mut Input) -> Option<Extent> {
        Some(Extent { offset: input.u64()?, size: input.u32()? })
    }
}

pub struct BlockWriter {
    upload: Box<dyn Upload>,
    compressor: Option<Compressor>,
    block: Vec<u8>,
    offset: u64,
    uncompressed_bytes: u64,
    /// For each type. Reverse scans follow these.
    last_offsets: [u64; MAGICS.len()],
}

impl BlockWriter {
    pub fn new(upload: Box<dyn Upload>, codec: Option<Codec>) -> BlockWriter {
        let (compressor, last_offsets) = (codec.map(Compressor::new), [u64::MAX; MAGICS.len()]);
        BlockWriter { upload, compressor, block: Vec::new(), offset: 0, uncompressed_bytes: 0, last_offsets }
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn uncompressed_bytes(&self) -> u64 {
        self.uncompressed_bytes
    }

    pub fn write(&mut self, kind: BlockType, plain: &[u8]) -> Result<Extent> {
        let block = &mut self.block;
        block.clear();
        block.resize(HEADER, 0);
        match &mut self.compressor {
            Some(compressor) => compressor.compress(plain, block)?,
            None => block.extend_from_slice(plain),
        }
        let checked = block.len();
        let size = checked + 4 * checked.div_ceil(BYTES_PER_CHECKSUM);
        let mut header = &mut block[..HEADER];
        header.put_slice(MAGICS[kind as usize].1);
        header.put_u32((size - HEADER) as u32);
        header.put_u32(plain.len() as u32);
        header.put_u64(std::mem::replace(&mut self.last_offsets[kind as usize], self.offset));
        header.put_u8(CRC32C);
        header.put_u32(BYTES_PER_CHECKSUM as u32);
        header.put_u32(checked as u32);
        block.resize(size, 0);
        let (covered, mut slots) = block.split_at_mut(checked);
        checksums(CrcAlgorithm::Crc32Iscsi, covered, BYTES_PER_CHECKSUM).for_each(|sum| slots.put_slice(&sum));
        self.upload.write_all(block)?;
        let extent = Extent { offset: self.offset, size: size as u32 };
        self.offset = extent.end();
        self.uncompressed_bytes += (HEADER + plain.len()) as u64;
        Ok(extent)
    }

    /// Makes the file durable, and returns its length.
    pub fn finish(mut self, trailer: &[u8]) -> Result<u64> {
        self.upload.write_all(trailer)?;
        self.upload.commit()?;
        Ok(self.offset + trailer.len() as u64)
    }
}

fn checksums(algorithm: CrcAlgorithm, bytes: &[u8], each: usize) -> impl Iterator<Item = [u8; 4]> {
    bytes.chunks(each).map(move |chunk| (crc_fast::checksum(algorithm, chunk) as u32).to_be_bytes())
}

/// A block whose checksums hold.
pub struct Block {
    pub kind: BlockType,
    pub offset: u64,
    payload: Bytes,
    plain_size: usize,
}

/// Reads the blocks that fill a stretch of the file.
pub struct BlockReader {
    file: FileReader,
    has_checksums: bool,
    compression: Option<u32>,
    unread: Range<u64>,
    /// The first of the unread bytes.
    buffer: Bytes,
    /// How much is read at a time.
    pub read_bytes: usize,
    codec: Option<Codec>,
    decompressor: Option<Decompressor>,
    plain: Vec<u8>,
}

impl BlockReader {
    pub fn new(file: &FileReader, trailer: &Trailer, unread: Range<u64>) -> BlockReader {
        BlockReader {
            file: file.clone(),
            has_checksums: trailer.version > (2, 0),
            compression: trailer.fields.compression,
            unread: unread.start..unread.end.min(trailer.offset),
            buffer: Bytes::new(),
            read_bytes: READ_BYTES,
            codec: None,
            decompressor: None,
            plain: Vec::new(),
        }
    }

    /// Known once a block was unpacked.
    pub fn codec(&self) -> Option<Codec> {
        self.codec
    }

    pub fn next(&mut self) -> Result<Option<Block>> {
        let offset = self.unread.start;
        let block = (!self.unread.is_empty()).then(|| self.read());
        block.transpose().with_context(|| format!("the block at offset {offset}"))
    }

    /// Reads and parses the next block, which must be of this type.
    pub fn expect<T>(&mut self, kind: BlockType, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        let offset = self.unread.start;
        let wrong = || damaged!("there is no sound {kind:?} block at offset {offset}");
        let block = self.next()?.filter(|block| block.kind == kind).ok_or_else(wrong)?;
        parse(self.unpack(&block)?).ok_or_else(wrong)
    }

    pub fn unpack<'a>(&'a mut self, block: &'a Block) -> Result<&'a [u8]> {
        if let (Some(number), None) = (self.compression, &self.decompressor) {
            self.codec = compression::numbered(number, &block.payload)?;
            self.decompressor = self.codec.map(Decompressor::new);
        }
        let Some(decompressor) = &mut self.decompressor else {
            let plain = (block.payload.len() == block.plain_size).then_some(&block.payload[..]);
            return plain.ok_or_else(|| damaged!("the block at offset {} is not of its stated size", block.offset));
        };
        self.plain.clear();
        let unpacked = decompressor.decompress(&block.payload, block.plain_size, &mut self.plain);
        unpacked.with_context(|| format!("the block at offset {}", block.offset))?;
        Ok(&self.plain)
    }

    fn read(&mut self) -> Result<Block> {
        let header_size = if self.has_checksums { HEADER } else { HEADER_WITHOUT_CHECKSUMS };
        let malformed = || damaged!("its header is damaged");
        let header = Header::parse(Input(self.fill(header_size)?)).ok_or_else(malformed)?;
        let size = header_size + header.stored_size;
        self.fill(size)?;
        let (offset, mut bytes) = (self.unread.start, self.buffer.split_to(size));
        self.unread.start += size as u64;
        if let Some((kind, each, covered)) = header.checksums {
            let fits = (HEADER..=size).contains(&covered) && (kind == 0 || each > 0);
            let stored = fits.then(|| bytes.split_off(covered)).ok_or_else(malformed)?;
            let algorithm = match kind {
                0 => None,
                CRC32 => Some(CrcAlgorithm::Crc32IsoHdlc),
                CRC32C => Some(CrcAlgorithm::Crc32Iscsi),
                _ => return Err(malformed()),
            };
            // A fuzzer would never get past a checksum.
            let algorithm = algorithm.filter(|_| !cfg!(fuzzing));
            if algorithm.is_some_and(|algorithm| !checksums(algorithm, &bytes, each).flatten().eq(stored)) {
                return Err(damaged!("its checksum does not match"));
            }
        }
        bytes.advance(header_size);
        Ok(Block { kind: header.kind, offset, payload: bytes, plain_size: header.plain_size })
    }

    /// The next `length` bytes. What is left in the buffer is read again, which costs less than joining buffers.
    fn fill(&mut self, length: usize) -> Result<&[u8]> {
        let left = self.unread.end - self.unread.start;
        if length as u64 > left || length > MAX_BLOCK_BYTES {
            return Err(damaged!("it claims {length} bytes, which do not fit"));
        }
        if self.buffer.len() < length {
            self.buffer =
                self.file.read_at(self.unread.start, left.min(length.max(self.read_bytes) as u64) as usize)?;
        }
        Ok(&self.buffer[..length])
    }
}

struct Header {
    kind: BlockType,
    stored_size: usize,
    plain_size: usize,
    /// Their type, the bytes that each covers, and the bytes that all cover.
    checksums: Option<(u8, usize, usize)>,
}

impl Header {
    fn parse(mut input: Input) -> Option<Header> {
        let magic = input.array()?;
        let kind = MAGICS.iter().find(|(_, known)| **known == magic)?.0;
        let (stored_size, plain_size, _last_offset) = (input.u32()? as usize, input.u32()? as usize, input.u64()?);
        let mut checksums = || Some((input.u8()?, input.u32()? as usize, input.u32()? as usize));
        Some(Header { kind, stored_size, plain_size, checksums: checksums() })
    }
}
