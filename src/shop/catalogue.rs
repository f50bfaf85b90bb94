//! Goods and sales: what shoppers browse and operators change.

use std::collections::HashMap;

use futures_util::future::try_join_all;

use super::{Error, Ledger, Result, board::Board, detached};
use crate::{
    domain::{Goods, GoodsId, Invalid, Money, Page, Sale, SaleId, SaleState, Terms, TermsChange, Units},
    store::{Store, is_duplicate},
};

pub struct Catalogue {
    store: Store,
    ledger: Ledger,
    board: Board,
    default_pay_within_seconds: Option<u32>,
}

/// A sale as shoppers see it.
pub struct Listing {
    pub id: SaleId,
    pub goods: Goods,
    pub terms: Terms,
    pub pay_within_seconds: Option<u32>,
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
        Ok(new)
    }

    pub async fn sale(&self, id: SaleId) -> Result<Listing> {
        let sale = self.store.sales.get(id).await?.ok_or(Error::NotFound)?;
        self.listing(&sale, self.store.goods.get(sale.goods_id).await?).await
    }

    /// Newest first.
    pub async fn sales(&self, before: u64, limit: u32) -> Result<Page<Listing>> {
        let page = Page::of(self.store.sales.newest(SaleId(before), limit + 1).await?, limit, |sale| sale.id.0);
        let goods_ids: Vec<GoodsId> = page.items.iter().map(|sale| sale.goods_id).collect();
        let goods: HashMap<GoodsId, Goods> =
            self.store.goods.get_many(&goods_ids).await?.into_iter().map(|goods| (goods.id, goods)).collect();
        let listings = page.items.iter().map(|sale| self.listing(sale, goods.get(&sale.goods_id).cloned()));
        Ok(Page { items: try_join_all(listings).await?, next: page.next })
    }

    async fn listing(&self, sale: &Sale, goods: Option<Goods>) -> Result<Listing> {
        let (view, goods) = (self.board.view(sale.id).await?, goods.ok_or(Error::NotFound)?);
        Ok(Listing {
            id: sale.id,
            goods,
            terms: view.terms,
            pay_within_seconds: sale.pay_within_seconds,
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
        let id = self.store.sales.insert(goods_id, &terms, pay_within_seconds).await?;
        // The sale exists either way. If its gate cannot be opened now, a worker opens it.
        let _ = self.ledger.preheat(id).await;
        self.board.invalidate();
        self.sale(id).await
    }

    pub async fn change_sale(&self, id: SaleId, change: TermsChange) -> Result<Listing> {
        let ledger = self.ledger.clone();
        detached(async move { ledger.amend(id, change).await }).await?;
        self.board.invalidate();
        self.sale(id).await
    }
}

fn sku_taken(error: sqlx::Error) -> Error {
    if is_duplicate(&error) { Error::SkuTaken } else { error.into() }
}
