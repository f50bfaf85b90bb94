//! Every way in which a use case says no.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::domain::{Invalid, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("not signed in")]
    Unauthenticated,
    #[error("the login or the password is wrong")]
    WrongLogin,
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("not found")]
    NotFound,
    #[error("the request is too large")]
    TooLarge,
    #[error("too many requests")]
    RateLimited { retry_after: Duration },
    /// A server is away or a queue is full. What was asked may or may not have happened.
    #[error("a server is not available")]
    Unavailable,
    #[error("the path is not valid")]
    BadPath,
    #[error("{}", .0.word())]
    Refused(Refusal),
    #[error("that login is taken")]
    LoginTaken,
    #[error("other goods have that SKU")]
    SkuTaken,
    #[error("more units than that are reserved or sold")]
    StockInUse,
    #[error("a draw's stock and closing time are fixed from its first entry on")]
    DrawFixed,
    #[error("the order is not unpaid")]
    NotUnpaid,
    #[error("the order is not paid")]
    NotPaid,
    #[error("the order is closed")]
    OrderClosed,
    #[error("the shop has no checkout")]
    NoCheckout,
    #[error("the signature is not valid")]
    BadSignature,
    #[error("that payment was reported with another order or amount")]
    PaymentConflict,
}

/// Logs the cause, at most once a second: in an outage every request has the same one.
pub fn outage(cause: impl Display) -> Error {
    static LAST_LOGGED: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST_LOGGED.lock();
    if last.is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
        *last = Some(Instant::now());
        tracing::warn!(%cause, "unavailable");
    }
    Error::Unavailable
}

macro_rules! outages {
    ($($cause:ty => $label:literal),+ $(,)?) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                outage(format_args!("{}{cause}", $label))
            }
        }
    )+};
}

outages! {
    sqlx::Error => "MySQL: ",
    redis_link::redis::RedisError => "Redis: ",
    crate::queue::Error => "",
    tower_sessions::session::Error => "session: ",
    tokio::time::error::Elapsed => "",
}
