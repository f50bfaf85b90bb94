//! Reading and writing many goods at once, by SKU.

use dao_cache::Tx;
use sqlx::{FromRow, QueryBuilder, Row};

use super::Store;
use crate::domain::Goods;

const GOODS_PER_STATEMENT: usize = 200;

/// Equal for SKUs that the table takes for one, such as `ab-1` and `AB-1`.
pub type SkuKey = Vec<u8>;

impl Store {
    /// For each SKU, its key and the goods that have it. With `locking`, those stay as they are until the transaction ends.
    pub async fn goods_by_sku_in(
        &self,
        tx: &mut Tx,
        skus: &[&str],
        locking: bool,
    ) -> sqlx::Result<Vec<(SkuKey, Option<Goods>)>> {
        let mut found = Vec::with_capacity(skus.len());
        for skus in skus.chunks(GOODS_PER_STATEMENT) {
            let mut select = QueryBuilder::new("SELECT goods.*, WEIGHT_STRING(wanted) AS sku_key FROM (");
            for (place, sku) in skus.iter().enumerate() {
                select
                    .push(if place == 0 { "" } else { " UNION ALL " })
                    .push(format_args!("SELECT {place} AS place, CONVERT("));
                select.push_bind(sku).push(" USING utf8mb4) COLLATE utf8mb4_unicode_520_ci AS wanted");
            }
            select.push(") skus LEFT JOIN goods ON sku = wanted ORDER BY place").push(if locking {
                " FOR UPDATE"
            } else {
                ""
            });
            for row in select.build().fetch_all(&mut **tx).await? {
                let goods = row.try_get::<Option<u64>, _>("id")?.map(|_| Goods::from_row(&row)).transpose()?;
                found.push((row.try_get_unchecked("sku_key")?, goods));
            }
        }
        Ok(found)
    }

    /// Adds or replaces by SKU, and has every node forget the table.
    pub async fn put_goods_in(&self, tx: &mut Tx, goods: &[Goods]) -> sqlx::Result<()> {
        for goods in goods.chunks(GOODS_PER_STATEMENT) {
            let mut insert = QueryBuilder::new("INSERT INTO goods (sku, name, price, description, image_url) ");
            insert.push_values(goods, |mut row, Goods { sku, name, price, description, image_url, .. }| {
                row.push_bind(sku).push_bind(name).push_bind(price).push_bind(description).push_bind(image_url);
            });
            insert.push(
                " ON DUPLICATE KEY UPDATE name = VALUES(name), price = VALUES(price), description = VALUES(description), \
                 image_url = VALUES(image_url)",
            );
            insert.build().execute(&mut **tx).await?;
        }
        self.goods.table().touch_all(tx)
    }
}
