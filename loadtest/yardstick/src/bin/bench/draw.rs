//! A draw: how fast entries are taken beside buys, and how long a million take to draw and to verify.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    driver::{Target, output_of},
    private_folder,
    product::Product,
    table::Side,
};

const BUYERS: u64 = 100_000;
const ENTRIES: u64 = 1_000_000;
const STOCK: u64 = 1000;

pub async fn measure() -> anyhow::Result<()> {
    let folder = private_folder()?;
    let product = Product::start(folder.path()).await?;
    let target = Target { side: Side::Seckill, port: product.port(), cpu_seconds: &Vec::new };
    let (race, _) = product.open_sales("race", 1, BUYERS, BUYERS).await?;
    let buys = target.rush(&race).await?.accepted_per_s;
    let draw = product.add_sale(product.add_goods("draw").await?, STOCK, json!({"mode": "draw"})).await?;
    let entries = target.enter(draw, &race.tokens).await?;

    // The other entrants need no session, so they go straight into the ledger.
    let (db, more) = (product.database().await?, ENTRIES - BUYERS);
    let top_up = format!(
        "INSERT INTO draw_entries SELECT {draw}, 10000000 + a.n * 1000 + b.n FROM (SELECT ROW_NUMBER() OVER () - 1 AS n FROM accounts LIMIT {}) a, \
         (SELECT ROW_NUMBER() OVER () - 1 AS n FROM accounts LIMIT 1000) b ORDER BY 2; UPDATE sales SET ends_at = NOW(3) WHERE id = {draw}",
        more / 1000
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(top_up)).execute(&db).await?;
    let closed = Instant::now();
    while sqlx::query_scalar::<_, u64>("SELECT orders FROM sales WHERE id = ?").bind(draw).fetch_one(&db).await? < STOCK
    {
        ensure!(closed.elapsed() < Duration::from_secs(300), "the draw was not held");
        sleep(Duration::from_millis(100)).await;
    }
    let (drawn, fetching, file) = (closed.elapsed(), Instant::now(), folder.path().join("draw.json"));
    std::fs::write(&file, product.get(&format!("/api/sales/{draw}/draw")).await)?;
    let (fetched, verifying) = (fetching.elapsed(), Instant::now());
    let verdict = output_of(&mut product.command(&["draw", "verify", &file.to_string_lossy()])?.into()).await?;
    ensure!(verdict.contains(&format!("{ENTRIES} entries")), "{verdict}");

    println!("| Figure | |\n|---|---:|");
    println!(
        "| Buys accepted a second | {buys} |\n| Entries taken a second | {entries} |\n| Entries / buys | {:.2} |",
        entries / buys
    );
    for (name, time) in [
        ("Close to orders", drawn),
        ("First fetch of the record", fetched),
        ("`seckill draw verify`", verifying.elapsed()),
    ] {
        println!("| {name}, 1,000,000 entries, s | {:.1} |", time.as_secs_f64());
    }
    Ok(())
}
