//! What is sold.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{GoodsId, Invalid, Money, input::line};

const MAX_DESCRIPTION_CHARS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, sqlx::FromRow, dao_cache::Dao)]
#[table(name = "goods", local_ttl = "10m", redis_ttl = "1h")]
pub struct Goods {
    #[column(key, auto)]
    pub id: GoodsId,
    #[column(unique)]
    pub sku: String,
    pub name: String,
    /// The list price.
    pub price: Money,
    pub description: Option<String>,
    pub image_url: Option<String>,
}

impl Goods {
    /// Checks every field, and trims the text ones.
    pub fn checked(self) -> Result<Self, Invalid> {
        Invalid::unless_within("price", self.price, Money(0)..=Money::MAX)?;
        if self.description.as_ref().is_some_and(|text| text.chars().count() > MAX_DESCRIPTION_CHARS) {
            return Err(Invalid::new(
                "description",
                format_args!("must have at most {MAX_DESCRIPTION_CHARS} characters"),
            ));
        }
        let image_url = self.image_url.filter(|url| !url.trim().is_empty());
        let image_url = image_url.map(|url| line("image_url", &url, 2000)).transpose()?;
        if image_url
            .as_ref()
            .is_some_and(|url| !["https://", "http://", "/"].iter().any(|start| url.starts_with(start)))
        {
            return Err(Invalid::new("image_url", "must begin with https://, http:// or /"));
        }
        Ok(Self { sku: line("sku", &self.sku, 64)?, name: line("name", &self.name, 200)?, image_url, ..self })
    }
}
