//! What can go wrong. No message holds a password.

use std::fmt::Display;

use crate::file::Misread;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("in the configuration: {0}")]
    Config(String),
    #[error("another run is using the database `{0}`")]
    Busy(String),
    /// Going on would lose or damage data.
    #[error("{0}")]
    Refused(String),
    #[error("row {row}{}: {problem}", .column.as_ref().map(|name| format!(", column `{name}`")).unwrap_or_default())]
    Row { row: String, column: Option<String>, problem: String },
    #[error(transparent)]
    File(#[from] Misread),
    #[error("{}", .0.as_database_error().map_or_else(|| .0.to_string(), |error| error.message().into()))]
    Database(sqlx::Error),
    /// For transforms and parsers.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
    #[error("{place}: {cause}")]
    At { place: String, cause: Box<Error> },
}

// Not `#[from]`, which would make a chain of causes say it twice.
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

pub(crate) trait At<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|cause| Error::At { place: place.to_string(), cause: Box::new(cause.into()) })
    }
}

macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::Error::Refused(format!($($message)+))) };
}
pub(crate) use refuse;
