//! Registering and signing in.

use std::{net::IpAddr, time::Duration};

use super::{Error, Limiter, Result, Sessions, Subject, Token, passwords::Passwords};
use crate::{
    domain::{AccountId, ExternalId, Identity, Login, Password, Rate, Role},
    gate::Gate,
    store::{Store, is_duplicate},
};

pub struct AccountOptions {
    pub session_lifetime: Duration,
    pub failed_sign_ins_per_login: Rate,
    pub failed_sign_ins_per_address: Rate,
}

pub struct Accounts {
    store: Store,
    pub sessions: Sessions,
    passwords: Passwords,
    /// Counted for a login and an address together, so that a stranger's guesses lock out only the stranger.
    failures_per_login: Limiter,
    failures_per_address: Limiter,
}

impl Accounts {
    pub fn new(store: Store, gate: &Gate, options: &AccountOptions) -> Self {
        Self {
            sessions: Sessions::new(store.sessions.clone(), gate.clone(), options.session_lifetime),
            store,
            passwords: Passwords::new(),
            failures_per_login: Limiter::shared(gate.clone(), "sign-in", options.failed_sign_ins_per_login),
            failures_per_address: Limiter::shared(gate.clone(), "sign-in-any", options.failed_sign_ins_per_address),
        }
    }

    pub async fn register(&self, login: &Login, password: &Password, role: Role) -> Result<AccountId> {
        password.check_length("password")?;
        let hash = self.passwords.turn().await?.hash(password).await?;
        let inserted = self.store.accounts.insert(login, &hash, role).await;
        inserted.map_err(|error| if is_duplicate(&error) { Error::LoginTaken } else { error.into() })
    }

    pub async fn sign_in(&self, login: &Login, password: &Password, from: IpAddr) -> Result<Token> {
        let limits = [
            (&self.failures_per_login, Subject::address(from, Some(login))),
            (&self.failures_per_address, Subject::address(from, None)),
        ];
        let check = || futures_util::future::try_join_all(limits.map(|(limiter, subject)| limiter.check(subject)));
        check().await?;
        let turn = self.passwords.turn().await?;
        // Again, or guesses sent together would all pass before the first had failed.
        check().await?;
        let credentials = self.store.accounts.credentials(login).await?;
        let (identity, hash) = credentials.map(|found| (found.identity, found.password_hash)).unzip();
        let (matches, turn) = turn.verify(password, hash.flatten()).await?;
        let Some(identity) = identity.filter(|_| matches) else {
            futures_util::future::join_all(limits.map(|(limiter, subject)| limiter.admit(subject))).await;
            return Err(Error::WrongLogin);
        };
        drop(turn);
        self.sessions.start(identity).await
    }

    /// A session for a customer of the merchant's own site.
    pub async fn sign_in_external(&self, external_id: &ExternalId) -> Result<Token> {
        let account_id = self.store.accounts.of_external(external_id).await?;
        self.sessions.start(Identity { account_id, role: Role::Buyer }).await
    }

    /// New buyers without passwords, each with a session. Takes some thousands at a time.
    pub async fn create_load_test_buyers(&self, count: usize) -> Result<Vec<Token>> {
        let accounts = self.store.accounts.insert_for_load_test(count).await?;
        let identity = |account_id: AccountId| (Token::default(), Identity { account_id, role: Role::Buyer });
        let sessions: Vec<(Token, Identity)> = accounts.into_iter().map(identity).collect();
        self.sessions.insert(&sessions).await?;
        Ok(sessions.into_iter().map(|(token, _)| token).collect())
    }
}
