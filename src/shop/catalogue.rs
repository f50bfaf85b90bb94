//! Goods and sales: what shoppers browse and operators change.

use std::collections::HashMap;

use futures_util::future::try_join_all;
use time::OffsetDateTime;

use super::{
    Error, Ledger, Result,
    board::{Board, View},
    transaction::{self, detached},
};
use crate::{
    domain::{
        DrawSecrets, Goods, GoodsId, Invalid, Mode, Money, Page, Sale, SaleId, SaleState, Terms, TermsChange, Units,
    },
    store::{Store, is_duplicate},
};

const MAX_PICTURE_BYTES: usize = 2 << 20;
const SHOWCASED_RETIRED_SALES: u32 = 6;

pub struct Catalogue {
    pub(super) store: Store,
    ledger: Ledger,
    board: Board,
    pub default_pay_within_seconds: Option<u32>,
}

/// A sale as shoppers see it.
pub struct Listing {
    pub id: SaleId,
    pub goods: Goods,
    pub terms: Terms,
    pub pay_within_seconds: Option<u32>,
    pub commitment: Option<String>,
    pub available: Units,
    pub state: SaleState,
}

/// `Some(None)` removes a value.
pub struct GoodsChange {
    pub sku: Option<String>,
    pub name: Option<String>,
    pub price: Option<Money>,
    pub description: Option<Option<String>>,
    pub image_url: Option<Option<String>>,
}

impl Listing {
    /// Percent off the list price, rounded down.
    pub fn discount(&self) -> u64 {
        let list = self.goods.price.0.min(Money::MAX.0);
        (list.saturating_sub(self.terms.price.0) * 100).checked_div(list).unwrap_or(0)
    }
}

impl Catalogue {
    pub(super) fn new(store: Store, ledger: Ledger, board: Board, has_checkout: bool) -> Self {
        // An order that cannot be paid must not expire.
        Self { store, ledger, board, default_pay_within_seconds: has_checkout.then_some(15 * 60) }
    }

    pub async fn goods(&self, id: GoodsId) -> Result<Goods> {
        self.store.goods.get(id).await?.ok_or(Error::NotFound)
    }

    pub async fn goods_with_sku(&self, sku: &str) -> Result<Option<Goods>> {
        Ok(self.store.goods.get_by_sku(sku).await?)
    }

    pub async fn all_goods(&self, before: u64, limit: u32) -> Result<Page<Goods>> {
        Ok(Page::of(self.store.goods.list(Some(GoodsId(before)), limit + 1).await?, limit, |goods| goods.id.0))
    }

    /// The id in `goods` is ignored.
    pub async fn add_goods(&self, goods: Goods) -> Result<Goods> {
        let goods = goods.checked()?;
        Ok(Goods { id: self.store.goods.insert(&goods).await.map_err(sku_taken)?, ..goods })
    }

    pub async fn change_goods(&self, id: GoodsId, change: GoodsChange) -> Result<Goods> {
        let mut tx = self.store.begin().await?;
        let old = self.store.goods.lock_in(&mut tx, id).await?.ok_or(Error::NotFound)?;
        let new = Goods {
            id,
            sku: change.sku.unwrap_or(old.sku),
            name: change.name.unwrap_or(old.name),
            price: change.price.unwrap_or(old.price),
            description: change.description.unwrap_or(old.description),
            image_url: change.image_url.unwrap_or(old.image_url),
        };
        let new = new.checked()?;
        self.store.goods.update_in(&mut tx, &new).await.map_err(sku_taken)?;
        tx.commit().await?;
        self.board.next_generation();
        Ok(new)
    }

    /// Returns the picture's address. SVG is not taken, because it can hold scripts.
    pub async fn add_picture(&self, bytes: &[u8]) -> Result<String> {
        let extension = match bytes {
            _ if bytes.len() > MAX_PICTURE_BYTES => None,
            [0xff, 0xd8, 0xff, ..] => Some("jpg"),
            [0x89, b'P', b'N', b'G', ..] => Some("png"),
            [b'G', b'I', b'F', b'8', ..] => Some("gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
            _ => None,
        };
        let extension =
            extension.ok_or_else(|| Invalid::new("picture", "must be a JPEG, PNG, GIF or WebP of at most 2 MiB"))?;
        let name = format!("{}.{extension}", &blake3::hash(bytes).to_hex()[..32]);
        self.store.pictures.insert(&name, bytes).await?;
        Ok(format!("/pictures/{name}"))
    }

    pub async fn picture(&self, name: &str) -> Result<Vec<u8>> {
        self.store
            .pictures
            .get(Some(name).filter(|name| name.is_ascii()).ok_or(Error::NotFound)?)
            .await?
            .ok_or(Error::NotFound)
    }

    /// Changes whenever this node learns that a sale has, or changes goods itself.
    pub fn generation(&self) -> u64 {
        self.board.generation()
    }

    /// Running sales, the soonest to end first; then upcoming ones; then some that are over.
    pub async fn showcase(&self, skip: usize, limit: usize) -> Result<Page<Listing>> {
        let (sales, now) = (self.store.sales.recent(SHOWCASED_RETIRED_SALES).await?, OffsetDateTime::now_utc());
        let mut sales: Vec<&Sale> = sales.iter().collect();
        sales.sort_by_key(|Sale { id, terms, .. }| match terms.state(Units(1), now) {
            SaleState::Ended => (2, now - terms.ends_at, *id),
            SaleState::Upcoming => (1, terms.starts_at - now, *id),
            _ => (0, terms.ends_at - now, *id),
        });
        let next = Some(skip.saturating_add(limit)).filter(|&next| next < sales.len()).map(|next| next as u64);
        let mut items = self.listings(sales.into_iter().skip(skip).take(limit).collect()).await?;
        items.sort_by_key(|sale| !matches!(sale.state, SaleState::Open | SaleState::Upcoming));
        Ok(Page { items, next })
    }

    pub async fn sale(&self, id: SaleId) -> Result<Listing> {
        let sale = self.store.sales.get(id).await?.ok_or(Error::NotFound)?;
        self.listing(&sale, self.store.goods.get(sale.goods_id).await?).await
    }

    /// Newest first.
    pub async fn sales(&self, before: u64, limit: u32) -> Result<Page<Listing>> {
        let page = Page::of(self.store.sales.newest(SaleId(before), limit + 1).await?, limit, |sale| sale.id.0);
        Ok(Page { items: self.listings(page.items.iter().collect()).await?, next: page.next })
    }

    /// In the order of `ids`.
    pub async fn these_sales(&self, ids: &[SaleId]) -> Result<Vec<Listing>> {
        let sales = self.store.sales.get_many(ids).await?;
        if sales.len() < ids.len() {
            return Err(Error::NotFound);
        }
        self.listings(sales.iter().collect()).await
    }

    async fn listings(&self, sales: Vec<&Sale>) -> Result<Vec<Listing>> {
        let goods_ids: Vec<GoodsId> = sales.iter().map(|sale| sale.goods_id).collect();
        let goods: HashMap<GoodsId, Goods> =
            self.store.goods.get_many(&goods_ids).await?.into_iter().map(|goods| (goods.id, goods)).collect();
        try_join_all(sales.iter().map(|sale| self.listing(sale, goods.get(&sale.goods_id).cloned()))).await
    }

    async fn listing(&self, sale: &Sale, goods: Option<Goods>) -> Result<Listing> {
        let view = match View::of_retired(sale) {
            Some(view) => view,
            None => self.board.view(sale.id).await?,
        };
        Ok(Listing {
            id: sale.id,
            goods: goods.ok_or(Error::NotFound)?,
            terms: view.terms,
            pay_within_seconds: sale.pay_within_seconds,
            commitment: sale.commitment.clone(),
            available: view.available,
            state: view.state(),
        })
    }

    /// `pay_within_seconds` is `None` for the shop's default, and `Some(None)` for no deadline.
    pub async fn add_sale(
        &self,
        goods_id: GoodsId,
        terms: Terms,
        pay_within_seconds: Option<Option<u32>>,
    ) -> Result<Listing> {
        let terms = terms.checked()?;
        let pay_within_seconds = Sale::check_pay_within(pay_within_seconds.unwrap_or(self.default_pay_within_seconds))?;
        if self.store.goods.get(goods_id).await?.is_none() {
            return Err(Invalid::new("goods_id", "no goods have this id").into());
        }
        let (secrets, mut tx) = ((terms.rules.mode == Mode::Draw).then(DrawSecrets::random), self.store.begin().await?);
        let commitment = secrets.as_ref().map(DrawSecrets::commitment);
        let id =
            self.store.sales.insert_in(&mut tx, goods_id, &terms, pay_within_seconds, commitment.as_deref()).await?;
        if let Some(secrets) = &secrets {
            self.store.draws.add_in(&mut tx, id, secrets).await?;
        }
        tx.commit().await?;
        // The sale exists either way. If its gate cannot be opened now, a worker opens it.
        let _ = self.ledger.preheat(id).await;
        self.board.invalidate(id);
        self.sale(id).await
    }

    pub async fn change_sale(&self, id: SaleId, change: TermsChange) -> Result<Listing> {
        let ledger = self.ledger.clone();
        detached(async move { tokio::time::timeout(transaction::TIMEOUT, ledger.amend(id, change)).await? }).await?;
        self.board.invalidate(id);
        self.sale(id).await
    }
}

fn sku_taken(error: sqlx::Error) -> Error {
    if is_duplicate(&error) { Error::SkuTaken } else { error.into() }
}
