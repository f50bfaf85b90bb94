//! Delivering events to the merchant.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, header::CONTENT_TYPE, redirect::Policy};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Error, Result, Secret};
use crate::store::{Store, Webhook};

const INTERVAL: Duration = Duration::from_millis(250);
const MAX_IN_FLIGHT: usize = 16;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// After this long, a webhook whose sender has died is sent by another.
const LEASE: Duration = Duration::from_secs(20);
/// The pauses after each failed attempt. They add up to about three days.
const BACK_OFF_S: [u64; 11] = [5, 30, 120, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 86_400];

/// A URL that is sent signed JSON.
#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    url: Url,
    secret: Secret,
}

/// Without `tls` it is for a server next door, on a machine that may have no root certificates.
pub fn http_client(tls: bool) -> ClientBuilder {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs no large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().redirect(Policy::none());
    if tls { client } else { client.tls_certs_only([]).no_proxy() }
}

impl Endpoint {
    pub fn new(url: Url, secret: Secret) -> reqwest::Result<Self> {
        Ok(Self { client: http_client(url.scheme() == "https").timeout(REQUEST_TIMEOUT).build()?, url, secret })
    }

    /// The error has neither the URL, which may hold a secret, nor the answer, which may repeat an address.
    pub async fn send(&self, id: &str, body: String) -> Result<(), String> {
        let request = self.client.post(self.url.clone()).headers(self.secret.sign(id, &body));
        match request.header(CONTENT_TYPE, "application/json").body(body).send().await {
            Ok(answer) if answer.status().is_success() => Ok(()),
            Ok(answer) => Err(format!("HTTP {}", answer.status())),
            Err(error) => Err(format!("{:#}", anyhow::Error::new(error.without_url()))),
        }
    }
}

/// Runs until dropped. It holds no lock and no connection while it waits for the receiver.
pub(super) async fn deliver(store: Store, endpoint: Endpoint) {
    let mut sending = JoinSet::new();
    loop {
        while sending.try_join_next().is_some() {}
        let room = MAX_IN_FLIGHT - sending.len();
        if room == 0 {
            sending.join_next().await;
            continue;
        }
        let claim = async { Ok::<Vec<Webhook>, Error>(timeout(LEASE, store.webhooks.claim(room, LEASE)).await??) };
        let due = claim.await.unwrap_or_default();
        let idle = due.len() < room;
        for webhook in due {
            sending.spawn(timeout(LEASE, attempt(store.clone(), endpoint.clone(), webhook)));
        }
        if idle {
            sleep(INTERVAL).await;
        }
    }
}

async fn attempt(store: Store, endpoint: Endpoint, webhook: Webhook) -> Result<()> {
    let Err(error) = endpoint.send(&webhook.message_id, webhook.body).await else {
        return Ok(store.webhooks.delivered(webhook.id).await?);
    };
    tracing::warn!(id = webhook.message_id, attempt = webhook.attempts + 1, error, "a webhook failed");
    let pause = BACK_OFF_S.get(webhook.attempts as usize).map(|&seconds| Duration::from_secs(seconds));
    let pause = pause.map(|pause| pause.mul_f64(rand::random_range(1.0..1.2)));
    Ok(store.webhooks.failed(webhook.id, &error, pause).await?)
}
