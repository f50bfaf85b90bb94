//! The console at `/admin`.

mod chart;
mod dashboard;
mod goods;
mod goods_file;
mod import;
mod lists;
mod orders;
mod sales;
mod upload;

use axum::Router;

use super::Paged;
use crate::web::{
    App,
    caller::Admin,
    extract::{Paging, Query},
};

/// Every handler here takes it.
type Operator = Paged<Admin>;
type Cursor = Paged<Query<Paging>>;

pub fn router() -> Router<App> {
    sales::router()
        .merge(dashboard::router())
        .merge(goods::router())
        .merge(import::router())
        .merge(orders::router())
        .merge(lists::router())
}
