//! The baseline's order worker. Usage: baseline-worker ORDERS_PER_TRANSACTION
//!
//! Seckill servers usually commit one order a transaction; a larger figure makes the tuned baseline.

use anyhow::{Context, ensure};
use deadpool_redis::redis::{
    self, AsyncCommands,
    streams::{StreamId, StreamReadOptions, StreamReadReply},
};
use sqlx::{Connection, MySqlConnection, QueryBuilder};
use tokio::task::JoinSet;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let batch: usize = std::env::args().nth(1).context("no batch size")?.parse()?;
    // Several consumers overlap single commits; one consumer makes the fullest batches.
    let consumer_count = if batch == 1 { 4 } else { 1 };
    let mut consumers = JoinSet::new();
    for name in 0..consumer_count {
        consumers.spawn(consume(name, batch));
    }
    consumers.join_next().await.context("no consumer")??
}

async fn consume(name: usize, batch: usize) -> anyhow::Result<()> {
    let mut db = MySqlConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    let mut redis = redis::Client::open(std::env::var("REDIS_URL")?)?.get_multiplexed_async_connection().await?;
    let read = StreamReadOptions::default().group("workers", name).count(batch.max(250)).block(100);
    let sale_of = |entry: &StreamId| entry.get::<u64>("sale");
    loop {
        let reply: StreamReadReply = redis.xread_options(&["orders"], &[">"], &read).await?;
        let by_sale = reply.keys.iter().flat_map(|stream| stream.ids.chunk_by(|a, b| sale_of(a) == sale_of(b)));
        for entries in by_sale.flat_map(|entries| entries.chunks(batch)) {
            let sale = sale_of(&entries[0]).context("no sale")?;
            let buyers: Vec<u64> = entries.iter().filter_map(|entry| entry.get("buyer")).collect();
            let first_order = place_orders(&mut db, sale, &buyers).await?;
            let results: Vec<(u64, u64)> = buyers.into_iter().zip(first_order..).collect();
            let ids: Vec<&str> = entries.iter().map(|entry| entry.id.as_str()).collect();
            redis::pipe()
                .hset_multiple(format!("result:{sale}"), &results)
                .xack("orders", "workers", &ids)
                .exec_async(&mut redis)
                .await?;
        }
    }
}

/// Returns the first order's id; the others follow it.
async fn place_orders(db: &mut MySqlConnection, sale: u64, buyers: &[u64]) -> anyhow::Result<u64> {
    let mut tx = db.begin().await?;
    let inserted = QueryBuilder::new("INSERT INTO orders (sale_id, buyer_id, price) ")
        .push_values(buyers, |mut row, buyer| {
            row.push_bind(sale).push_bind(buyer).push(100);
        })
        .build()
        .execute(&mut *tx)
        .await?;
    // The hot row is locked last, so it is held for the commit alone.
    let units = buyers.len() as u64;
    let taken = sqlx::query("UPDATE sales SET stock = stock - ? WHERE id = ? AND stock >= ?")
        .bind(units)
        .bind(sale)
        .bind(units)
        .execute(&mut *tx)
        .await?;
    ensure!(taken.rows_affected() == 1, "Redis admitted more buyers than sale {sale} has stock");
    tx.commit().await?;
    Ok(inserted.last_insert_id())
}
