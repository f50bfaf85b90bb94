//! Times the DAO cache's two levels beside a bare in-process cache and a plain Redis GET.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use dao_cache::{Cache, Dao, Link};
use deadpool_redis::redis::{AsyncCommands, Client};
use devstack::Server;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, MySqlPool};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: u64 = 1000;
const BATCH: u64 = 100;
const ROUNDS: usize = 9;
const ROUND_TIME: Duration = Duration::from_millis(150);

macro_rules! row {
    ($name:ident, $($options:tt)*) => {
        #[derive(Clone, Serialize, Deserialize, FromRow, Dao)]
        #[table(name = "items", $($options)*)]
        pub struct $name {
            #[column(key)]
            id: u64,
            sku: String,
            name: String,
            price: u64,
        }
    };
}

row!(Item, local_ttl = "10m");
row!(RemoteItem, local_ttl = "off");

/// Nanoseconds a call, over one round.
async fn time(calls_between_looks: u64, mut call: impl AsyncFnMut(u64) -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < ROUND_TIME {
        for _ in 0..calls_between_looks {
            call(calls % ROWS).await?;
            calls += 1;
        }
        // The cache's subscription runs on this thread too.
        tokio::task::yield_now().await;
    }
    Ok(start.elapsed().as_nanos() as f64 / calls as f64)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let (mysql, redis) = (Server::mysql(folder.path())?, Server::redis(folder.path())?);
    let pool = MySqlPool::connect(mysql.url()).await?;
    sqlx::raw_sql(dao_cache::CHANGE_TABLE).execute(&pool).await?;
    let table = "CREATE TABLE items (id BIGINT UNSIGNED PRIMARY KEY, sku TEXT, name TEXT, price BIGINT UNSIGNED)";
    sqlx::raw_sql(table).execute(&pool).await?;
    let link = Link::new(redis.url())?;
    let node = |namespace: &str| Cache::builder(link.clone(), namespace).source("default", pool.clone()).start();
    let (items, remote_items) = (ItemDao::new(&node("both").await)?, RemoteItemDao::new(&node("remote").await)?);
    let bare = quick_cache::sync::Cache::<u64, Item>::new(10_000);
    let mut plain = Client::open(redis.url())?.get_multiplexed_async_connection().await?;
    for id in 0..ROWS {
        let item = Item { id, sku: format!("SKU-{id:06}"), name: format!("Gooseneck kettle, model {id}"), price: 7900 };
        items.insert(&item).await?;
        plain.set::<_, _, ()>(format!("item:{id}"), serde_json::to_string(&item)?).await?;
        bare.insert(id, item);
    }
    let ids: Vec<u64> = (0..ROWS).collect();
    ensure!(items.get_many(&ids).await?.len() == ids.len() && remote_items.get_many(&ids).await?.len() == ids.len());
    // From here on a miss is an error, not a slower figure.
    sqlx::raw_sql("DROP TABLE items").execute(&pool).await?;

    let mut rounds: [Vec<f64>; 5] = Default::default();
    for _ in 0..ROUNDS {
        let found = |item: Option<Item>| black_box(item).map(drop).context("no item");
        let get = async |id: u64| found(serde_json::from_str(&plain.get::<_, String>(format!("item:{id}")).await?)?);
        let single = async |id: u64| black_box(remote_items.get(id).await?).map(drop).context("no item");
        let batch = async |id: u64| {
            let keys = &ids[(id % (ROWS / BATCH) * BATCH) as usize..][..BATCH as usize];
            ensure!(black_box(remote_items.get_many(keys).await?).len() == keys.len());
            Ok(())
        };
        rounds[0].push(time(10_000, async |id| found(bare.get(&id))).await?);
        rounds[1].push(time(10_000, async |id| found(items.get(id).await?)).await?);
        rounds[2].push(time(100, get).await?);
        rounds[3].push(time(100, single).await? * BATCH as f64);
        rounds[4].push(time(10, batch).await?);
    }
    let [bare, local, get, singles, batch] = rounds.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("| Read | Median of {ROUNDS} rounds | |\n|---|---:|---|");
    println!("| Bare in-process cache | {bare:.0} ns | |");
    println!(
        "| Local hit | {local:.0} ns | {:.2}x the bare cache; {:.0}x faster than GET |",
        local / bare,
        get / local
    );
    println!("| Plain Redis GET with decoding | {:.0} µs | |", get / 1e3);
    println!("| {BATCH} single reads from Redis | {:.0} µs | |", singles / 1e3);
    println!("| One batch of {BATCH} from Redis | {:.0} µs | {:.1}x faster |", batch / 1e3, singles / batch);
    Ok(())
}
