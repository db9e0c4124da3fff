//! The kinds of error that have an exit status of their own. Any other error is a plain failure.

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Usage(String),
    /// Data differs or is damaged.
    #[error("{0}")]
    Damaged(String),
    #[error("interrupted")]
    Interrupted,
}

impl Fault {
    /// Finds the kind of an error under any context that callers added.
    pub fn of(error: &anyhow::Error) -> Option<&Fault> {
        error.chain().find_map(|cause| {
            // An I/O error leaves the error that it wraps out of the chain.
            let wrapped = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
            wrapped.map_or_else(|| cause.downcast_ref(), |inner| inner.downcast_ref())
        })
    }
}

/// Marks bad data, so that it stays apart from a failure of the storage under it.
#[cold]
pub fn damage(text: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, Fault::Damaged(text.into()))
}

macro_rules! usage {
    ($($text:tt)*) => { anyhow::Error::new($crate::model::Fault::Usage(format!($($text)*))) };
}

macro_rules! damaged {
    ($($text:tt)*) => { anyhow::Error::new($crate::model::Fault::Damaged(format!($($text)*))) };
}
