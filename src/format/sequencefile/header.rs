//! The start of a SequenceFile.

use std::fmt;

use anyhow::{Context, Result, bail};

use super::SYNC_ESCAPE;
use crate::format::codec::Codec;
use crate::format::pieces::{cut, read_array, read_count, read_u32};
use crate::format::varint::write_hvint;
use crate::model::Escaped;
use crate::storage::FileReader;

pub const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
/// What is read for a header at first, and at most.
const SIZES: [u64; 2] = [4 << 10, 1 << 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Plain,
    /// Each value is compressed alone.
    Record,
    Block,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Layout::Plain => "uncompressed",
            Layout::Record => "record-compressed",
            Layout::Block => "block-compressed",
        })
    }
}

/// Its text is the file's own: escape it for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub key_class: String,
    pub value_class: String,
    pub layout: Layout,
    pub codec_class: Option<String>,
    pub metadata: Vec<(String, String)>,
    pub(super) marker: [u8; 16],
    /// Where the records begin.
    pub(super) length: u64,
}

impl Header {
    pub fn read(file: &FileReader) -> Result<Header> {
        let location = file.location();
        let start = |size: u64| file.read_at(0, size.min(file.length()) as usize);
        let bytes = start(SIZES[0])?;
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes) {
            bail!("{location} is not a SequenceFile: it starts with '{}'", Escaped(&bytes[..bytes.len().min(8)]));
        }
        if let Some(version) = bytes.get(MAGIC.len()).filter(|&&version| version != VERSION) {
            bail!("{location} is a SequenceFile of version {version}; only version {VERSION} can be read");
        }
        match Header::parse(&bytes) {
            Err(_) if file.length() > SIZES[0] => Header::parse(&start(SIZES[1])?),
            parsed => parsed,
        }
        .with_context(|| format!("{location} has no whole header between offset 0 and {}", SIZES[1].min(file.length())))
    }

    fn parse(bytes: &[u8]) -> Result<Header> {
        let mut rest = bytes;
        let input = &mut rest;
        read_array::<4>(input)?;
        let (key_class, value_class) = (read_text(input)?, read_text(input)?);
        let layout = match read_array(input)? {
            [0, 0] => Layout::Plain,
            [1, 0] => Layout::Record,
            [1, 1] => Layout::Block,
            flags => return Err(damaged!("{flags:?} are no compression flags")),
        };
        let codec_class = (layout != Layout::Plain).then(|| read_text(input)).transpose()?;
        let metadata =
            (0..read_u32(input)?).map(|_| Ok((read_text(input)?, read_text(input)?))).collect::<Result<_>>()?;
        let marker = read_array(input)?;
        Ok(Header {
            key_class,
            value_class,
            layout,
            codec_class,
            metadata,
            marker,
            length: (bytes.len() - rest.len()) as u64,
        })
    }

    /// For a new file, which is block-compressed if it has a codec.
    pub(super) fn new(classes: [&str; 2], codec: Option<Codec>, metadata: &[(&str, &str)]) -> Header {
        Header {
            key_class: classes[0].into(),
            value_class: classes[1].into(),
            layout: codec.map_or(Layout::Plain, |_| Layout::Block),
            codec_class: codec.map(|codec| codec.class().into()),
            metadata: metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            marker: uuid::Uuid::new_v4().into_bytes(),
            length: 0,
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, &[VERSION]].concat();
        write_text(&self.key_class, &mut bytes);
        write_text(&self.value_class, &mut bytes);
        bytes.extend([self.layout != Layout::Plain, self.layout == Layout::Block].map(u8::from));
        self.codec_class.iter().for_each(|class| write_text(class, &mut bytes));
        bytes.extend((self.metadata.len() as u32).to_be_bytes());
        self.metadata.iter().flat_map(|(key, value)| [key, value]).for_each(|text| write_text(text, &mut bytes));
        bytes.extend(self.marker);
        bytes
    }

    /// Fails for a class that we have no codec for.
    pub fn codec(&self) -> Result<Option<Codec>> {
        let known = |class: &str| {
            Codec::from_class(class).with_context(|| {
                format!("the codec {} is not supported: write the file with another", Escaped(class.as_bytes()))
            })
        };
        self.codec_class.as_deref().map(known).transpose()
    }

    pub(super) fn sync(&self) -> Vec<u8> {
        [&SYNC_ESCAPE.to_be_bytes()[..], &self.marker].concat()
    }
}

fn read_text(input: &mut &[u8]) -> Result<String> {
    let length = read_count(input)?;
    Ok(String::from_utf8_lossy(input.split_off(..length).ok_or_else(cut)?).into_owned())
}

fn write_text(text: &str, output: &mut Vec<u8>) {
    write_hvint(text.len() as i64, output);
    output.extend(text.as_bytes());
}
