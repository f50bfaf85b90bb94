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

use super::{App, caller};
use crate::{
    domain::Identity,
    shop::{Error, Limiter, Result, Subject, Token},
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

    /// The same counts, with refusals in another form, such as a page.
    pub fn refusing_with(&self, refuse: fn(Error) -> Response) -> Self {
        Self(Arc::new(Rule { refuse, ..Rule::clone(&self.0) }))
    }

    /// Finds whose the token is, and counts a request of theirs.
    pub async fn admit_holder(&self, token: Token) -> Result<Identity> {
        let identity = self.0.app.shop.accounts.sessions.identify(token).await?;
        self.0.limiter.admit(Subject::Account(identity.account_id)).await.map(|()| identity)
    }

    async fn admit(&self, parts: &mut Parts) -> Result<()> {
        if !self.0.needs_login {
            return self.0.limiter.admit(Subject::address(caller::address(&self.0.app.options, parts), None)).await;
        }
        let identity = self.admit_holder(caller::token(parts)?).await?;
        parts.extensions.insert(identity);
        Ok(())
    }
}

impl<S> Layer<S> for AccessLimit {
    type Service = Limited<S>;

    fn layer(&self, inner: S) -> Limited<S> {
        Limited { limit: self.clone(), inner }
    }
}

#[derive(Clone)]
pub struct Limited<S> {
    limit: AccessLimit,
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
        let Self { limit, inner } = self.clone();
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            match limit.admit(&mut parts).await {
                Ok(()) => tower::ServiceExt::oneshot(inner, Request::from_parts(parts, body)).await,
                Err(refusal) => Ok((limit.0.refuse)(refusal)),
            }
        })
    }
}
