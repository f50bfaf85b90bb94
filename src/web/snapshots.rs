//! Answers that are the same for everyone, kept ready in memory: with an ETag, and compressed once.

use std::{
    io::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::{Body, Bytes},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use flate2::{Compression, write::GzEncoder};
use quick_cache::{Equivalent, Weighter, sync::Cache};

use super::pages::Language;
use crate::shop::Error;

/// For what changes: a CDN may keep it for a second, and a browser asks each time.
pub const BRIEFLY: HeaderValue = HeaderValue::from_static("public, max-age=0, s-maxage=1");
/// For what has its content's hash in its address.
pub const FOR_EVER: HeaderValue = HeaderValue::from_static("public, max-age=31536000, immutable");

const MAX_AGE: Duration = Duration::from_millis(100);
const MAX_BYTES: u64 = 48 << 20;
const MIN_COMPRESSED_BYTES: usize = 700;

pub struct Snapshots(Cache<Key, Arc<Snapshot>, BySize>);

#[derive(Clone, Hash, PartialEq, Eq)]
struct Key(String, Language);

/// What a request is looked up by, and how it wants its answer.
pub struct Wanted<'a> {
    target: &'a str,
    language: Language,
    headers: &'a HeaderMap,
}

struct Snapshot {
    /// When, and at which generation of the catalogue. `None` never goes stale.
    taken: Option<(Instant, u64)>,
    headers: HeaderMap,
    plain: Bytes,
    compressed: Option<Bytes>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Arc<Snapshot>> for BySize {
    fn weight(&self, key: &Key, snapshot: &Arc<Snapshot>) -> u64 {
        (1024 + key.0.len() + snapshot.plain.len() + snapshot.compressed.as_ref().map_or(0, Bytes::len)) as u64
    }
}

impl std::hash::Hash for Wanted<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.target, self.language).hash(state);
    }
}

impl Equivalent<Key> for Wanted<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        self.target == key.0 && self.language == key.1
    }
}

impl<'a> Wanted<'a> {
    pub fn by(request: &'a Parts) -> Self {
        let target = request.uri.path_and_query().map_or("", |target| target.as_str());
        Self { target, language: Language::of_browser(&request.headers), headers: &request.headers }
    }
}

impl Snapshots {
    pub fn new() -> Self {
        // Few shards, so that one holds the largest picture.
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.shards(4).estimated_items_capacity(2000).weight_capacity(MAX_BYTES).build();
        Self(Cache::with_options(options.expect("constant options"), BySize, Default::default(), Default::default()))
    }

    pub fn get(&self, wanted: &Wanted<'_>, generation: u64) -> Option<Response> {
        let snapshot = self.0.get(wanted)?;
        let fresh = snapshot.taken.is_none_or(|(at, then)| then == generation && at.elapsed() < MAX_AGE);
        fresh.then(|| snapshot.answer(wanted.headers))
    }

    /// Keeps the response if its handler marked it public. `generation` is from before the handler ran.
    pub async fn keep(&self, wanted: &Wanted<'_>, generation: u64, response: Response) -> Response {
        let taken = match response.headers().get(CACHE_CONTROL) {
            Some(policy) if policy == BRIEFLY => Some((Instant::now(), generation)),
            Some(policy) if policy == FOR_EVER => None,
            _ => return response,
        };
        let (axum::http::response::Parts { mut headers, .. }, body) = response.into_parts();
        let Ok(plain) = axum::body::to_bytes(body, usize::MAX).await else { return Error::Unavailable.into_response() };
        // Weak, because it stands for the compressed form too.
        let tag = format!("W/\"{}\"", &blake3::hash(&plain).to_hex()[..20]);
        headers.insert(ETAG, tag.try_into().expect("hex digits"));
        headers.remove(axum::http::header::CONTENT_LENGTH);
        headers.entry(VARY).or_insert(HeaderValue::from_static("Accept-Encoding"));
        let compressed = match self.0.peek(wanted).filter(|last| last.plain == plain) {
            Some(unchanged) => unchanged.compressed.clone(),
            None => compress(&headers, &plain),
        };
        let snapshot = Arc::new(Snapshot { taken, headers, plain, compressed });
        self.0.insert(Key(wanted.target.into(), wanted.language), snapshot.clone());
        snapshot.answer(wanted.headers)
    }
}

fn compress(headers: &HeaderMap, plain: &[u8]) -> Option<Bytes> {
    let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    if plain.len() < MIN_COMPRESSED_BYTES || (media_type.starts_with("image/") && !media_type.contains("svg")) {
        return None;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain).and_then(|()| encoder.finish()).ok().map(Bytes::from)
}

impl Snapshot {
    fn answer(&self, request: &HeaderMap) -> Response {
        let items = |name| {
            request.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().split(',').map(str::trim)
        };
        let mut response = Response::new(Body::empty());
        *response.headers_mut() = self.headers.clone();
        let tag = &self.headers[ETAG].as_bytes()[2..];
        if items(IF_NONE_MATCH).any(|known| known.trim_start_matches("W/").as_bytes() == tag) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else if let Some(compressed) = &self.compressed
            && items(ACCEPT_ENCODING).any(|coding| coding.starts_with("gzip") && !coding.ends_with("q=0"))
        {
            response.headers_mut().insert(CONTENT_ENCODING, const { HeaderValue::from_static("gzip") });
            *response.body_mut() = compressed.clone().into();
        } else {
            *response.body_mut() = self.plain.clone().into();
        }
        response
    }
}
