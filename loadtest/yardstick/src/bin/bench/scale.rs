//! Whether time and memory grow faster than the work: more buyers on one sale, and more sales at once.

use std::time::Instant;

use crate::{
    driver::{Target, output_of},
    private_folder,
    product::Product,
    table::Side,
};

/// Sales, and buyers over all of them. There is a unit for each buyer.
const SIZES: [(u64, u64); 5] = [(100, 10_000), (1000, 10_000), (1000, 100_000), (1, 100_000), (1, 1_000_000)];

pub async fn measure() -> anyhow::Result<()> {
    println!(
        "| Sales | Buyers | Seconds | Orders a second | Server CPU per order, µs | seckill, MB | Redis, MB | Audit, s |"
    );
    println!("|---:|---:|---:|---:|---:|---:|---:|---:|");
    for (sales, buyers) in SIZES {
        let folder = private_folder()?;
        let product = Product::start(folder.path()).await?;
        let (sale, _) = product.open_sales("scale", sales, buyers / sales, buyers).await?;
        let target = Target { side: Side::Seckill, port: product.port(), cpu_seconds: &|| product.cpu_seconds() };
        let report = target.rush(&sale).await?;
        let (rate, micros) = (report.orders_per_s, report.cpu_seconds.iter().sum::<f64>() * 1e6 / buyers as f64);
        let [own_mb, redis_mb] = product.peak_memory_bytes().map(|bytes| bytes / 1_000_000);
        let start = Instant::now();
        output_of(&mut product.command(&["audit"])?.into()).await?;
        let (seconds, audit) = (buyers as f64 / rate, start.elapsed().as_secs_f64());
        println!("| {sales} | {buyers} | {seconds:.1} | {rate} | {micros:.0} | {own_mb} | {redis_mb} | {audit:.1} |");
    }
    Ok(())
}
