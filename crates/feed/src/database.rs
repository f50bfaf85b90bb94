//! Where a database is, and connecting to it.

use std::{fmt, time::Duration};

use serde::Deserialize;
use serde_json::Value as Json;
use sqlx::{
    AssertSqlSafe, ConnectOptions, MySqlConnection,
    mysql::{MySqlConnectOptions, MySqlSslMode},
};
use url::Url;

use crate::{Result, error::At, read};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A reader waits for its writers, and a server would give up on it after a minute.
const SESSION: &str = "SET SESSION net_write_timeout = 3600, wait_timeout = 86400";
/// Errors and never truncation, whatever the server's own mode. Zero dates and an id of 0 are values like any other.
const WRITING: &str = "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', \
    sql_quote_show_create = 1, autocommit = 1; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";

#[derive(Clone, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct Database(MySqlConnectOptions);

impl TryFrom<Json> for Database {
    type Error = &'static str;

    fn try_from(entry: Json) -> Result<Self, Self::Error> {
        let field = |name: &str| {
            entry
                .get(name)
                .filter(|value| !value.is_null())
                .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
        };
        let mut options = match (entry.as_str().map(String::from).or_else(|| field("url")), field("host")) {
            (Some(url), _) => from_url(&url).ok_or(
                "write mysql://user:password@host:3306/database or its JDBC form, with / ? # @ and % in a password percent-encoded",
            )?,
            (None, Some(host)) => {
                let port = field("port").map_or(Ok(3306), |port| port.parse()).map_err(|_| "the port is no number")?;
                MySqlConnectOptions::new().host(&host).port(port)
            }
            (None, None) => return Err("give a url, or a host"),
        };
        if let Some(name) = field("username").or_else(|| field("user")) {
            options = options.username(&name);
        }
        if let Some(password) = field("password").filter(|password| !password.is_empty()) {
            options = options.password(&password);
        }
        match (options.get_database(), field("db_name")) {
            (None, None) => return Err("name the database in the url, or as db_name"),
            (None, Some(name)) => options = options.database(&name),
            (Some(in_url), Some(name)) if in_url != name => return Err("the url and db_name name different databases"),
            _ => {}
        }
        // Every session speaks utf8mb4 and UTC, so that text and TIMESTAMPs mean the same on all servers.
        let options = options.charset("utf8mb4").timezone("+00:00".to_owned()).pipes_as_concat(false);
        Ok(Self(options.disable_statement_logging()))
    }
}

fn from_url(text: &str) -> Option<MySqlConnectOptions> {
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).ok()?;
    // An @ further on is what remains of a password that was taken for host and path.
    if !["mysql", "mariadb"].contains(&url.scheme()) || url.path().contains('@') || url.fragment().is_some() {
        return None;
    }
    let mut options = MySqlConnectOptions::from_url(&url).ok()?;
    let option = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
    if url.query_pairs().any(|(key, _)| key.contains('@')) {
        return None;
    }
    if let Some(user) = option("user") {
        options = options.username(&user);
    }
    if let Some(password) = option("password") {
        options = options.password(&password);
    }
    let is = |name: &str, value: &str| option(name).is_some_and(|found| found.eq_ignore_ascii_case(value));
    Some(match option("sslMode") {
        Some(mode) => options.ssl_mode(mode.parse().ok()?),
        None if is("useSSL", "false") => options.ssl_mode(MySqlSslMode::Disabled),
        None if is("verifyServerCertificate", "true") => options.ssl_mode(MySqlSslMode::VerifyCa),
        None if is("useSSL", "true") || is("requireSSL", "true") => options.ssl_mode(MySqlSslMode::Required),
        None => options,
    })
}

impl Database {
    pub fn name(&self) -> &str {
        self.0.get_database().unwrap_or_default()
    }

    /// For a user's own SELECT, which keeps the server's SQL mode and cannot write.
    pub async fn reader(&self) -> Result<MySqlConnection> {
        self.connect("SET SESSION TRANSACTION READ ONLY").await
    }

    pub async fn writer(&self) -> Result<MySqlConnection> {
        self.connect(WRITING).await
    }

    async fn connect(&self, settings: &str) -> Result<MySqlConnection> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.0.connect());
        let mut db = connecting.await.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()))).at(self)?;
        execute(&mut db, format!("{SESSION}; {settings}")).await.at(self)?;
        Ok(db)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.0.get_host(), self.0.get_port(), self.name())
    }
}

/// For statements of names that went through [`quote`], and of SQL from the configuration. Returns the rows affected.
pub(crate) async fn execute(db: &mut MySqlConnection, sql: impl Into<String>) -> Result<u64> {
    Ok(sqlx::raw_sql(AssertSqlSafe(sql.into())).execute(db).await?.rows_affected())
}

pub(crate) fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<String>>().join(separator)
}

/// Asks the server, since one database can be reached under many names.
pub(crate) async fn are_one(one: &mut MySqlConnection, other: &mut MySqlConnection) -> Result<bool> {
    let lock = format!("SHA2(CONCAT('{:x}', DATABASE()), 224)", rand::random::<u64>());
    execute(one, format!("DO GET_LOCK({lock}, 0)")).await?;
    let is_held = read::number(other, &format!("SELECT IS_USED_LOCK({lock}) IS NOT NULL"), &[]).await?;
    execute(one, format!("DO RELEASE_LOCK({lock})")).await?;
    Ok(is_held == 1)
}
