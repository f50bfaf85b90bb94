//! The access limit: a tower layer that a route declares.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    extract::Request,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use futures_util::future::BoxFuture;
use tower::{Layer, Service};

use super::{App, Step, caller};
use crate::{
    domain::{AccountId, Identity},
    shop::{Error, Limiter, Result, Subject},
};

/// The limiter brings the window, the count, and whether nodes count together.
#[derive(Clone)]
pub struct AccessLimit(Arc<Rule>);

#[derive(Clone)]
struct Rule {
    app: App,
    limiter: Limiter,
    needs_login: bool,
    refuse: fn(Error) -> Response,
}

impl AccessLimit {
    /// Needs a login, and counts for each account.
    pub fn per_account(app: &App, limiter: Limiter) -> Self {
        Self(Arc::new(Rule { app: app.clone(), limiter, needs_login: true, refuse: Error::into_response }))
    }

    /// Needs no login, and counts for each client address.
    pub fn per_address(app: &App, limiter: Limiter) -> Self {
        Self(Arc::new(Rule { app: app.clone(), limiter, needs_login: false, refuse: Error::into_response }))
    }

    /// The same counts, with refusals in another protocol's words.
    pub fn refusing_with(&self, refuse: fn(Error) -> Response) -> Self {
        Self(Arc::new(Rule { refuse, ..Rule::clone(&self.0) }))
    }

    /// What the layer does, for a limit that is counted for each account.
    pub async fn admit_buyer(&self, parts: &Parts) -> Result<AccountId> {
        Ok(self.0.admit_account(parts).await?.account_id)
    }
}

impl Rule {
    async fn admit(&self, parts: &mut Parts) -> Result<()> {
        if !self.needs_login {
            return self.limiter.admit(Subject::address(caller::address(&self.app.options, parts), None)).await;
        }
        let identity = self.admit_account(parts).await?;
        parts.extensions.insert(identity);
        Ok(())
    }

    async fn admit_account(&self, parts: &Parts) -> Result<Identity> {
        let identity = caller::identify(&self.app, parts).await?;
        let admitted = self.limiter.admit(Subject::Account(identity.account_id)).await;
        if let Err(refusal) = &admitted
            && let Some(sale) = parts.extensions.get().copied().or_else(|| Step::of(parts).map(|(sale, _)| sale))
        {
            self.app.shop.purchases.refusals.count(sale, refusal);
        }
        admitted.map(|()| identity)
    }
}

impl<S> Layer<S> for AccessLimit {
    type Service = Limited<S>;

    fn layer(&self, inner: S) -> Limited<S> {
        Limited { rule: self.0.clone(), inner }
    }
}

#[derive(Clone)]
pub struct Limited<S> {
    rule: Arc<Rule>,
    inner: S,
}

impl<S> Service<Request> for Limited<S>
where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    /// The inner service is made ready only for a request that was admitted.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let Self { rule, inner } = self.clone();
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            match rule.admit(&mut parts).await {
                Ok(()) => tower::ServiceExt::oneshot(inner, Request::from_parts(parts, body)).await,
                Err(refusal) => Ok((rule.refuse)(refusal)),
            }
        })
    }
}
