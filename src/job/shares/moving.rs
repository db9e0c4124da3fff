//! A share that moves ranges into an output which the plan has made ready.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::outcomes::TableOutcome;
use super::share::Assignment;
use crate::job::consistent::Taken;
use crate::job::destination::{self, Destination, Route};
use crate::job::journal::Header;
use crate::job::plan::{Piece, Unit};
use crate::job::run::{Lane, run_lanes};
use crate::job::work::{Past, Work};
use crate::job::{Job, Session, Transfer};
use crate::model::KeyRange;
use crate::runtime::Notes;
use crate::sink::{Sink, Staged, Target};
use crate::storage::Location;

/// An output as the plan has left it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Begun {
    pub header: Header,
    pub staged: Option<Staged>,
    /// A file among those that the shares write. Whoever finishes or resumes the job removes it before tidying there.
    pub sign: Option<Location>,
}

/// One transfer, as far as this share has it.
struct Joined {
    table: usize,
    route: Route,
    sign: Location,
    pieces: Mutex<Vec<Piece>>,
    notes: Notes,
    _in_use: (Box<dyn Destination>, Option<Taken>),
}

/// For an output without a folder, the share's own `file` is the sign. `record` returns whether this attempt counts,
/// and so does this.
pub fn run(
    job: &Job,
    tables: &[Assignment],
    file: &Location,
    session: &Session,
    record: impl FnOnce(Vec<TableOutcome>) -> Result<bool>,
) -> Result<bool> {
    let transfers = Vec::from_iter(job.transfers.iter().zip(tables));
    let joined =
        session.resources.each(&transfers, |(transfer, own)| Joined::new(job, transfer, own, file, session))?;
    session.patience.job_started();
    let recorders: Vec<_> = joined.iter().map(|joined| |piece| joined.pieces.lock().push(piece)).collect();
    let lanes = joined.iter().zip(&recorders).map(|(joined, done)| Lane::new(&*joined.route.source, joined, done));
    let units =
        (0..).zip(tables).flat_map(|(table, own)| own.units.iter().map(move |unit| Unit { table, ..unit.clone() }));
    let ends = run_lanes("moving", lanes.collect(), units.collect(), &session.resources);

    let named = |(end, Transfer { input, output }): (Result<()>, &Transfer)| {
        end.with_context(|| format!("{input} to {output}"))
    };
    let moved = ends.into_iter().zip(&job.transfers).try_for_each(named);
    let discard = || joined.iter().try_for_each(|joined| joined.route.target.discard());
    // What cannot be discarded is swept away by the finish.
    moved
        .and_then(|()| joined.iter().try_for_each(|joined| check_sign(&joined.sign)))
        .inspect_err(|_| drop(discard()))?;
    let counts = record(joined.iter().map(Joined::outcome).collect())?;
    if counts { Ok(true) } else { discard().map(|()| false) }
}

impl Joined {
    fn new(job: &Job, transfer: &Transfer, own: &Assignment, file: &Location, session: &Session) -> Result<Joined> {
        let Begun { header, staged, sign } = own.begun.as_ref().context("the share has no output")?;
        let (sign, notes) = (sign.as_ref().unwrap_or(file).clone(), Notes::default());
        check_sign(&sign)?;
        let mut destination = destination::open(job, transfer, session, &notes)?;
        let past = Some(Past { header, is_finished: false });
        let (work, snapshot) = Work::open((job, transfer), past, Some(own.rows()), &*destination, session, &notes)?;
        staged.iter().try_for_each(|staged| destination.take_over(&work, staged))?;
        destination.check(&work, &[])?;
        let route = destination.begin(&work, &[])?;
        Ok(Joined { table: own.table, route, sign, pieces: Mutex::default(), notes, _in_use: (destination, snapshot) })
    }

    fn outcome(&self) -> TableOutcome {
        let pieces = std::mem::take(&mut *self.pieces.lock());
        TableOutcome { table: self.table, pieces, notes: vec![self.notes.so_far()], ..Default::default() }
    }
}

/// Keeps an attempt that outlives its job from adding to it.
impl Target for Joined {
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        check_sign(&self.sign).and_then(|()| self.route.target.open(unit, range))
    }

    fn piece_bytes(&self) -> u64 {
        self.route.target.piece_bytes()
    }

    fn has_checkpoints(&self) -> bool {
        false
    }
}

fn check_sign(sign: &Location) -> Result<()> {
    let causes = "the job is finished, another run has taken it over, or this machine does not see that folder";
    sign.stat()?.map(drop).ok_or_else(|| usage!("{sign} is not there: {causes}"))
}
