//! A form with a file.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{Multipart, multipart::MultipartError},
};

use crate::web::pages::form::Form;

/// Well above the limit on a picture, so that a photo straight from a camera gets its message beside the field.
pub const MAX_BYTES: usize = 20 << 20;
const TIMEOUT: Duration = Duration::from_secs(120);

/// The bytes of the field `file`; the others go into `form`. `None` if it is too large or too slow.
pub async fn read(mut upload: Multipart, file: &str, form: &mut Form) -> Option<Bytes> {
    let reading = async {
        let mut bytes = Bytes::new();
        while let Some(field) = upload.next_field().await? {
            match field.name().unwrap_or_default().to_owned() {
                name if name == file => bytes = field.bytes().await?,
                name => form.set(&name, field.text().await?),
            }
        }
        Ok::<Bytes, MultipartError>(bytes)
    };
    tokio::time::timeout(TIMEOUT, reading).await.ok()?.ok()
}
