//! Table and family descriptors. Settings that we do not know travel unchanged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Key;

/// A namespace's settings, such as its quotas.
pub type Properties = BTreeMap<String, String>;

/// The two maps that HBase keeps for a table and for each family.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    #[serde(default)]
    pub attributes: BTreeMap<Key, Key>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub configuration: BTreeMap<String, String>,
}

impl Settings {
    /// HBase 2 keeps configuration among the attributes; HBase 1 and older descriptors keep it apart.
    pub fn get(&self, name: &str) -> Option<&str> {
        match self.attributes.get(name.as_bytes()) {
            Some(value) => str::from_utf8(value).ok(),
            None => self.configuration.get(name).map(String::as_str),
        }
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.trim().parse().ok()
    }

    /// Whether the setting has this value, in any letter case.
    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.configuration.remove(name);
        self.attributes.insert(name.into(), value.into());
    }

    /// Removes the settings whose name matches, and returns them as `NAME=VALUE`.
    pub fn remove_matching(&mut self, matches: impl Fn(&[u8]) -> bool) -> Vec<String> {
        let attributes = self.attributes.extract_if(.., |name, _| matches(name));
        let configuration = self.configuration.extract_if(.., |name, _| matches(name.as_bytes()));
        let configuration = configuration.map(|(name, value)| (Key::from(&*name), Key::from(&*value)));
        attributes.chain(configuration).map(|(name, value)| format!("{name}={value}")).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSchema {
    #[serde(flatten)]
    pub settings: Settings,
    pub families: BTreeMap<Key, FamilySchema>,
}

impl TableSchema {
    /// How the attributes that name a coprocessor begin, in any letter case.
    pub const COPROCESSOR: &str = "coprocessor$";

    pub fn encrypts(&self, family: &Key) -> bool {
        self.families.get(family).is_some_and(|family| family.settings.get("ENCRYPTION").is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FamilySchema {
    #[serde(flatten)]
    pub settings: Settings,
}

impl FamilySchema {
    pub fn retention(&self) -> Retention {
        let settings = &self.settings;
        let count = |name| settings.number(name).and_then(|count| u32::try_from(count).ok());
        let seconds = settings.number("TTL").filter(|&seconds| seconds != -1 && seconds < i32::MAX.into());
        Retention {
            versions: count("VERSIONS").unwrap_or(1),
            min_versions: count("MIN_VERSIONS").unwrap_or(0),
            ttl_millis: seconds.map(|seconds| seconds.saturating_mul(1000)),
            keeps_deleted: settings.is("KEEP_DELETED_CELLS", "TRUE") || settings.is("KEEP_DELETED_CELLS", "TTL"),
            new_version_behavior: settings.is("NEW_VERSION_BEHAVIOR", "true"),
        }
    }
}

/// The settings of a family that decide which cells it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub versions: u32,
    pub min_versions: u32,
    pub ttl_millis: Option<i64>,
    pub keeps_deleted: bool,
    pub new_version_behavior: bool,
}

impl Retention {
    pub const ALL_VERSIONS: u32 = i32::MAX as u32;

    /// What is assumed of a source without a schema: every cell that a reader can see is data.
    pub const UNKNOWN: Retention = Retention {
        versions: Retention::ALL_VERSIONS,
        min_versions: 0,
        ttl_millis: None,
        keeps_deleted: false,
        new_version_behavior: false,
    };

    pub fn is_past_ttl(&self, timestamp: i64, now: i64) -> bool {
        self.ttl_millis.is_some_and(|ttl| timestamp < now.saturating_sub(ttl))
    }

    /// How many versions of a column may be as new as this one, itself included, for it to be kept.
    pub fn rank_limit(&self, timestamp: i64, now: i64) -> u32 {
        if self.is_past_ttl(timestamp, now) { self.min_versions.min(self.versions) } else { self.versions }
    }
}
