//! A form: what was typed, and what is wrong with it, for showing both again.

use std::collections::HashMap;

use askama::Template;
use axum::{
    extract::{FromRequest, Request},
    http::StatusCode,
};

use super::{Answer, Failure, Page};
use crate::{
    shop::{Error, Result},
    web::extract,
};

#[derive(Default)]
pub struct Form {
    values: HashMap<String, String>,
    /// For each wrong field, the key of the text that says why.
    errors: HashMap<String, String>,
}

#[derive(Template)]
#[template(path = "field.html")]
struct Field<'a> {
    name: &'a str,
    kind: &'a str,
    /// Written in a template, never typed by a user.
    attributes: &'static str,
    value: &'a str,
    label: String,
    hint: Option<String>,
    error: Option<String>,
}

impl<S: Sync> FromRequest<S> for Form {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        Ok(Self { values: extract::parse_form(&extract::body(request).await?)?, errors: HashMap::new() })
    }
}

impl Form {
    pub fn of<const N: usize>(values: [(&str, String); N]) -> Self {
        Self { values: values.map(|(name, value)| (name.into(), value)).into(), errors: HashMap::new() }
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.values.insert(name.into(), value);
    }

    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    pub fn find(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Notes these fields as they are first shown, so that saving the form undoes no change made elsewhere meanwhile.
    pub fn remember(&mut self, names: &[&str]) {
        for name in names {
            self.set(&format!("was_{name}"), self.get(name).into());
        }
    }

    pub fn first_shown(&self, name: &str) -> Option<&str> {
        self.find(&format!("was_{name}"))
    }

    /// What the form carries unseen: values named `was_…`.
    pub fn earlier_values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.values.iter().filter(|(name, _)| name.starts_with("was_"))
    }

    /// `None` if it is blank.
    pub fn optional(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.trim().is_empty())
    }

    /// Marks the field if `parse` fails.
    pub fn parse<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let parsed = parse(self.get(name).trim());
        if parsed.is_none() {
            self.fail(name, &format!("invalid-{name}"));
        }
        parsed
    }

    pub fn fail(&mut self, name: &str, text: &str) {
        self.errors.insert(name.into(), text.into());
    }

    /// Puts an error beside its field. One that belongs to no field is passed on.
    pub fn check<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Error::Invalid(invalid)) => self.fail(&invalid.field, &format!("invalid-{}", invalid.field)),
            Err(Error::LoginTaken) => self.fail("login", "login-taken"),
            Err(Error::WrongLogin) => self.fail("password", "wrong-login"),
            Err(Error::SkuTaken) => self.fail("sku", "sku-taken"),
            Err(Error::StockInUse) => self.fail("stock", "stock-in-use"),
            Err(Error::DrawFixed) => ["stock", "ends_at"].into_iter().for_each(|field| self.fail(field, "draw-fixed")),
            Err(other) => return Err(other),
        }
        Ok(None)
    }

    pub fn is_good(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn show(&self, page: &Page, template: &impl Template) -> Answer {
        Ok(page.show_with(if self.is_good() { StatusCode::OK } else { StatusCode::BAD_REQUEST }, template))
    }

    /// The field's HTML. `text` names its label and hint, which fields of one name need not share.
    pub fn field(&self, page: &Page, name: &str, text: &str, kind: &str, attributes: &'static str) -> String {
        let field = Field {
            name,
            kind,
            attributes,
            value: if kind == "password" { "" } else { self.get(name) },
            label: page.word("field", text),
            hint: page.language.text(&format!("hint-{text}"), &[("value", hint_value(page, kind))]),
            error: self.errors.get(name).map(|key| page.t(key)),
        };
        field.render().unwrap_or_default()
    }
}

fn hint_value(page: &Page, kind: &str) -> String {
    if kind == "datetime-local" { page.locale().zone_name() } else { page.locale().currency.code() }.into()
}
