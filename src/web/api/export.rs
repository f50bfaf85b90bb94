//! A sale's orders as CSV that spreadsheets open properly.

use axum::{
    body::Body,
    extract::State,
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use time::format_description::well_known::Rfc3339;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    domain::SaleId,
    shop::{OrderRecord, Result},
    web::{App, caller::Admin, extract::Path},
};

type Column = (&'static str, fn(&OrderRecord) -> String);

/// Without it Excel reads the file in the local code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

const COLUMNS: &[Column] = &[
    ("created_at", |row| row.order.created_at.format(&Rfc3339).unwrap_or_default()),
    ("order_id", |row| row.order.id.to_string()),
    ("sale_id", |row| row.order.sale_id.to_string()),
    ("buyer_id", |row| row.order.buyer_id.to_string()),
    ("login", |row| text(row.login.as_deref())),
    ("external_id", |row| text(row.external_id.as_deref())),
    ("quantity", |row| row.order.quantity.to_string()),
    ("unit_price", |row| row.order.unit_price.to_string()),
    ("total", |row| row.order.total().to_string()),
    ("status", |row| row.order.status.word().into()),
    ("sku", |row| text(Some(&row.sku))),
    ("name", |row| text(row.name.as_deref())),
    ("phone", |row| text(row.phone.as_deref())),
    ("address", |row| text(row.address.as_deref())),
];

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(export_orders))
}

/// Export a sale's orders
///
/// Streamed, in UTF-8 with a byte order mark. Text that a spreadsheet would run as a formula, or spoil as a
/// number, gets a leading apostrophe.
#[utoipa::path(get, path = "/api/admin/sales/{id}/orders.csv", tag = "admin", params(("id" = u64, Path)),
    responses((status = 200, description = "One order a row", body = str, content_type = "text/csv")))]
async fn export_orders(State(app): State<App>, _: Admin, Path(sale): Path<SaleId>) -> Result<impl IntoResponse> {
    let header = [BYTE_ORDER_MARK.as_bytes(), &lines([COLUMNS.iter().map(|(name, _)| name.to_string())])].concat();
    let chunks = app.shop.orders.export(sale).await?;
    let chunks = chunks.map_ok(|rows| lines(rows.iter().map(|row| COLUMNS.iter().map(|(_, cell)| cell(row)))));
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"sale-{sale}-orders.csv\"")),
        (CACHE_CONTROL, "no-store".into()),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(header)]).chain(chunks))))
}

fn lines(rows: impl IntoIterator<Item = impl Iterator<Item = String>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("writing to memory");
    }
    writer.into_inner().expect("writing to memory")
}

fn text(typed: Option<&str>) -> String {
    let typed = typed.unwrap_or_default();
    // A spreadsheet drops a number's leading zeros, and rounds a long one.
    let mangled = typed.bytes().all(|digit| digit.is_ascii_digit()) && (typed.starts_with('0') || typed.len() > 11);
    if mangled || typed.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{typed}")
    } else {
        typed.into()
    }
}
