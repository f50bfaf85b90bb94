//! Each kind of request and command, on a small shop and on a large one.

use std::time::{Duration, Instant};

use anyhow::ensure;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use sqlx::{AssertSqlSafe, MySqlPool, Row};
use yardstick::{Client, field, median};

use crate::{driver::output_of, private_folder, product::Product};

const SIZES: [u64; 2] = [2000, 1_000_000];
const SAMPLES: u64 = 20;

/// A method, a target and perhaps a body. What is in capitals is drawn anew each time, so that few reads find a cache warm.
/// Targets with `admin` are the operator's; the others are those of the buyer who has an order in every sale.
const REQUESTS: [&str; 43] = [
    "GET /?utm=NUMBER",
    "GET /sales/PAST",
    "GET /orders?limit=100&cursor=ORDER",
    "GET /orders/OWN",
    "GET /api/sales?limit=100&cursor=PAST",
    "GET /api/sales/PAST/result",
    "GET /miaosha/result?goodsId=PAST",
    "GET /api/orders?limit=100&cursor=ORDER",
    r#"PUT /api/orders/OWN/delivery {"name": "N", "phone": "NUMBER", "address": "A"}"#,
    r#"POST /api/accounts {"login": "newTURN", "password": "a long password"}"#,
    r#"POST /api/sessions {"login": "newTURN", "password": "a long password"}"#,
    r#"POST /api/admin/sessions {"external_id": "cODD"}"#,
    "GET /api/admin/goods?limit=100&cursor=GOODS",
    r#"PATCH /api/admin/goods/GOODS {"price": NUMBER}"#,
    r#"PATCH /api/admin/sales/OPEN {"max_per_buyer": 1TURN}"#,
    "GET /api/admin/accounts?q=user",
    "GET /api/admin/accounts?q=cODD",
    "GET /api/admin/orders?status=refunded",
    "GET /api/admin/orders?status=paid&sale_id=OPEN",
    "GET /api/admin/orders?buyer_id=101&status=expired",
    "GET /api/admin/orders?q=c1",
    "GET /api/admin/orders?q=pay_ORDER",
    "GET /api/admin/orders?q=Name+1TURN",
    "GET /api/admin/sales/OPEN/buyer?external_id=cODD",
    "POST /api/admin/orders/UNPAID/mark-paid {}",
    r#"POST /api/admin/orders/UNPAID/refund {"restock": true}"#,
    "GET /api/admin/sales/PAST/orders.csv",
    "GET /api/admin/sales/PAST/audit",
    "GET /admin?cursor=PAST",
    "GET /admin/sales/PAST",
    "GET /admin/sales/PAST/books",
    "GET /admin/sales/new",
    "GET /admin/goods?cursor=GOODS",
    "GET /admin/goods?q=SKU-GOODS",
    "GET /admin/orders?cursor=ORDER",
    "GET /admin/orders?q=138000001TURN",
    "GET /admin/orders/ORDER",
    "GET /admin/accounts?cursor=NUMBER",
    "GET /admin/accounts?q=user1TURN",
    "GET /admin/refunds",
    "GET /admin/webhooks",
    "GET /admin/sales/OPEN",
    "GET /admin/sales/OPEN/figures",
];

struct Timing {
    millis: Vec<f64>,
    rows_read: u64,
}

pub async fn measure() -> anyhow::Result<()> {
    let [small, large] = [time_shop(SIZES[0]).await?, time_shop(SIZES[1]).await?];
    println!("| Request | Small, median | Large, median | Large, slowest | Rows read |\n|---|---:|---:|---:|---:|");
    for ((request, small), large) in REQUESTS.iter().zip(&small.0).zip(&large.0) {
        let [small, middle] = [small, large].map(|timing| median(&timing.millis).unwrap_or_default());
        let (name, slowest) =
            (request.split(" {").next().unwrap_or_default(), large.millis.iter().fold(0.0, |a, b| b.max(a)));
        println!("| `{name}` | {small:.1} | {middle:.1} | {slowest:.0} | {} |", large.rows_read / SAMPLES);
    }
    println!("\n| Job | Small, s | Large, s |\n|---|---:|---:|");
    for ((name, small), (_, large)) in small.1.iter().zip(&large.1) {
        println!("| {name} | {:.2} | {:.2} |", small.as_secs_f64(), large.as_secs_f64());
    }
    Ok(())
}

async fn time_shop(size: u64) -> anyhow::Result<(Vec<Timing>, Vec<(&'static str, Duration)>)> {
    let folder = private_folder()?;
    let mut product = Product::start(folder.path()).await?;
    let (db, open) = (product.database().await?, size / 100 + 1);
    product.stop();
    let fill = format!("SET @size = {size};\n{}", include_str!("../../../../shop.sql"));
    sqlx::raw_sql(AssertSqlSafe(fill)).execute(&db).await?;

    let mut jobs = vec![timed("Start, until `/readyz` answers", product.serve()).await?];
    let (mut client, admin) = (product.client(), product.admin.clone());
    let buyer =
        field(client.json("POST", "/api/admin/sessions", Some(&admin), &json!({"external_id": "c1"})).await.1, "token");
    let path = format!("/api/sales/{open}/path");
    product.wait_for(&path, &buyer).await?;
    jobs.push(timed("Redis is emptied, until the open sale sells again", product.empty_redis(&path, &buyer)).await?);

    let mut timings = Vec::new();
    for request in REQUESTS {
        let token = if request.contains("/admin") { &admin } else { &buyer };
        timings.push(time_request(&mut client, &db, request, token, size).await?);
    }
    for (name, end) in [("Export of the open sale", "orders.csv"), ("Audit of the open sale", "audit")] {
        let target = format!("/api/admin/sales/{open}/{end}");
        jobs.push(timed(name, product.wait_for(&target, &admin)).await?);
    }
    for (name, words) in [
        ("`seckill audit`", &["audit"][..]),
        ("`seckill doctor`", &["doctor"]),
        ("`seckill migrate`", &["migrate"]),
        ("`seckill cache evict goods`", &["cache", "evict", "goods"]),
        ("`seckill buyers create 1000`", &["buyers", "create", "1000"]),
    ] {
        jobs.push(timed(name, output_of(&mut product.command(words)?.into())).await?);
    }
    Ok((timings, jobs))
}

async fn timed<T>(
    name: &'static str,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<(&'static str, Duration)> {
    let start = Instant::now();
    work.await.map(|_| (name, start.elapsed()))
}

async fn time_request(
    client: &mut Client,
    db: &MySqlPool,
    request: &str,
    token: &str,
    size: u64,
) -> anyhow::Result<Timing> {
    let mut random = StdRng::seed_from_u64(request.bytes().map(u64::from).sum());
    let (before, mut millis) = (rows_read(db).await?, Vec::new());
    for turn in 0..SAMPLES {
        let request = filled(request, size, turn, &mut random);
        let mut words = request.splitn(3, ' ');
        let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let start = Instant::now();
        let (status, body) = match words.next() {
            Some(body) => client.json(method, target, Some(token), &body.parse()?).await,
            None => client.call(method, target, token).await,
        };
        millis.push(start.elapsed().as_secs_f64() * 1e3);
        let body = String::from_utf8_lossy(body);
        ensure!(matches!(status, 200 | 201) && !body.contains(r#""data":null"#), "{request}: {status} {body}");
    }
    Ok(Timing { millis, rows_read: rows_read(db).await? - before })
}

fn filled(request: &str, size: u64, turn: u64, random: &mut StdRng) -> String {
    const ORDERS_PER_SALE: u64 = 1_000_000_000;
    let (past, open) = (random.random_range(1..=size / 100), size / 100 + 1);
    let values = [
        ("PAST", past),
        ("OPEN", open),
        ("OWN", past * ORDERS_PER_SALE + 1),
        ("ORDER", past * ORDERS_PER_SALE + random.random_range(1..=50)),
        ("UNPAID", open * ORDERS_PER_SALE + 10 * turn + 2),
        ("GOODS", random.random_range(1..=size / 10)),
        ("ODD", random.random_range(0..size) | 1),
        ("NUMBER", random.random_range(1..=size)),
        ("TURN", turn + 10),
    ];
    values.iter().fold(request.into(), |text, (name, value)| text.replace(name, &value.to_string()))
}

/// By the whole server, so the worker's rounds add a few.
async fn rows_read(db: &MySqlPool) -> anyhow::Result<u64> {
    let counters = sqlx::raw_sql("SHOW GLOBAL STATUS LIKE 'Handler_read%'").fetch_all(db).await?;
    counters.iter().map(|counter| Ok(counter.try_get::<&str, _>(1)?.parse::<u64>()?)).sum()
}
