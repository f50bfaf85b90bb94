//! Goods and their pictures.

use askama::Template;
use axum::{
    Router,
    extract::{DefaultBodyLimit, Multipart},
    routing::get,
};

use super::{Cursor, Operator, upload};
use crate::{
    domain::{Goods, GoodsId, Invalid},
    shop::GoodsChange,
    web::{
        App,
        extract::{Path, Query},
        pages::{Answer, Page, Paged, done, form::Form},
    },
};

pub fn router() -> Router<App> {
    let add = async |page: Page, _: Operator, upload: Multipart| save(&page, None, upload).await;
    let change =
        async |page: Page, _: Operator, Paged(Path(id)), upload: Multipart| save(&page, Some(id), upload).await;
    Router::new()
        .route("/admin/goods", get(list))
        .route("/admin/goods/new", get(async |page: Page, _: Operator| show(&page, &Form::default(), None)).post(add))
        .route("/admin/goods/{id}", get(edit).post(change))
        .layer(DefaultBodyLimit::max(upload::MAX_BYTES))
}

#[derive(Template)]
#[template(path = "console/goods_list.html")]
struct List<'a> {
    page: &'a Page,
    items: Vec<Goods>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/goods.html")]
struct Editor<'a> {
    page: &'a Page,
    form: &'a Form,
    saved: Option<Goods>,
}

async fn list(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    let (catalogue, (before, limit)) = (&page.app.shop.catalogue, paging.checked()?);
    let (items, next) = match page.parameter("q") {
        Some(sku) => (catalogue.goods_with_sku(sku.trim()).await?.into_iter().collect(), None),
        None => catalogue.all_goods(before, limit).await.map(|found| (found.items, found.next))?,
    };
    page.show(&List { page: &page, items, next })
}

fn show(page: &Page, form: &Form, saved: Option<Goods>) -> Answer {
    form.show(page, &Editor { page, form, saved })
}

async fn edit(page: Page, _: Operator, Paged(Path(id)): Paged<Path<GoodsId>>) -> Answer {
    let goods = page.app.shop.catalogue.goods(id).await?;
    let Goods { sku, name, price, description, .. } = goods.clone();
    let (price, description) = (page.locale().amount(price), description.unwrap_or_default());
    let mut form = Form::of([("sku", sku), ("name", name), ("price", price), ("description", description)]);
    form.remember(&["sku", "name", "price", "description"]);
    show(&page, &form, Some(goods))
}

async fn save(page: &Page, id: Option<GoodsId>, upload: Multipart) -> Answer {
    let (catalogue, mut form) = (&page.app.shop.catalogue, Form::default());
    let uploaded = match upload::read(upload, "picture", &mut form).await {
        Some(picture) if picture.is_empty() => Ok(form.optional("was_uploaded").map(String::from)),
        Some(picture) => catalogue.add_picture(&picture).await.map(Some),
        None => Err(Invalid::new("picture", "did not arrive whole").into()),
    };
    let (image_url, price) = (form.check(uploaded)?, form.parse("price", |typed| page.locale().parse_amount(typed)));
    // A browser does not send the file again after an error in another field.
    form.set("was_uploaded", image_url.clone().flatten().unwrap_or_default());
    if let (Some(image_url), Some(price)) = (image_url, price) {
        let (sku, name) = (form.get("sku").to_owned(), form.get("name").to_owned());
        let description = form.optional("description").map(|text| text.replace("\r\n", "\n"));
        let saved = match id {
            None => {
                catalogue.add_goods(Goods { id: GoodsId::default(), sku, name, price, description, image_url }).await
            }
            Some(id) => {
                let image_url = image_url.map(Some).or(form.optional("remove_picture").map(|_| None));
                let is_edited =
                    |field: &str| form.first_shown(field).is_none_or(|was| !was.lines().eq(form.get(field).lines()));
                let change = GoodsChange {
                    sku: is_edited("sku").then_some(sku),
                    name: is_edited("name").then_some(name),
                    price: is_edited("price").then_some(price),
                    description: is_edited("description").then_some(description),
                    image_url,
                };
                catalogue.change_goods(id, change).await
            }
        };
        if let Some(goods) = form.check(saved)? {
            return done(&format!("/admin/goods/{}", goods.id), "saved");
        }
    }
    let saved = futures_util::future::OptionFuture::from(id.map(|id| catalogue.goods(id))).await.transpose()?;
    show(page, &form, saved)
}
