//! Hadoop's compression codecs, as SequenceFiles and HFiles use them.

mod compressor;
mod decoder;
mod decompressor;
mod framing;
#[cfg(test)]
mod tests;

use std::{fmt, io};

pub use compressor::Compressor;
pub use decoder::Decoder;
pub use decompressor::Decompressor;
use serde::{Deserialize, Serialize};

use crate::model::damage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    Zlib,
    Gzip,
    Snappy,
    Lz4,
    /// A plain frame, which Hadoop reads only through its native library.
    Zstd,
    /// Frames inside Hadoop's block framing, as HBase's own modules write them.
    FramedZstd,
    Bzip2,
}

impl Codec {
    pub const ALL: [Codec; 7] =
        [Codec::Zlib, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd, Codec::FramedZstd, Codec::Bzip2];

    /// The Java class to name in a file.
    pub fn class(self) -> &'static str {
        match self {
            Codec::Zlib => "org.apache.hadoop.io.compress.DefaultCodec",
            Codec::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Codec::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Codec::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
            Codec::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            Codec::FramedZstd => "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec",
            Codec::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
        }
    }

    pub fn from_class(class: &str) -> Option<Codec> {
        match class.strip_prefix("org.apache.hadoop.")? {
            "io.compress.DeflateCodec" => Some(Codec::Zlib),
            "hbase.io.compress.ReusableStreamGzipCodec" => Some(Codec::Gzip),
            "hbase.io.compress.xerial.SnappyCodec" | "hbase.io.compress.aircompressor.SnappyCodec" => {
                Some(Codec::Snappy)
            }
            "hbase.io.compress.lz4.Lz4Codec" | "hbase.io.compress.aircompressor.Lz4Codec" => Some(Codec::Lz4),
            "hbase.io.compress.aircompressor.ZstdCodec" => Some(Codec::FramedZstd),
            _ => Codec::ALL.into_iter().find(|codec| codec.class() == class),
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Codec::Zlib => "zlib",
            Codec::Gzip => "gzip",
            Codec::Snappy => "snappy",
            Codec::Lz4 => "lz4",
            Codec::Zstd | Codec::FramedZstd => "zstd",
            Codec::Bzip2 => "bzip2",
        })
    }
}

#[cold]
fn undecodable(cause: impl fmt::Display) -> io::Error {
    damage(format!("cannot decompress: {cause}"))
}
