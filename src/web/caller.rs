//! Who is calling, and from where.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::{
    extract::FromRequestParts,
    http::{
        HeaderMap, HeaderValue,
        header::{AUTHORIZATION, COOKIE, HOST, ORIGIN},
        request::Parts,
    },
};
use ipnet::IpNet;
use tower_sessions::cookie::{Cookie, SameSite};

use super::{App, Options};
use crate::{
    domain::{AccountId, Identity, Role},
    shop::{Error, Result, Token},
};

pub const SESSION_COOKIE: &str = "seckill_session";
/// The longest that browsers allow. The store decides when a session ends, so the cookie need not be sent again.
const COOKIE_DAYS: i64 = 400;

/// The other end of the connection.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// The client's address, seen through the trusted proxies.
pub struct Address(pub IpAddr);

/// A session's token that needs no proof against cross-site requests, or has passed it.
pub struct Presented(pub Token);

/// Anyone who is signed in.
pub struct Buyer(pub AccountId);

pub struct Admin(pub AccountId);

pub async fn identify(app: &App, parts: &Parts) -> Result<Identity> {
    match parts.extensions.get::<Identity>() {
        Some(known) => Ok(*known),
        None => app.shop.accounts.sessions.identify(token(parts)?).await,
    }
}

pub fn token(parts: &Parts) -> Result<Token> {
    let text = match bearer(&parts.headers) {
        Some(text) => text,
        None => {
            let text = cookie(&parts.headers, SESSION_COOKIE).ok_or(Error::Unauthenticated)?;
            if !parts.method.is_safe() && is_cross_site(&parts.headers) {
                return Err(Error::Forbidden("another site cannot make changes with the session cookie"));
            }
            text
        }
    };
    text.parse().map_err(|_| Error::Unauthenticated)
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Other cookies of the same host may hold any bytes.
    let pairs = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    let mut values = pairs.filter_map(|pair| pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    str::from_utf8(values.next()?).ok()
}

/// Browsers say where a request comes from. A client that says nothing is no browser, and has no victim's cookie.
pub fn is_cross_site(headers: &HeaderMap) -> bool {
    let text = |value: &HeaderValue| value.to_str().unwrap_or_default().to_owned();
    match (headers.get("sec-fetch-site"), headers.get(ORIGIN)) {
        (Some(site), _) => site != "same-origin" && site != "none",
        (None, Some(origin)) => {
            text(origin).split_once("://").is_none_or(|(_, host)| headers.get(HOST).is_none_or(|own| own != host))
        }
        (None, None) => false,
    }
}

/// `None` removes the cookie.
pub fn session_cookie(options: &Options, token: Option<Token>) -> String {
    let cookie = Cookie::build((SESSION_COOKIE, token.map(|token| token.to_string()).unwrap_or_default()));
    let cookie = cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(options.secure_cookies);
    cookie.max_age(time::Duration::days(if token.is_some() { COOKIE_DAYS } else { 0 })).to_string()
}

pub fn address(options: &Options, parts: &Parts) -> IpAddr {
    let peer = parts.extensions.get::<Peer>().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.0);
    through_proxies(peer, &parts.headers, &options.trusted_proxies)
}

/// Each proxy appends the address that it saw, so only the entries that trusted ones appended can be believed.
fn through_proxies(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    let hops = headers.get_all("x-forwarded-for").iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let mut hops = hops.rev().map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse::<IpAddr>().or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()
    });
    let mut client = peer.to_canonical();
    while trusted.iter().any(|network| network.contains(&client))
        && let Some(Some(hop)) = hops.next()
    {
        client = hop.to_canonical();
    }
    client
}

impl FromRequestParts<App> for Address {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(address(&app.options, parts)))
    }
}

impl FromRequestParts<App> for Presented {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        token(parts).map(Self)
    }
}

impl FromRequestParts<App> for Buyer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(identify(app, parts).await?.account_id))
    }
}

impl FromRequestParts<App> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        match identify(app, parts).await? {
            Identity { account_id, role: Role::Admin } => Ok(Self(account_id)),
            Identity { role: Role::Buyer, .. } => Err(Error::Forbidden("this needs an admin's session")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarded_addresses_count_only_as_far_as_trusted_proxies_wrote_them() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, client) in [
            ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
            ("10.0.0.1", "198.51.100.7", "198.51.100.7"),
            ("::ffff:10.0.0.1", "203.0.113.9, 198.51.100.7:4711, 10.0.0.2", "198.51.100.7"),
            ("10.0.0.1", "203.0.113.9, unknown", "10.0.0.1"),
        ] {
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())]);
            assert_eq!(through_proxies(peer.parse().unwrap(), &headers, &trusted).to_string(), client);
        }
    }
}
