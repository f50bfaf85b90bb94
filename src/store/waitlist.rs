//! Who waits for a sale's units, and where each buyer stands. Every write needs the sale's lock.

use std::collections::HashMap;

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, FromRow, MySqlExecutor, MySqlPool};

use super::list;
use crate::domain::{AccountId, BuyerState, OrderId, SaleId, Units};

const PLACES_PER_STATEMENT: usize = 20_000;

#[derive(Clone)]
pub struct Waitlist(pub(super) MySqlPool);

/// What the ledger has on a buyer in a sale.
#[derive(Clone, Copy, FromRow)]
pub struct Spot {
    buyer_id: AccountId,
    order_id: Option<OrderId>,
    pub place: Option<u64>,
    line_head: u64,
    gaps_ahead: i64,
    has_left: i64,
    has_entered: i64,
}

impl Spot {
    pub fn state(&self) -> Option<BuyerState> {
        match (self.order_id, self.place) {
            (Some(order), _) => Some(BuyerState::Ordered { order, held: Units(0) }),
            (None, Some(_)) if self.has_left > 0 => self.has_entered().then_some(BuyerState::Missed),
            (None, Some(place)) if place < self.line_head => Some(BuyerState::Missed),
            (None, Some(place)) => {
                Some(BuyerState::Waiting { position: place - self.line_head + 1 - self.gaps_ahead as u64 })
            }
            (None, None) => self.has_entered().then_some(BuyerState::Entered),
        }
    }

    pub fn has_entered(&self) -> bool {
        self.has_entered > 0
    }
}

/// One statement, so that a buyer who is served meanwhile shows on one side of that or the other.
async fn spots(
    db: impl MySqlExecutor<'_>,
    sale: SaleId,
    buyers: &[AccountId],
) -> sqlx::Result<HashMap<AccountId, Spot>> {
    let gaps = format!("SELECT COUNT(*) FROM waitlist_gaps g WHERE g.sale_id = {sale} AND g.place");
    let select = format!(
        "SELECT a.id AS buyer_id, o.id AS order_id, w.place, s.line_head, \
         ({gaps} BETWEEN s.line_head AND w.place) AS gaps_ahead, ({gaps} = w.place) AS has_left, \
         (SELECT COUNT(*) FROM draw_entries e WHERE e.sale_id = {sale} AND e.buyer_id = a.id) AS has_entered \
         FROM accounts a JOIN sales s ON s.id = {sale} \
         LEFT JOIN orders o FORCE INDEX (one_order_a_buyer) ON o.buyer_id = a.id AND o.sale_id = {sale} \
         LEFT JOIN waitlist w FORCE INDEX (one_place_a_buyer) ON w.sale_id = {sale} AND w.buyer_id = a.id WHERE a.id IN ({})",
        list(buyers)
    );
    let spots: Vec<Spot> = sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(db).await?;
    Ok(spots.into_iter().map(|spot| (spot.buyer_id, spot)).collect())
}

impl Waitlist {
    pub async fn spots(&self, sale: SaleId, buyers: &[AccountId]) -> sqlx::Result<HashMap<AccountId, Spot>> {
        spots(&self.0, sale, buyers).await
    }

    pub async fn spots_in(
        &self,
        tx: &mut Tx,
        sale: SaleId,
        buyers: &[AccountId],
    ) -> sqlx::Result<HashMap<AccountId, Spot>> {
        spots(&mut **tx, sale, buyers).await
    }

    /// Gives the buyers the places from `first` on. One who had a place before gives it up.
    pub async fn add_in(&self, tx: &mut Tx, sale: SaleId, first: u64, buyers: &[AccountId]) -> sqlx::Result<()> {
        for (buyers, first) in buyers.chunks(PLACES_PER_STATEMENT).zip((first..).step_by(PLACES_PER_STATEMENT)) {
            let rows = list(buyers.iter().zip(first..).map(|(buyer, place)| format!("({sale},{place},{buyer})")));
            let insert = format!("INSERT INTO waitlist VALUES {rows} ON DUPLICATE KEY UPDATE place = VALUES(place)");
            sqlx::raw_sql(AssertSqlSafe(insert)).execute(&mut **tx).await?;
        }
        Ok(())
    }

    /// `places` is not empty.
    pub async fn vacate_in(&self, tx: &mut Tx, sale: SaleId, places: &[u64]) -> sqlx::Result<()> {
        let insert = format!(
            "INSERT IGNORE INTO waitlist_gaps VALUES {}",
            list(places.iter().map(|place| format!("({sale},{place})")))
        );
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(&mut **tx).await.map(drop)
    }

    /// The first who still wait, with their places.
    pub async fn first_in(
        &self,
        tx: &mut Tx,
        sale: SaleId,
        head: u64,
        count: u32,
    ) -> sqlx::Result<Vec<(u64, AccountId)>> {
        let select = sqlx::query_as(
            "SELECT w.place, w.buyer_id FROM waitlist w FORCE INDEX (PRIMARY) \
             LEFT JOIN waitlist_gaps g ON g.sale_id = w.sale_id AND g.place = w.place \
             LEFT JOIN orders o FORCE INDEX (one_order_a_buyer) ON o.buyer_id = w.buyer_id AND o.sale_id = w.sale_id \
             WHERE w.sale_id = ? AND w.place >= ? AND g.place IS NULL AND o.id IS NULL ORDER BY w.place LIMIT ?",
        );
        select.bind(sale).bind(head).bind(count).fetch_all(&mut **tx).await
    }

    /// Everyone who ever had a place, in its order.
    pub async fn all(&self, sale: SaleId) -> sqlx::Result<Vec<AccountId>> {
        sqlx::query_scalar("SELECT buyer_id FROM waitlist FORCE INDEX (PRIMARY) WHERE sale_id = ? ORDER BY place")
            .bind(sale)
            .fetch_all(&self.0)
            .await
    }

    pub async fn count_gaps(&self, sale: SaleId, head: u64) -> sqlx::Result<u64> {
        let select =
            sqlx::query_scalar("SELECT CAST(COUNT(*) AS UNSIGNED) FROM waitlist_gaps WHERE sale_id = ? AND place >= ?");
        select.bind(sale).bind(head).fetch_one(&self.0).await
    }
}
