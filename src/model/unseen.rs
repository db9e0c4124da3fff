//! What a table may have had that the way to it did not show.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unseen {
    Tags,
    DeletedCells,
    /// Without it there is no telling whether a cell past its family's TTL is still data.
    MinVersions,
    Settings,
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Unseen::Tags => "cell tags (TTL, ACL, visibility)",
            Unseen::DeletedCells => "the deleted cells that a family keeps",
            Unseen::MinVersions => "MIN_VERSIONS",
            Unseen::Settings => "most other settings of the table and its families",
        })
    }
}
