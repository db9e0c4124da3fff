//! The files of a plan.
//!
//! ```text
//! FOLDER/round-N/plan.json, share-NUMBER.json, done-NUMBER.json, sorted/
//! ```
//!
//! Only the last round counts. An earlier one has put the input into order, or is of a run that was resumed.

use std::fs::File;
use std::io::{self, BufReader};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3Default;

use super::step::Premises;
use super::{Division, Task};
use crate::format::sealed::Sealed;
use crate::job::{Control, Session};
use crate::runtime::Noted;
use crate::storage::Location;

const ROUND: &str = "round-";
const PLAN: &str = "plan.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Round {
    pub root: Location,
    number: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub stamp: Stamp,
    pub command: String,
    pub task: Task,
    pub division: Division,
    pub premises: Premises,
    pub shares: usize,
    pub tables: Vec<PlannedTable>,
    /// The two sides and the error of each table that only one side of a comparison had.
    pub unpaired: Vec<[String; 3]>,
    /// The identity of the input that this round's shares put into order, if that is all that they do.
    pub ordering: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedTable {
    pub source: String,
    pub notes: Noted,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stamp {
    pub id: Uuid,
    /// Of the binary that made the plan. Another might read the same words otherwise.
    binary: String,
}

/// What a plan and a share begin with in every release.
#[derive(Serialize, Deserialize)]
struct Stamped {
    stamp: Stamp,
}

/// Such a file is read only by the binary that wrote it, so it needs no other version.
pub trait Planned: Serialize + serde::de::DeserializeOwned {
    fn load_own(location: &Location) -> Result<Self> {
        let (planned, own) = (Stamped::load(location)?.stamp.binary, Stamp::new()?.binary);
        if planned != own {
            return Err(usage!(
                "{location} was written by another binary, {planned:?}, than this {own:?}: use that one"
            ));
        }
        <Self as Sealed>::load(location)
    }
}

impl<T: Planned> Sealed for T {
    const FORMAT: &str = "hferry-plan";
    const VERSION: u32 = 1;
}

impl Planned for Stamped {}
impl Planned for Plan {}

impl Stamp {
    pub fn new() -> Result<Stamp> {
        static CHECKSUM: LazyLock<io::Result<u64>> = LazyLock::new(|| {
            let mut hasher = Xxh3Default::new();
            io::copy(&mut BufReader::with_capacity(1 << 18, File::open("/proc/self/exe")?), &mut hasher)?;
            Ok(hasher.digest())
        });
        let checksum = CHECKSUM.as_ref().context("cannot read this binary")?;
        Ok(Stamp { id: Uuid::new_v4(), binary: format!("hferry {} {checksum:016x}", env!("CARGO_PKG_VERSION")) })
    }
}

impl Plan {
    pub fn session(&self, control: &Control) -> Result<Session> {
        self.premises.clone().session(self.task.running(), control)
    }
}

impl Round {
    /// The rounds in a folder, in order, and whether it holds anything else.
    fn list(root: &Location) -> Result<(Vec<Round>, bool)> {
        let entries = root.list_if_present()?;
        let numbers = entries.iter().filter_map(|entry| entry.name.strip_prefix(ROUND)?.parse().ok());
        let mut rounds: Vec<_> = numbers.map(|number| Round { root: root.clone(), number }).collect();
        rounds.sort_by_key(|round| round.number);
        let has_more = rounds.len() < entries.len();
        Ok((rounds, has_more))
    }

    /// Creates nothing. Two jobs in one folder would each finish the other, so only a resume may go on in it.
    pub fn next(root: &Location, goes_on: bool) -> Result<Round> {
        match Round::list(root)? {
            (_, true) => bail!("{root} already exists and is not empty: name a new folder for the plan"),
            (rounds, _) if !rounds.is_empty() && !goes_on => {
                bail!("{root} already holds a plan: finish that, add --resume, or name a new folder")
            }
            (rounds, _) => {
                Ok(Round { root: root.clone(), number: rounds.last().map_or(1, |last| last.number.saturating_add(1)) })
            }
        }
    }

    pub fn last(root: &Location) -> Result<Round> {
        Round::list(root)?
            .0
            .pop()
            .with_context(|| format!("{root} holds no plan: none was made there, or it is finished"))
    }

    /// A finish that was killed may have begun a later one.
    pub fn last_planned(root: &Location) -> Result<Round> {
        for round in Round::list(root)?.0.into_iter().rev() {
            if round.id()?.is_some() {
                return Ok(round);
            }
        }
        Round::last(root)
    }

    /// Of its plan, if it has a whole one.
    pub fn id(&self) -> Result<Option<Uuid>> {
        Ok(Stamped::load_whole(&self.plan_file())?.map(|plan| plan.stamp.id))
    }

    pub fn remove_all(root: &Location) -> Result<()> {
        match Round::list(root)? {
            (rounds, true) => rounds.iter().try_for_each(|round| round.folder().remove()),
            _ => root.remove(),
        }
    }

    pub fn folder(&self) -> Location {
        self.root.join(&format!("{ROUND}{}", self.number))
    }

    pub fn plan_file(&self) -> Location {
        self.folder().join(PLAN)
    }

    pub fn plan(&self) -> Result<Plan> {
        Plan::load_own(&self.plan_file())
    }

    pub fn share_file(&self, number: usize) -> Location {
        self.folder().join(&format!("share-{number}.json"))
    }

    pub fn outcome_file(&self, number: usize) -> Location {
        self.folder().join(&format!("done-{number}.json"))
    }
}
