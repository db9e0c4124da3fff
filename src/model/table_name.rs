//! Table names.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde_with::{DeserializeFromStr, SerializeDisplay};

const ALL: &str = "*";

/// `namespace:qualifier`, or the qualifier alone in the default namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct TableName {
    namespace: String,
    qualifier: String,
}

impl TableName {
    pub const DEFAULT_NAMESPACE: &str = "default";

    /// Applies the rules of HBase's TableName, which allow letters and digits of any script.
    pub fn new(namespace: &str, qualifier: &str) -> Result<TableName> {
        let whole = || format!("{namespace}:{qualifier}");
        let word = |c: char| c.is_alphanumeric() || c == '_';
        if namespace.is_empty() || !namespace.chars().all(word) {
            return Err(usage!("{:?} has no valid namespace: use letters, digits and _", whole()));
        }
        if !qualifier.starts_with(word) || !qualifier.chars().all(|c| word(c) || c == '-' || c == '.') {
            return Err(usage!("{:?} is no table name: use letters, digits and _, then also - and .", whole()));
        }
        Ok(TableName { namespace: namespace.into(), qualifier: qualifier.into() })
    }

    /// Another table of the same namespace.
    pub fn sibling(&self, qualifier: &str) -> Result<TableName> {
        TableName::new(&self.namespace, qualifier)
    }

    /// Whether it is `namespace:*`, which a job replaces by the tables of the namespace.
    pub fn is_all(&self) -> bool {
        self.qualifier == ALL
    }

    pub fn meta() -> TableName {
        TableName { namespace: "hbase".into(), qualifier: "meta".into() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn qualifier(&self) -> &str {
        &self.qualifier
    }

    pub fn is_meta(&self) -> bool {
        self.namespace == "hbase" && self.qualifier == "meta"
    }
}

impl FromStr for TableName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<TableName> {
        let (namespace, qualifier) = text.split_once(':').unwrap_or((Self::DEFAULT_NAMESPACE, text));
        // A bare star could be taken for the whole cluster.
        if qualifier == ALL && text != ALL {
            return Ok(TableName { qualifier: ALL.into(), ..TableName::new(namespace, "any")? });
        }
        TableName::new(namespace, qualifier)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.namespace != Self::DEFAULT_NAMESPACE || self.is_all() {
            write!(f, "{}:", self.namespace)?;
        }
        f.write_str(&self.qualifier)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_namespace_is_left_out() {
        assert_eq!("default:t".parse::<TableName>().unwrap(), "t".parse().unwrap());
        assert_eq!("default:t-1.x".parse::<TableName>().unwrap().to_string(), "t-1.x");
        assert_eq!("shop:bücher".parse::<TableName>().unwrap().to_string(), "shop:bücher");
    }

    #[test]
    fn refuses_what_hbase_refuses() {
        for text in ["", ":t", "n:", "a:b:c", ".t", "-t", "a/b", "a,b", "n-s:t", "a b", "*", "n:t*", "*:*"] {
            assert!(text.parse::<TableName>().is_err(), "{text}");
        }
    }
}
