//! Settings for the merchant's own systems: the checkout and the receiver of webhooks.

use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use reqwest::Url;

use crate::shop::{Checkout, Endpoint, Secret};

#[derive(Args)]
#[command(next_help_heading = "Payment")]
pub struct Payment {
    /// Where "Pay" sends a buyer. With it, new sales give 15 minutes to pay unless they say otherwise
    #[arg(long, env = "SECKILL_CHECKOUT_URL", value_name = "URL", value_parser = http_url)]
    pub checkout_url: Option<Url>,
    /// Signs links to the checkout, and its callbacks. Without it the callback is off
    #[arg(long, env = "SECKILL_PAYMENT_SECRET", hide_env_values = true, value_name = "whsec_…")]
    pub payment_secret: Option<String>,
    /// How long expiry waits after the callback was out of reach, for the provider's retries
    #[arg(long, env = "SECKILL_EXPIRY_GRACE", value_name = "TIME", default_value = "10m", value_parser = super::settings::time_span)]
    expiry_grace: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Webhooks, set alike on every process")]
pub struct Webhooks {
    /// Where paid and refunded orders are sent
    #[arg(long, env = "SECKILL_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    webhook_url: Option<String>,
    /// Signs them
    #[arg(long, env = "SECKILL_WEBHOOK_SECRET", hide_env_values = true, value_name = "whsec_…")]
    webhook_secret: Option<String>,
}

impl Payment {
    pub fn secret(&self) -> anyhow::Result<Option<Secret>> {
        secret("SECKILL_PAYMENT_SECRET", self.payment_secret.as_deref())
    }

    pub fn checkout(&self, public_url: Option<Url>) -> anyhow::Result<Option<Checkout>> {
        let Some(url) = self.checkout_url.clone() else { return Ok(None) };
        self.secret()?.context("a checkout needs SECKILL_PAYMENT_SECRET")?;
        let shop_url = public_url.context("a checkout needs SECKILL_PUBLIC_URL, to send buyers back to")?;
        Ok(Some(Checkout { url, shop_url, expiry_grace: self.expiry_grace }))
    }
}

impl Webhooks {
    pub fn endpoint(&self) -> anyhow::Result<Option<Endpoint>> {
        let Some(url) = self.webhook_url.as_deref().filter(|url| !url.is_empty()) else { return Ok(None) };
        let url = http_url(url).map_err(anyhow::Error::msg).context("SECKILL_WEBHOOK_URL")?;
        let secret = secret("SECKILL_WEBHOOK_SECRET", self.webhook_secret.as_deref())?;
        Ok(Some(Endpoint::new(url, secret.context("webhooks need SECKILL_WEBHOOK_SECRET")?)?))
    }
}

/// Not a clap parser, because clap's errors repeat the value.
fn secret(name: &str, text: Option<&str>) -> anyhow::Result<Option<Secret>> {
    match text.filter(|text| !text.is_empty()).map(Secret::parse) {
        Some(None) => {
            bail!("{name} must be whsec_ and at least 16 bytes in base64: echo whsec_$(openssl rand -base64 32)")
        }
        parsed => Ok(parsed.flatten()),
    }
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("write a URL that begins with https:// or http://")
}
