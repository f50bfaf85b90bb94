//! What every template is given: its language, and the shop's way of writing things.

use std::{borrow::Borrow, convert::Infallible, fmt::Display};

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::{
        HeaderValue, StatusCode, Uri,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, VARY, X_CONTENT_TYPE_OPTIONS},
        request::Parts,
    },
    response::{Html, IntoResponse, Response},
};
use time::OffsetDateTime;

use super::{Answer, Language, Locale, assets, locale::grouped};
pub use crate::domain::unix_ms;
use crate::{
    domain::Money,
    shop::Error,
    web::{App, caller, snapshots::BRIEFLY},
};

pub const LANGUAGE_COOKIE: &str = "language";
const POLICY: &str = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; img-src 'self' https:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Page {
    pub app: App,
    pub language: Language,
    /// Whether the visitor picked the language, so that links to public pages must name it.
    chosen: bool,
    uri: Uri,
}

/// A page that caches may share. It is made from the address and `Accept-Language` alone, never from a cookie.
pub struct PublicPage(pub Page);

impl FromRequestParts<App> for Page {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self::new(app, parts))
    }
}

impl FromRequestParts<App> for PublicPage {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self(Page::preferring(app, parts, None)))
    }
}

impl PublicPage {
    pub fn show(&self, template: &impl Template) -> Answer {
        let mut response = self.0.show(template)?;
        if response.status() == StatusCode::OK {
            response.headers_mut().insert(CACHE_CONTROL, BRIEFLY);
            response.headers_mut().insert(VARY, HeaderValue::from_static("Accept-Language, Accept-Encoding"));
        }
        Ok(response)
    }
}

impl Page {
    pub fn new(app: &App, parts: &Parts) -> Self {
        Self::preferring(app, parts, caller::cookie(&parts.headers, LANGUAGE_COOKIE))
    }

    fn preferring(app: &App, parts: &Parts, remembered: Option<&str>) -> Self {
        let chosen = parameter(&parts.uri, "lang").as_deref().or(remembered).and_then(Language::from_tag);
        let language = chosen.unwrap_or_else(|| Language::of_browser(&parts.headers));
        Self { app: app.clone(), language, chosen: chosen.is_some(), uri: parts.uri.clone() }
    }

    pub fn show(&self, template: &impl Template) -> Answer {
        Ok(self.show_with(StatusCode::OK, template))
    }

    pub fn show_with(&self, status: StatusCode, template: &impl Template) -> Response {
        let Ok(html) = template.render() else { return Error::Unavailable.into_response() };
        let headers = [
            (CACHE_CONTROL, "no-store"),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
        ];
        (status, headers.map(|(name, value)| (name, HeaderValue::from_static(value))), Html(html)).into_response()
    }

    pub fn locale(&self) -> &Locale {
        &self.app.options.locale
    }

    pub fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    /// A parameter of the query, unless it is blank.
    pub fn parameter(&self, name: &str) -> Option<String> {
        parameter(&self.uri, name)
    }

    /// This page's address with one parameter replaced.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        let others = form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(others.filter(|(other, _)| other != name && other != "done"))
            .append_pair(name, &value.to_string());
        format!("{}?{}", self.uri.path(), query.finish())
    }

    pub fn switch_link(&self) -> String {
        let tag = self.language.other().tag();
        format!("/language/{tag}?next={}", encode(&self.with("lang", tag)))
    }

    /// What to put after the path of a public page.
    pub fn public_query(&self) -> String {
        if self.chosen { format!("?lang={}", self.language.tag()) } else { String::new() }
    }

    /// Comes back to this page afterwards, unless it is the way in itself.
    pub fn sign_in_link(&self) -> String {
        match self.uri.path() {
            "/login" | "/register" => self.target().replacen("/register", "/login", 1),
            path => format!("/login?next={}", encode(&format!("{path}{}", self.public_query()))),
        }
    }

    /// Whether this page is in that part of the console.
    pub fn is_section(&self, section: &str) -> bool {
        self.uri.path().split('/').nth(2).unwrap_or("sales") == section
    }

    pub fn notice(&self) -> Option<String> {
        self.language.text(&format!("done-{}", self.parameter("done")?), &[])
    }

    pub fn t(&self, key: impl Display) -> String {
        self.text(key, &[])
    }

    /// A text with one gap, `$value`.
    pub fn t_with(&self, key: impl Display, value: impl Display) -> String {
        self.text(key, &[("value", value.to_string())])
    }

    /// The text for one of our words, such as a status.
    pub fn word(&self, kind: &str, word: impl Display) -> String {
        self.t(format_args!("{kind}-{word}"))
    }

    fn text(&self, key: impl Display, arguments: &[(&'static str, String)]) -> String {
        self.language.text(&key.to_string(), arguments).unwrap_or_else(|| format!("⟦{key}⟧"))
    }

    pub fn money(&self, money: impl Borrow<Money>) -> String {
        self.locale().money(*money.borrow())
    }

    pub fn number(&self, number: impl Display) -> String {
        grouped(number)
    }

    pub fn time(&self, time: &OffsetDateTime) -> String {
        self.locale().time(*time, &self.t("time-pattern"))
    }

    pub fn duration(&self, seconds: &u32) -> String {
        let (unit, length) = [("hours", 3600), ("minutes", 60)]
            .into_iter()
            .find(|(_, length)| seconds.is_multiple_of(*length))
            .unwrap_or(("seconds", 1));
        self.t_with(unit, seconds / length)
    }

    pub fn unix_ms(&self, time: &OffsetDateTime) -> i64 {
        unix_ms(*time)
    }

    pub fn asset(&self, name: &str) -> String {
        assets::url(name)
    }

    pub fn picture(&self, goods: &crate::domain::Goods) -> String {
        goods.image_url.clone().unwrap_or_else(|| assets::url("parcel.svg"))
    }
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(found, value)| found == name && !value.trim().is_empty()).map(|(_, value)| value.into_owned())
}

pub fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
