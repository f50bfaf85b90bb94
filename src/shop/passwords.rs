//! argon2id. A hash takes 19 MiB and a core for tens of milliseconds, so few run at once and few may wait.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
    time::timeout,
};

use super::{Result, error::outage};
use crate::domain::Password;

const MAX_WAITING: usize = 1000;
const MAX_WAIT: Duration = Duration::from_secs(8);

/// Checked when there is no such account, so that the answer takes as long as for a wrong password.
static DECOY: LazyLock<String> = LazyLock::new(|| hash(&rand::random::<[u8; 32]>()));

pub struct Passwords {
    turns: Arc<Semaphore>,
    waiting: Semaphore,
}

/// The right to compute one hash. It ends with the computation, even if the caller has left by then.
pub struct Turn(OwnedSemaphorePermit);

impl Passwords {
    pub fn new() -> Self {
        // Half of the cores at most. The rest are for selling.
        let turns = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 16));
        Self { turns: Arc::new(Semaphore::new(turns)), waiting: Semaphore::new(MAX_WAITING) }
    }

    pub async fn turn(&self) -> Result<Turn> {
        let _place = self.waiting.try_acquire().map_err(|_| outage("too many sign-ins are waiting"))?;
        let turn = timeout(MAX_WAIT, self.turns.clone().acquire_owned()).await.ok().and_then(|turn| turn.ok());
        turn.map(Turn).ok_or_else(|| outage("a sign-in waited too long for its turn"))
    }
}

impl Turn {
    pub async fn hash(self, password: &Password) -> Result<String> {
        let password = password.to_bytes();
        Ok(self.run(move || hash(&password)).await?.0)
    }

    /// Gives the turn back, so that a failure can be counted before the next guess begins.
    pub async fn verify(self, password: &Password, stored: Option<String>) -> Result<(bool, Self)> {
        let password = password.to_bytes();
        let verify = move || {
            let parsed = PasswordHash::new(stored.as_ref().unwrap_or_else(|| &DECOY));
            parsed.is_ok_and(|parsed| Argon2::default().verify_password(&password, &parsed).is_ok())
        };
        self.run(verify).await
    }

    async fn run<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> Result<(T, Self)> {
        spawn_blocking(move || (work(), Self(self.0))).await.map_err(outage)
    }
}

fn hash(password: &[u8]) -> String {
    Argon2::default().hash_password(password).expect("the default parameters are valid").to_string()
}
