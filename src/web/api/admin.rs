//! Goods and sales, for operators.

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use time::OffsetDateTime;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private, sales::Sale};
use crate::{
    domain::{Goods, GoodsId, Mode, Money, Rules, SaleId, Terms, TermsChange, Units},
    shop::{Audit, GoodsChange, Result},
    web::{
        App,
        caller::Admin,
        extract::{JsonBody, Paging, Path, Query, present},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_goods, add_goods))
        .routes(routes!(get_goods, change_goods))
        .routes(routes!(add_sale))
        .routes(routes!(change_sale))
        .routes(routes!(audit_sale))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewGoods {
    #[schema(min_length = 1, max_length = 64)]
    sku: String,
    #[schema(min_length = 1, max_length = 200)]
    name: String,
    /// The list price.
    price: Money,
    #[schema(max_length = 10_000)]
    description: Option<String>,
    #[schema(max_length = 2000)]
    image_url: Option<String>,
}

/// Fields that are left out stay as they are. Null removes a description or an image.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GoodsPatch {
    sku: Option<String>,
    name: Option<String>,
    price: Option<Money>,
    #[serde(default, deserialize_with = "present")]
    description: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    image_url: Option<Option<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSale {
    goods_id: GoodsId,
    price: Money,
    stock: Units,
    #[serde(with = "time::serde::rfc3339")]
    starts_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    ends_at: OffsetDateTime,
    /// 1 if left out.
    max_per_buyer: Option<Units>,
    #[serde(default)]
    paused: bool,
    /// How long an order may stay unpaid; null for no deadline. Left out, it is 900 if the shop has a checkout, else null.
    #[serde(default, deserialize_with = "present")]
    pay_within_seconds: Option<Option<u32>>,
    /// `race` if left out. It cannot be changed later.
    mode: Option<Mode>,
    /// Asks for a proof of work of up to this many tries.
    #[serde(default)]
    #[schema(maximum = 100_000)]
    challenge: u32,
    /// Admits only accounts made before this.
    #[serde(default, with = "time::serde::rfc3339::option")]
    accounts_before: Option<OffsetDateTime>,
}

fn present_time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<OffsetDateTime>>, D::Error> {
    time::serde::rfc3339::option::deserialize(deserializer).map(Some)
}

/// Fields that are left out stay as they are.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SalePatch {
    /// For later reservations. Earlier ones keep theirs.
    price: Option<Money>,
    /// The new total, sold units included.
    stock: Option<Units>,
    max_per_buyer: Option<Units>,
    #[serde(default, with = "time::serde::rfc3339::option")]
    starts_at: Option<OffsetDateTime>,
    #[serde(default, with = "time::serde::rfc3339::option")]
    ends_at: Option<OffsetDateTime>,
    paused: Option<bool>,
    /// For later orders; null for no deadline.
    #[serde(default, deserialize_with = "present")]
    pay_within_seconds: Option<Option<u32>>,
    /// 0 for none.
    #[schema(maximum = 100_000)]
    challenge: Option<u32>,
    /// Null admits every account.
    #[serde(default, deserialize_with = "present_time")]
    accounts_before: Option<Option<OffsetDateTime>>,
}

/// List goods, newest first
#[utoipa::path(get, path = "/api/admin/goods", tag = "admin", params(Paging),
    responses((status = 200, description = "A page", body = List<Goods>)))]
async fn list_goods(State(app): State<App>, _: Admin, Query(paging): Query<Paging>) -> Result<Private<List<Goods>>> {
    let (before, limit) = paging.checked()?;
    Ok(Private(List::of(app.shop.catalogue.all_goods(before, limit).await?, |goods| goods)))
}

/// Add goods
#[utoipa::path(post, path = "/api/admin/goods", tag = "admin", request_body = NewGoods, responses(
    (status = 201, description = "The goods", body = Goods),
    (status = 409, description = "`sku_taken`"),
))]
async fn add_goods(
    State(app): State<App>,
    _: Admin,
    JsonBody(new): JsonBody<NewGoods>,
) -> Result<(StatusCode, Json<Goods>)> {
    let NewGoods { sku, name, price, description, image_url } = new;
    let goods = Goods { id: GoodsId::default(), sku, name, price, description, image_url };
    Ok((StatusCode::CREATED, Json(app.shop.catalogue.add_goods(goods).await?)))
}

/// Get goods
#[utoipa::path(get, path = "/api/admin/goods/{id}", tag = "admin", params(("id" = u64, Path)),
    responses((status = 200, description = "The goods", body = Goods)))]
async fn get_goods(State(app): State<App>, _: Admin, Path(id): Path<GoodsId>) -> Result<Private<Goods>> {
    Ok(Private(app.shop.catalogue.goods(id).await?))
}

/// Change goods
#[utoipa::path(patch, path = "/api/admin/goods/{id}", tag = "admin", params(("id" = u64, Path)),
    request_body = GoodsPatch, responses(
    (status = 200, description = "The goods", body = Goods),
    (status = 409, description = "`sku_taken`"),
))]
async fn change_goods(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<GoodsId>,
    JsonBody(patch): JsonBody<GoodsPatch>,
) -> Result<Json<Goods>> {
    let GoodsPatch { sku, name, price, description, image_url } = patch;
    Ok(Json(app.shop.catalogue.change_goods(id, GoodsChange { sku, name, price, description, image_url }).await?))
}

/// Add a sale
#[utoipa::path(post, path = "/api/admin/sales", tag = "admin", request_body = NewSale,
    responses((status = 201, description = "The sale", body = Sale)))]
async fn add_sale(
    State(app): State<App>,
    _: Admin,
    JsonBody(new): JsonBody<NewSale>,
) -> Result<(StatusCode, Json<Sale>)> {
    let NewSale { goods_id, price, stock, starts_at, ends_at, max_per_buyer, paused, pay_within_seconds, .. } = new;
    let rules =
        Rules { mode: new.mode.unwrap_or(Mode::Race), challenge: new.challenge, accounts_before: new.accounts_before };
    let terms =
        Terms { price, stock, max_per_buyer: max_per_buyer.unwrap_or(Units(1)), starts_at, ends_at, paused, rules };
    Ok((
        StatusCode::CREATED,
        Json(Sale::new(&app, app.shop.catalogue.add_sale(goods_id, terms, pay_within_seconds).await?)),
    ))
}

/// Restock, pause, extend or otherwise change a sale
///
/// When this answers, the change holds for every buy.
#[utoipa::path(patch, path = "/api/admin/sales/{id}", tag = "admin", params(("id" = u64, Path)),
    request_body = SalePatch, responses(
    (status = 200, description = "The sale", body = Sale),
    (status = 409, description = "`stock_in_use` or `draw_fixed`"),
))]
async fn change_sale(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<SaleId>,
    JsonBody(patch): JsonBody<SalePatch>,
) -> Result<Json<Sale>> {
    let SalePatch {
        price,
        stock,
        max_per_buyer,
        starts_at,
        ends_at,
        paused,
        pay_within_seconds,
        challenge,
        accounts_before,
    } = patch;
    let change = TermsChange {
        price,
        stock,
        max_per_buyer,
        starts_at,
        ends_at,
        paused,
        pay_within_seconds,
        challenge,
        accounts_before,
    };
    Ok(Json(Sale::new(&app, app.shop.catalogue.change_sale(id, change).await?)))
}

/// Check a sale's books
#[utoipa::path(get, path = "/api/admin/sales/{id}/audit", tag = "admin", params(("id" = u64, Path)),
    responses((status = 200, description = "What `seckill audit` finds", body = Audit)))]
async fn audit_sale(State(app): State<App>, _: Admin, Path(id): Path<SaleId>) -> Result<Private<Audit>> {
    Ok(Private(app.shop.ledger.audit(id).await?))
}
