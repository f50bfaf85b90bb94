use crate::harness::*;

struct Watched {
    _node: Node,
    web: Client,
    metrics: Client,
}

impl Watched {
    fn start(shop: &Shop, role: &[&str]) -> Self {
        let port = devstack::free_port().unwrap();
        let node = shop.spawn(&[role, &["--metrics-listen", &format!("127.0.0.1:{port}")]].concat());
        Self { web: shop.anonymous(0).on(&node), _node: node, metrics: Client::new(port) }
    }

    async fn shows(&self, series: &str, wanted: impl Fn(f64) -> bool) {
        within(20.0, series, async || {
            let text = self.metrics.get("/metrics").await.text;
            text.lines().filter_map(|line| line.strip_prefix(series)?.trim().parse().ok()).any(&wanted)
        })
        .await;
    }
}

#[tokio::test]
async fn metrics_follow_a_sale_and_have_every_name_that_an_alert_uses() {
    let shop = Setup::without_worker().start().await;
    let node = Watched::start(&shop, &["serve"]);
    let sale = shop.sale(2).await;
    for buyer in shop.buyers(3) {
        node.web.bearer(buyer.token()).buy(sale).await;
    }
    node.shows(r#"seckill_answers_total{step="buy",status="202"}"#, |count| count == 2.0).await;
    node.shows(r#"seckill_answer_seconds_count{step="path"}"#, |count| count == 3.0).await;
    node.shows(r#"seckill_refusals_total{reason="sold_out"}"#, |count| count == 1.0).await;
    node.shows(r#"seckill_batch_size_sum{of="reservations"}"#, |count| count == 2.0).await;
    node.shows("seckill_orders_total", |count| count == 2.0).await;
    node.shows("seckill_audit_drift_units", |units| units == 0.0).await;
    shop.servers.redis(&["HINCRBY", &shop.servers.key(sale, "gate").await, "held", "3"]).await;
    node.shows("seckill_audit_drift_units", |units| units == 3.0).await;

    let text = node.metrics.get("/metrics").await.text;
    let words = include_str!("../../deploy/alerts.yml").split(|c: char| !c.is_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("seckill_") || word.starts_with("dao_cache_")) {
        assert!(text.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "no {name}");
    }
    node.web.get("/metrics").await.expect(404);
}

#[tokio::test]
async fn a_web_node_shows_the_backlogs_age_while_there_is_no_worker() {
    let shop = Setup::without_worker().start().await;
    let node = Watched::start(&shop, &["serve", "--no-worker"]);
    shop.buyer().buy(shop.sale(1).await).await.expect(202);
    node.shows("seckill_backlog_age_seconds", |age| age > 1.0).await;
    let worker = Watched::start(&shop, &["worker"]);
    worker.shows("seckill_workers", |count| count == 1.0).await;
    node.shows("seckill_backlog_age_seconds", |age| age == 0.0).await;
}
