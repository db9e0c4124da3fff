//! JSON files that name their format and version, and end with a checksum of all that comes before it.

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::storage::Location;

/// Far above a manifest of a million parts.
const MAX_BYTES: u64 = 2 << 30;
const SEAL: &str = ",\n  \"checksum\": \"";

/// A kind of file, in the version that we write.
pub trait Sealed: Serialize + DeserializeOwned {
    const FORMAT: &str;
    const VERSION: u32;

    /// Creates the file and makes it durable.
    fn save(&self, location: &Location) -> Result<()> {
        location.write(&self.encode()?)
    }

    fn load(location: &Location) -> Result<Self> {
        let file = location.open()?;
        if file.length() > MAX_BYTES {
            return Err(damaged!("{location} has {} bytes, over the limit of {MAX_BYTES}", file.length()));
        }
        Self::decode(&file.read_at(0, file.length() as usize)?).map_err(|error| error.context(location.to_string()))
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let head = Head { format: Self::FORMAT.into(), version: Self::VERSION };
        let mut text = serde_json::to_vec_pretty(&File { head, body: self })?;
        text.truncate(text.len() - "\n}".len());
        text.extend(seal_of(&text).bytes());
        Ok(text)
    }

    fn decode(text: &[u8]) -> Result<Self> {
        let garbled = |error: serde_json::Error| damaged!("it is cut or garbled: {}", error.to_string().escape_debug());
        let Head { format, version } = serde_json::from_slice(text).map_err(garbled)?;
        if format != Self::FORMAT {
            return Err(damaged!("its format is {format:?}, not {:?}", Self::FORMAT));
        }
        if version > Self::VERSION {
            bail!("it has version {version}, and this hferry reads up to {}: use a newer hferry", Self::VERSION);
        }
        let (body, seal) = text.split_at(memchr::memmem::rfind(text, SEAL.as_bytes()).unwrap_or(0));
        if seal.trim_ascii_end() != seal_of(body).trim_end().as_bytes() && !cfg!(fuzzing) {
            return Err(damaged!("it does not match its checksum, so it was damaged or edited"));
        }
        serde_json::from_slice(text).map_err(garbled)
    }
}

fn seal_of(text: &[u8]) -> String {
    format!("{SEAL}{:016x}\"\n}}\n", xxh3_64(text))
}

#[derive(Serialize, Deserialize)]
struct Head {
    format: String,
    version: u32,
}

#[derive(Serialize)]
struct File<'a, T> {
    #[serde(flatten)]
    head: Head,
    #[serde(flatten)]
    body: &'a T,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Fault;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        count: u32,
    }

    impl Sealed for Note {
        const FORMAT: &str = "note";
        const VERSION: u32 = 1;
    }

    #[test]
    fn any_change_is_noticed() {
        let text = Note { count: 7 }.encode().unwrap();
        assert_eq!(Note::decode(&text).unwrap(), Note { count: 7 });
        for at in 0..text.len() - 1 {
            let mut changed = text.clone();
            changed[at] ^= 1;
            assert!(matches!(Fault::of(&Note::decode(&changed).unwrap_err()), Some(Fault::Damaged(_))), "{at}");
            assert!(Note::decode(&text[..at]).is_err());
        }
    }

    #[test]
    fn a_later_version_is_no_damage() {
        let error = Note::decode(br#"{"format": "note", "version": 2}"#).unwrap_err();
        assert!(Fault::of(&error).is_none() && error.to_string().contains("newer hferry"));
    }
}
