//! Who a caller is.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{AccountId, Invalid, input::line, words};

const MAX_NAME_CHARS: usize = 254;

words!(Role { Buyer = "buyer", Admin = "admin" });

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Identity {
    pub account_id: AccountId,
    pub role: Role,
}

#[derive(Clone, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Account {
    pub id: AccountId,
    pub login: Option<String>,
    pub external_id: Option<String>,
    pub role: Role,
    pub blocked: bool,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: time::OffsetDateTime,
}

impl Account {
    pub fn name(&self) -> &str {
        self.login.as_deref().or(self.external_id.as_deref()).unwrap_or_default()
    }
}

/// A name, e-mail address or phone number, in the one spelling that is stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Login(String);

impl Login {
    pub fn new(typed: &str) -> Result<Self, Invalid> {
        // Pasting brings these along, and nobody can see them.
        let typed = typed.replace(
            ['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202c}', '\u{202d}', '\u{2060}', '\u{feff}'],
            "",
        );
        // Through upper case and back, so that ß and SS, or σ and ς, end up the same.
        let folded =
            typed.nfkc().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
        line("login", &folded.nfkc().collect::<String>(), MAX_NAME_CHARS).map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a merchant's own site calls its customer. Letter case matters.
pub struct ExternalId(String);

impl ExternalId {
    pub fn new(given: &str) -> Result<Self, Invalid> {
        line("external_id", given, MAX_NAME_CHARS).map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Never printed.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Password(String);

impl Password {
    pub fn new(typed: &str) -> Self {
        Self(typed.into())
    }

    pub fn check_length(&self, field: &str) -> Result<(), Invalid> {
        let fits = (8..=256).contains(&self.0.chars().count());
        fits.then_some(()).ok_or_else(|| Invalid::new(field, "must have from 8 to 256 characters"))
    }

    /// The same on keyboards that compose accents differently.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.nfc().collect::<String>().into_bytes()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(…)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_width_and_surrounding_spaces_do_not_change_a_login() {
        for (typed, stored) in [
            ("  Ada@Example.COM ", "ada@example.com"),
            ("\u{3000}１３８００１３８０００", "13800138000"),
            ("STRAẞE", "strasse"),
            ("Straße", "strasse"),
            ("\u{feff}bu\u{200b}yer", "buyer"),
            ("Jose\u{301}", "josé"),
        ] {
            assert_eq!(Login::new(typed).unwrap().as_str(), stored);
        }
        assert_eq!(Login::new("ΟΔΟΣ"), Login::new("οδος"));
        assert_ne!(Login::new("josé"), Login::new("jose"));
    }

    #[test]
    fn empty_long_and_multi_line_logins_are_refused() {
        for typed in ["", "  ", "a\nb", &"x".repeat(255)] {
            assert_eq!(Login::new(typed).unwrap_err().field, "login");
        }
    }
}
