//! Running a transaction: within a time, again after a deadlock, and to its end.

use std::time::Duration;

use tokio::time::timeout;

use super::{Error, Result, error::outage};
use crate::store::is_conflict;

/// Ends the wait for a connection that has silently stalled.
pub const TIMEOUT: Duration = Duration::from_secs(8);
const CONFLICT_RETRIES: usize = 3;

/// One try at a transaction. The database's errors are kept whole, to tell which are worth another.
pub type Attempt<T> = Result<T, Setback>;

#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

impl From<Setback> for Error {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Database(error) => error.into(),
            Setback::Refused(error) => error,
        }
    }
}

/// Runs a transaction, and again if it lost a deadlock.
pub async fn retrying<T, Try: Future<Output = Attempt<T>>>(attempt: impl Fn() -> Try) -> Result<T> {
    let mut retries_left = CONFLICT_RETRIES;
    loop {
        match timeout(TIMEOUT, attempt()).await? {
            Err(Setback::Database(error)) if is_conflict(&error) && retries_left > 0 => retries_left -= 1,
            outcome => return Ok(outcome?),
        }
    }
}

/// Runs `work` to its end even if the caller stops waiting, as a handler does when its client leaves.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(outage)?
}
