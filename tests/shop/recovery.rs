use devstack::Server;

use crate::harness::*;

/// The promise is ten seconds; the rest allows for other tests sharing the machine.
const RECOVERY_S: f64 = 20.0;

async fn accept(buyers: &[Client], sale: u64) {
    assert_eq!(count(&crowd(buyers, async |buyer| buyer.buy(sale).await).await, "202"), buyers.len());
}

/// No buyer may be told `none` on the way.
async fn assert_all_ordered(buyers: &[Client], sale: u64) {
    for result in crowd(buyers, async |buyer| buyer.settled(sale).await).await {
        assert_eq!(result["status"], "ordered");
    }
}

async fn buy_once_selling_resumes(buyer: &Client, sale: u64) {
    let bought = async || ["202", "409 already_bought"].contains(&buyer.buy(sale).await.label().as_str());
    within(RECOVERY_S, "selling resumes", bought).await;
}

fn patient() -> Setup {
    Setup::with(&[("SECKILL_LIMIT_PATH", "1000/5s"), ("SECKILL_LIMIT_BUY", "1000/5s")])
}

#[tokio::test]
async fn restarting_nodes_over_a_backlog_changes_no_count() {
    let mut shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(100).await, shop.buyers(150));
    accept(&buyers[..60], sale).await;
    for node in 0..2 {
        shop.nodes[node].process.kill();
        shop.nodes[node].process.restart().unwrap();
    }
    shop.admin = Client::new(shop.nodes[0].port).bearer(shop.admin.token());
    let buyers: Vec<Client> = (0..).zip(&buyers).map(|(n, old)| shop.anonymous(n % 2).bearer(old.token())).collect();
    for node in 0..2 {
        assert_eq!(shop.available(node, sale).await, 40);
    }
    assert_eq!(buyers[0].buy(sale).await.label(), "409 already_bought");
    assert_eq!(shop.ordered(sale).await, (0, 0));

    let _node_with_worker = shop.spawn(&["serve"]);
    assert_all_ordered(&buyers[..60], sale).await;
    assert_eq!(count(&crowd(&buyers[60..], async |buyer| buyer.buy(sale).await).await, "202"), 40);
    within(10.0, "all units ordered", async || shop.ordered(sale).await == (100, 100)).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn the_relay_settles_what_a_deleted_queue_lost() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(30).await, shop.buyers(30));
    accept(&buyers[..20], sale).await;
    shop.servers.queue().await.delete().await;
    accept(&buyers[20..], sale).await;
    let _worker = shop.spawn(&["worker"]);
    assert_all_ordered(&buyers, sale).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn an_emptied_redis_is_rebuilt_after_the_backlog_and_buyers_stay_signed_in() {
    let folder = tempfile::tempdir().unwrap();
    let redis = Server::redis(folder.path()).unwrap();
    let shop = Setup { no_worker: true, redis_url: Some(redis.url().into()), ..patient() }.start().await;
    let (sale, buyers) = (shop.sale(31).await, shop.buyers(32));
    accept(&buyers[..30], sale).await;
    shop.servers.redis(&["FLUSHALL"]).await;
    assert_eq!(buyers[0].result(sale).await.label(), "503 unavailable");
    assert_eq!(buyers[30].buy(sale).await.label(), "503 unavailable");

    let _worker = shop.spawn(&["worker"]);
    assert_all_ordered(&buyers[..30], sale).await;
    buy_once_selling_resumes(&buyers[30], sale).await;
    within(1.0, "sold out", async || buyers[31].buy(sale).await.label() == "409 sold_out").await;
    shop.assert_balanced();
}

#[tokio::test]
async fn a_gate_that_lost_its_outbox_is_rebuilt() {
    let shop = Setup { no_worker: true, ..patient() }.start().await;
    let (sale, buyers) = (shop.sale(2).await, shop.buyers(2));
    accept(&buyers[..1], sale).await;
    shop.servers.redis(&["DEL", &shop.servers.key(sale, "outbox").await]).await;
    let _worker = shop.spawn(&["worker"]);
    buy_once_selling_resumes(&buyers[1], sale).await;
    assert_all_ordered(&buyers, sale).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn a_redis_that_comes_back_old_sells_nothing_twice_and_revives_no_session() {
    let folder = tempfile::tempdir().unwrap();
    let mut redis = Server::redis(&folder.path().join("live")).unwrap();
    let shop = Setup { redis_url: Some(redis.url().into()), ..patient() }.start().await;
    let (sale, buyers) = (shop.sale(21).await, shop.buyers(23));
    let copy = |from: &str, to: &str| {
        let _ = std::fs::remove_dir_all(folder.path().join(to));
        assert!(
            std::process::Command::new("cp").args(["-a", from, to]).current_dir(&folder).status().unwrap().success()
        );
    };
    accept(&buyers[..10], sale).await;
    copy("live/redis/data", "old");
    accept(&buyers[10..20], sale).await;
    assert_all_ordered(&buyers[..20], sale).await;
    buyers[22].send(reqwest::Method::DELETE, "/api/sessions/current").await.expect(204);

    redis.kill();
    within(5.0, "not ready", async || shop.anonymous(0).get("/readyz").await.status == 503).await;
    buyers[0].get("/api/orders").await.expect(200);
    copy("old", "live/redis/data");
    redis.restart().unwrap();
    buy_once_selling_resumes(&buyers[20], sale).await;
    within(1.0, "sold out", async || buyers[21].buy(sale).await.label() == "409 sold_out").await;
    assert_all_ordered(&buyers[..21], sale).await;
    buyers[22].get("/api/orders").await.expect(401);
    shop.assert_balanced();
}

#[tokio::test]
async fn a_commit_that_never_reached_the_gate_is_replayed() {
    let shop = Shop::start().await;
    let (sale, buyer) = (shop.sale(5).await, shop.buyer());
    let order = format!(
        "BEGIN; UPDATE sales SET sold = 2, orders = 1, seq = seq + 1; \
         INSERT INTO orders (id, sale_id, buyer_id, quantity, unit_price, seq) \
         SELECT {sale}000000001, {sale}, MAX(id), 2, 500, (SELECT seq FROM sales) FROM accounts; COMMIT"
    );
    shop.servers.sql(&order).await;
    within(5.0, "three left", async || shop.available(0, sale).await == 3).await;
    assert_eq!(buyer.result(sale).await.body["status"], "ordered");
    shop.assert_balanced();
}

#[tokio::test]
async fn a_lowering_that_was_never_committed_is_undone() {
    let shop = Shop::start().await;
    let sale = shop.sale(5).await;
    shop.servers.redis(&["HSET", &shop.servers.key(sale, "gate").await, "stock", "1", "version", "1"]).await;
    within(5.0, "a new version", async || shop.servers.number("SELECT seq FROM sales").await > 0).await;
    within(5.0, "five left", async || shop.available(0, sale).await == 5).await;
}

#[tokio::test]
async fn selling_goes_on_while_rabbitmq_is_down_and_its_backlog_survives() {
    let folder = tempfile::tempdir().unwrap();
    let mut rabbitmq = Server::rabbitmq(folder.path()).unwrap();
    let shop = Setup { no_worker: true, amqp_url: Some(rabbitmq.url().into()), ..patient() }.start().await;
    let (sale, buyers) = (shop.sale(30).await, shop.buyers(30));
    accept(&buyers[..10], sale).await;
    rabbitmq.kill();
    accept(&buyers[10..20], sale).await;
    assert_eq!(shop.ordered(sale).await, (10, 10));

    rabbitmq.restart().unwrap();
    for node in 0..2 {
        within(RECOVERY_S, "reconnected", async || shop.anonymous(node).get("/readyz").await.body["rabbitmq"] == true)
            .await;
    }
    accept(&buyers[20..], sale).await;
    // With the outbox gone too, only the queue has the first and the last ten.
    shop.servers.redis(&["DEL", &shop.servers.key(sale, "outbox").await]).await;
    let _worker = shop.spawn(&["worker"]);
    assert_all_ordered(&buyers, sale).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn selling_goes_on_while_mysql_is_down_and_is_settled_when_it_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let mut mysql = Server::mysql(folder.path()).unwrap();
    let shop = Setup { database_url: Some(mysql.url().into()), ..patient() }.start().await;
    let (sale, buyers) = (shop.sale(30).await, shop.buyers(30));
    accept(&buyers[..10], sale).await;
    mysql.kill();
    accept(&buyers[10..], sale).await;
    assert_eq!(buyers[29].result(sale).await.body["status"], "queued");
    assert_eq!(buyers[29].get("/api/orders").await.label(), "503 unavailable");

    mysql.restart().unwrap();
    assert_all_ordered(&buyers, sale).await;
    assert_eq!(shop.ordered(sale).await, (30, 30));
    shop.assert_balanced();
}

#[tokio::test]
async fn after_a_restore_no_id_is_given_again_and_payments_that_are_sent_again_find_their_own_orders() {
    let mut shop = Setup::with(&[("SECKILL_PAYMENT_SECRET", PAYMENT_SECRET)]).start().await;
    let (sale, early) = (shop.sale_with(json!({"stock": 5, "pay_within_seconds": 600})).await, shop.buyer());
    let kept = early.order(sale).await;
    let tables = ["accounts", "sessions", "sales", "orders"];
    shop.servers.sql(&tables.map(|table| format!("CREATE TABLE old_{table} AS SELECT * FROM {table};")).concat()).await;
    let late = shop.buyer();
    let lost = late.order(sale).await;
    shop.nodes.iter_mut().for_each(|node| node.process.kill());
    let restore = |table| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM old_{table};");
    shop.servers.sql(&(tables.map(restore).concat() + "UPDATE deadlines SET pay_by = NOW(6)")).await;

    assert!(shop.run(&["after-restore"], "").status.success());
    shop.restart(&["serve"]);
    late.on(&shop.nodes[0]).get("/api/orders").await.expect(401);
    shop.admin = shop.anonymous(0).sign_in("root", PASSWORD).await;
    let next = shop.buyer();
    assert_eq!(next.settled(sale).await["status"], "none");
    assert_eq!(next.try_path(sale).await.label(), "409 paused");
    shop.change(sale, json!({"paused": false})).await.expect(200);
    assert_ne!(next.order(sale).await, lost);
    for order in [&kept, &lost] {
        shop.admin.pay(order, order, 500).await.expect(204);
    }
    assert_eq!(shop.servers.number("SELECT id FROM orders WHERE status = 'paid'").await.to_string(), kept);
    assert_eq!(shop.admin.get("/api/admin/refunds").await.body["items"][0]["order_id"], lost);
    shop.admin.get(&format!("/admin/sales/{sale}")).await.expect(200);
    shop.assert_balanced();
}

#[tokio::test]
async fn a_node_whose_first_connection_to_mysql_is_silent_starts_all_the_same() {
    let mut shop = Setup::without_worker().start().await;
    let proxy = devstack::Proxy::to(&shop.servers.settings()[0].1).unwrap();
    proxy.set(devstack::Wire::Stalled);
    shop.set("DATABASE_URL", proxy.url());
    let node = std::thread::scope(|scope| {
        let starting = scope.spawn(|| shop.spawn(&["serve"]));
        while !shop.log().contains("waiting for MySQL") && !starting.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        proxy.set(devstack::Wire::Forgotten);
        starting.join().unwrap()
    });
    assert_eq!(shop.anonymous(0).on(&node).get("/readyz").await.body["mysql"], true);
}
