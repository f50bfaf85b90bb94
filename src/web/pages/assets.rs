//! Scripts, styles and drawings from inside the binary, and uploaded pictures.

use std::sync::LazyLock;

use axum::{
    Router,
    extract::State,
    http::{
        HeaderValue,
        header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use rust_embed::Embed;

use crate::{
    shop::{Error, Result},
    web::{
        App,
        extract::Path,
        snapshots::{BRIEFLY, FOR_EVER},
    },
};

#[derive(Embed)]
#[folder = "static"]
struct Files;

/// One for all files, so that scripts can import each other by relative names.
static FINGERPRINT: LazyLock<String> = LazyLock::new(|| {
    let hashes: Vec<[u8; 32]> =
        Files::iter().flat_map(|name| Files::get(&name)).map(|file| file.metadata.sha256_hash()).collect();
    blake3::hash(hashes.as_flattened()).to_hex()[..12].into()
});

pub fn url(name: &str) -> String {
    format!("/static/{}/{name}", *FINGERPRINT)
}

pub fn router() -> Router<App> {
    Router::new().route("/static/{fingerprint}/{name}", get(asset)).route("/pictures/{name}", get(picture))
}

/// Another release's fingerprint gets this release's file, but not for keeps.
async fn asset(Path((fingerprint, name)): Path<(String, String)>) -> Result<Response> {
    let file = Files::get(&name).ok_or(Error::NotFound)?;
    Ok(respond(&name, if fingerprint == *FINGERPRINT { FOR_EVER } else { BRIEFLY }, file.data.into_owned()))
}

async fn picture(State(app): State<App>, Path(name): Path<String>) -> Result<Response> {
    Ok(respond(&name, FOR_EVER, app.shop.catalogue.picture(&name).await?))
}

fn respond(name: &str, policy: HeaderValue, bytes: Vec<u8>) -> Response {
    let media_type = mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
    let [media_type, no_sniffing] = [media_type, "nosniff"].map(HeaderValue::from_static);
    ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, policy), (X_CONTENT_TYPE_OPTIONS, no_sniffing)], bytes)
        .into_response()
}
