//! Registering, signing in, passwords and blocking.

use std::{net::IpAddr, time::Duration};

use futures_util::future::{join_all, try_join_all};

use super::{Error, Limiter, Result, Sessions, Subject, Token, passwords::Passwords, sessions, transaction::retrying};
use crate::{
    domain::{Account, AccountId, ExternalId, Identity, Invalid, Login, Page, Password, Rate, Role},
    gate::Gate,
    store::{AccountChange, Credentials, Store, is_duplicate},
};

const BLOCKED: Error = Error::Forbidden("this account is blocked");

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
        let inserted = self.store.accounts.insert(login, &self.hash("password", password).await?, role).await;
        inserted.map_err(|error| if is_duplicate(&error) { Error::LoginTaken } else { error.into() })
    }

    async fn hash(&self, field: &str, password: &Password) -> Result<String> {
        password.check_length(field)?;
        self.passwords.turn().await?.hash(password).await
    }

    pub async fn sign_in(&self, login: &Login, password: &Password, from: IpAddr) -> Result<Token> {
        self.start_session(self.verify(login, password, from).await?).await
    }

    async fn verify(&self, login: &Login, password: &Password, from: IpAddr) -> Result<Credentials> {
        let limits = [
            (&self.failures_per_login, Subject::address(from, Some(login))),
            (&self.failures_per_address, Subject::address(from, None)),
        ];
        let check = || try_join_all(limits.map(|(limiter, subject)| limiter.check(subject)));
        check().await?;
        let turn = self.passwords.turn().await?;
        // Again, or guesses sent together would all pass before the first had failed.
        check().await?;
        let credentials = self.store.accounts.credentials(login).await?;
        let hash = credentials.as_ref().and_then(|found| found.password_hash.clone());
        let (matches, _turn) = turn.verify(password, hash).await?;
        let Some(credentials) = credentials.filter(|_| matches) else {
            join_all(limits.map(|(limiter, subject)| limiter.admit(subject))).await;
            return Err(Error::WrongLogin);
        };
        Ok(credentials)
    }

    /// A session for a customer of the merchant's own site.
    pub async fn sign_in_external(&self, external_id: &ExternalId) -> Result<Token> {
        self.start_session(self.store.accounts.of_external(external_id).await?).await
    }

    async fn start_session(&self, credentials: Credentials) -> Result<Token> {
        if credentials.blocked {
            return Err(BLOCKED);
        }
        let token = self.sessions.start(credentials.identity).await?;
        // A new password or a block that came meanwhile has ended the account's sessions, but not this one.
        if !self.store.accounts.still_has(&credentials).await? {
            self.sessions.end(token).await?;
            return Err(Error::WrongLogin);
        }
        Ok(token)
    }

    /// Ends every session of the account but `token`.
    pub async fn change_password(&self, token: Token, current: &Password, new: &Password, from: IpAddr) -> Result<()> {
        let account = self.get(self.sessions.identify(token).await?.account_id).await?;
        let login = account.login.ok_or(Error::Forbidden("this account has no password"))?;
        new.check_length("new_password")?;
        let verified = self.verify(&Login::new(&login)?, current, from).await.map_err(|error| match error {
            Error::WrongLogin => Invalid::new("current_password", "is wrong").into(),
            other => other,
        })?;
        // An operator's reset that comes meanwhile must stand: the current password may have been stolen.
        let change = AccountChange::PasswordHash {
            new: self.hash("new_password", new).await?,
            replacing: verified.password_hash,
        };
        self.change(account.id, &change, Some(token)).await
    }

    /// Ends every session of the account.
    pub async fn reset_password(&self, id: AccountId, password: &Password) -> Result<()> {
        self.get(id).await?.login.ok_or(Error::Forbidden("this account has no login to go with a password"))?;
        let change = AccountChange::PasswordHash { new: self.hash("password", password).await?, replacing: None };
        self.change(id, &change, None).await
    }

    /// Blocking ends the account's sessions and leaves its orders as they are.
    pub async fn set_blocked(&self, id: AccountId, blocked: bool, by: AccountId) -> Result<Account> {
        if blocked && id == by {
            return Err(Error::Forbidden("an admin cannot block their own account"));
        }
        if self.get(id).await?.blocked != blocked {
            self.change(id, &AccountChange::Blocked(blocked), None).await?;
        }
        self.get(id).await
    }

    async fn change(&self, id: AccountId, change: &AccountChange, keep: Option<Token>) -> Result<()> {
        retrying(|| async move {
            let mut tx = self.store.begin().await?;
            self.store.accounts.change_in(&mut tx, id, change).await?.then_some(()).ok_or(Error::Unauthenticated)?;
            self.store.sessions.delete_others_in(&mut tx, id, keep.map(sessions::hash)).await?;
            Ok(tx.commit().await?)
        })
        .await
    }

    pub async fn get(&self, id: AccountId) -> Result<Account> {
        self.store.accounts.get(id).await?.ok_or(Error::NotFound)
    }

    pub async fn named(&self, login: Option<&Login>, external_id: Option<&ExternalId>) -> Result<Account> {
        self.store.accounts.named(login, external_id).await?.ok_or(Error::NotFound)
    }

    /// Newest first. `text` is an id, or the beginning of a login or an external id.
    pub async fn search(&self, text: Option<&str>, before: u64, limit: u32) -> Result<Page<Account>> {
        Ok(Page::of(self.store.accounts.search(text, before, limit + 1).await?, limit, |account| account.id.0))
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
