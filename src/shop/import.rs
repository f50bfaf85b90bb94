//! Importing goods from a spreadsheet: what it would change, and then changing that. It never deletes.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Catalogue, Result, transaction::detached};
use crate::{
    domain::{Goods, GoodsId, Invalid, Money},
    store::{Store, Tx},
};

/// One row of a file. What is `None` stays as it is, and an empty description or picture removes it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GoodsRow {
    pub line: u64,
    pub sku: String,
    pub name: Option<String>,
    pub price: Option<Money>,
    pub description: Option<String>,
    pub image_url: Option<String>,
}

pub struct Change {
    /// Without the fields that it leaves as they are, so that applying it later undoes nobody's edit to those.
    pub row: GoodsRow,
    pub old: Option<Goods>,
    pub new: Goods,
}

pub enum Fault {
    Invalid(Invalid),
    /// New goods need this field.
    Lacks(&'static str),
    RepeatsLine(u64),
}

#[derive(Default)]
pub struct Preview {
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub faults: Vec<(GoodsRow, Fault)>,
}

impl Catalogue {
    pub async fn preview_import(&self, rows: Vec<GoodsRow>) -> Result<Preview> {
        compare(&self.store, &mut self.store.begin().await?, rows, false).await
    }

    /// Applies all rows, or none if any has a fault.
    pub async fn import(&self, rows: Vec<GoodsRow>) -> Result<Preview> {
        let store = self.store.clone();
        detached(async move {
            let mut tx = store.begin().await?;
            let preview = compare(&store, &mut tx, rows, true).await?;
            if preview.faults.is_empty() {
                let goods: Vec<Goods> = preview.changes.iter().map(|change| change.new.clone()).collect();
                store.put_goods_in(&mut tx, &goods).await?;
                tx.commit().await?;
            }
            Ok(preview)
        })
        .await
    }
}

async fn compare(store: &Store, tx: &mut Tx, rows: Vec<GoodsRow>, locking: bool) -> Result<Preview> {
    // One that is too long is a fault below, and need not travel.
    let skus: Vec<&str> = rows.iter().map(|row| &row.sku[..row.sku.floor_char_boundary(300)]).collect();
    let found = store.goods_by_sku_in(tx, &skus, locking).await?;
    let (mut preview, mut lines) = (Preview::default(), HashMap::new());
    for (row, (key, old)) in rows.into_iter().zip(found) {
        match (row.applied_to(old.as_ref()), *lines.entry(key).or_insert(row.line)) {
            (Err(fault), _) => preview.faults.push((row, fault)),
            (Ok(_), first) if first != row.line => preview.faults.push((row, Fault::RepeatsLine(first))),
            (Ok(new), _) if old.as_ref() == Some(&new) => preview.unchanged += 1,
            (Ok(new), _) => preview.changes.push(Change { row: row.beyond(old.as_ref(), &new), old, new }),
        }
    }
    Ok(preview)
}

impl GoodsRow {
    fn applied_to(&self, old: Option<&Goods>) -> Result<Goods, Fault> {
        let text =
            |new: &Option<String>, old: Option<&String>| new.as_ref().or(old).filter(|text| !text.is_empty()).cloned();
        let goods = Goods {
            id: old.map_or(GoodsId::default(), |old| old.id),
            sku: old.map_or(&self.sku, |old| &old.sku).clone(),
            name: self.name.clone().or(old.map(|old| old.name.clone())).ok_or(Fault::Lacks("name"))?,
            price: self.price.or(old.map(|old| old.price)).ok_or(Fault::Lacks("price"))?,
            description: text(&self.description, old.and_then(|old| old.description.as_ref())),
            image_url: text(&self.image_url, old.and_then(|old| old.image_url.as_ref())),
        };
        goods.checked().map_err(Fault::Invalid)
    }

    fn beyond(self, old: Option<&Goods>, new: &Goods) -> Self {
        let Some(old) = old else { return self };
        Self {
            name: self.name.filter(|_| old.name != new.name),
            price: self.price.filter(|_| old.price != new.price),
            description: self.description.filter(|_| old.description != new.description),
            image_url: self.image_url.filter(|_| old.image_url != new.image_url),
            ..self
        }
    }
}
