//! Settings: flags, each with a fallback in the environment.

use std::{net::SocketAddr, time::Duration};

use clap::Args;
use ipnet::IpNet;
use iso_currency::Currency;
use jiff::tz::TimeZone;
use reqwest::Url;

use super::{
    merchant::{self, http_url},
    prometheus::Metrics,
};
use crate::{domain::Rate, shop, web};

const DEFAULT_DATABASE_CONNECTIONS: u32 = 24;

#[derive(Args)]
#[command(next_help_heading = "Servers")]
pub struct Database {
    /// mysql://user:password@host:3306/database, with ?ssl-mode=VERIFY_IDENTITY for TLS
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// The most connections that this process opens to MySQL
    #[arg(long, env = "SECKILL_DATABASE_CONNECTIONS", value_name = "COUNT", default_value_t = DEFAULT_DATABASE_CONNECTIONS,
        value_parser = clap::value_parser!(u32).range(4..))]
    pub database_connections: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Servers")]
pub struct Stores {
    #[command(flatten)]
    pub database: Database,
    /// redis://:password@host:6379, redis+sentinel://:password@host:26379,host:26379/name or
    /// redis+cluster://:password@host:6379,host:6379; rediss for TLS
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    pub redis_url: String,
}

#[derive(Args)]
#[command(next_help_heading = "Servers")]
pub struct Servers {
    #[command(flatten)]
    pub stores: Stores,
    /// amqp://user:password@host:5672/%2f, with commas between the hosts of a cluster; amqps for TLS
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    pub amqp_url: String,
}

#[derive(Args)]
#[command(next_help_heading = "Site")]
pub struct Site {
    /// The address to serve on
    #[arg(long, env = "SECKILL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Where shoppers reach the shop. Cookies are Secure unless it begins with http://; without it, unless the shop
    /// listens on loopback behind no proxy
    #[arg(long, env = "SECKILL_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    public_url: Option<Url>,
    /// Addresses or networks whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "SECKILL_TRUSTED_PROXIES", value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// The ISO 4217 code of all prices
    #[arg(long, env = "SECKILL_CURRENCY", value_name = "CODE", default_value = "USD", value_parser = currency)]
    currency: Currency,
    /// The name on the shop's pages
    #[arg(long, env = "SECKILL_SHOP_NAME", value_name = "NAME", default_value = "Flash Shop")]
    shop_name: String,
    /// The zone of the times on the shop's pages and in its console, such as Asia/Shanghai
    #[arg(long, env = "SECKILL_TIME_ZONE", value_name = "ZONE", default_value = "UTC", value_parser = time_zone)]
    time_zone: TimeZone,
    /// Refuse new registrations; customers then come through POST /api/admin/sessions
    #[arg(long, env = "SECKILL_CLOSE_REGISTRATION", value_parser = clap::builder::BoolishValueParser::new())]
    close_registration: bool,
    /// A secret that signs buy paths, the same on every node. Without it, one is made and kept in MySQL
    #[arg(long, env = "SECKILL_PATH_KEY", hide_env_values = true, value_name = "SECRET")]
    path_key: Option<String>,
    /// Connections past this many get a 503. It bounds the node's memory
    #[arg(long, env = "SECKILL_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 100_000,
        value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    max_connections: u32,
    /// How long a client may idle, take over a request's head, or leave an answer unread. Keep it above your proxy's
    /// idle timeout
    #[arg(long, env = "SECKILL_CLIENT_TIMEOUT", value_name = "TIME", default_value = "65s", value_parser = time_span)]
    client_timeout: Duration,
    #[command(flatten)]
    pub accounts: Accounts,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    pub payment: merchant::Payment,
    #[command(flatten)]
    webhooks: merchant::Webhooks,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Args)]
#[command(next_help_heading = "Accounts")]
pub struct Accounts {
    /// How long a session lasts after its last use
    #[arg(long, env = "SECKILL_SESSION_LIFETIME", value_name = "TIME", default_value = "2days", value_parser = time_span)]
    session_lifetime: Duration,
    /// Failed sign-ins to one login from one address
    #[arg(long, env = "SECKILL_LIMIT_SIGN_IN", value_name = "RATE", default_value = "10/5m")]
    limit_sign_in: Rate,
    /// Failed sign-ins to any logins from one address
    #[arg(long, env = "SECKILL_LIMIT_SIGN_IN_ADDRESS", value_name = "RATE", default_value = "300/5m")]
    limit_sign_in_address: Rate,
}

#[derive(Args)]
#[command(next_help_heading = "Access limits, written COUNT/WINDOW")]
struct Limits {
    /// Paths for one account, over all nodes
    #[arg(long, env = "SECKILL_LIMIT_PATH", value_name = "RATE", default_value = "5/5s")]
    limit_path: Rate,
    /// Buys by one account, on each node
    #[arg(long, env = "SECKILL_LIMIT_BUY", value_name = "RATE", default_value = "5/5s")]
    limit_buy: Rate,
    /// Result polls by one account, on each node
    #[arg(long, env = "SECKILL_LIMIT_RESULT", value_name = "RATE", default_value = "50/5s")]
    limit_result: Rate,
    /// Registrations from one address, over all nodes
    #[arg(long, env = "SECKILL_LIMIT_REGISTER", value_name = "RATE", default_value = "60/1m")]
    limit_register: Rate,
}

impl Servers {
    pub fn at([database_url, redis_url, amqp_url]: [String; 3]) -> Self {
        let database = Database { database_url, database_connections: DEFAULT_DATABASE_CONNECTIONS };
        Self { stores: Stores { database, redis_url }, amqp_url }
    }
}

impl Accounts {
    pub fn options(&self) -> shop::AccountOptions {
        shop::AccountOptions {
            session_lifetime: self.session_lifetime,
            failed_sign_ins_per_login: self.limit_sign_in,
            failed_sign_ins_per_address: self.limit_sign_in_address,
        }
    }
}

impl Site {
    pub fn public_url(&self) -> Option<Url> {
        let only_local = self.listen.ip().is_loopback() && self.trusted_proxies.is_empty();
        self.public_url.clone().or_else(|| format!("http://{}", self.listen).parse().ok().filter(|_| only_local))
    }

    pub fn set_public_url(&mut self, url: Url) {
        self.public_url = Some(url);
    }

    pub fn shop_options(&self, stored_path_key: &[u8]) -> anyhow::Result<shop::Options> {
        let secret = self.path_key.as_deref().filter(|key| !key.is_empty()).map_or(stored_path_key, str::as_bytes);
        Ok(shop::Options {
            path_key: blake3::derive_key("seckill buy path", secret),
            accounts: self.accounts.options(),
            currency: self.currency.code().into(),
            payment_secret: self.payment.secret()?,
            checkout: self.payment.checkout(self.public_url())?,
            webhooks: self.webhooks.endpoint()?,
        })
    }

    pub fn web_options(&self) -> web::Options {
        web::Options {
            test_checkout: None,
            bounds: web::Bounds { max_connections: self.max_connections as usize, client_timeout: self.client_timeout },
            metered: self.metrics.are_wanted(),
            locale: web::Locale {
                shop_name: self.shop_name.clone(),
                currency: self.currency,
                time_zone: self.time_zone.clone(),
            },
            registration_open: !self.close_registration,
            secure_cookies: self.public_url().is_none_or(|url| url.scheme() != "http"),
            trusted_proxies: self.trusted_proxies.clone(),
            path_limit: self.limits.limit_path,
            buy_limit: self.limits.limit_buy,
            result_limit: self.limits.limit_result,
            registration_limit: self.limits.limit_register,
        }
    }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let single = || text.parse::<std::net::IpAddr>().map(IpNet::from);
    text.parse().or_else(|_| single()).map_err(|_| "write an address or a network, such as 10.0.0.0/8")
}

fn currency(text: &str) -> Result<Currency, &'static str> {
    Currency::from_code(&text.to_ascii_uppercase()).ok_or("write an ISO 4217 code, such as USD or CNY")
}

fn time_zone(text: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(text).map_err(|_| "write a zone of the IANA database, such as Asia/Shanghai")
}

pub fn time_span(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(400 * 86_400);
    humantime::parse_duration(text).ok().filter(|time| allowed.contains(time)).ok_or("write a time from 1s to 400days")
}
