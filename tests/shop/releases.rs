use devstack::{Proxy, Wire};

use crate::harness::*;

async fn with_status(shop: &Shop, status: &str) -> i64 {
    shop.servers.number(&format!("SELECT COUNT(*) FROM orders WHERE status = '{status}'")).await
}

#[tokio::test]
async fn unpaid_units_return_once_within_two_seconds_and_the_sale_reopens_everywhere() {
    let shop = Setup::with_checkout().start().await;
    let _third_worker = shop.spawn(&["worker"]);
    let (sale, buyers) = (shop.sale_with(json!({"stock": 3, "pay_within_seconds": 2})).await, shop.buyers(5));
    let orders = crowd(&buyers[..3], async |buyer| buyer.order(sale).await).await;
    buyers[0].pay(&orders[0], "pay-1", 500).await.expect(204);
    let deadline = async || buyers[1].get(&format!("/api/orders/{}", orders[1])).await.body["pay_by"].take();
    let before = deadline().await;
    shop.change(sale, json!({"pay_within_seconds": null})).await.expect(200);

    for node in 0..2 {
        within(4.0, "two units are back", async || shop.available(node, sale).await == 2).await;
    }
    let delays = "TIMESTAMPDIFF(MICROSECOND, pay_by, at) BETWEEN 0 AND 2000000";
    let on_time = format!("SELECT COUNT(*) FROM order_history h JOIN orders o ON o.id = order_id WHERE {delays}");
    assert_eq!(
        [shop.servers.number(&on_time).await, shop.servers.number("SELECT COUNT(*) FROM order_history").await],
        [2, 3]
    );
    within(1.0, "expired", async || buyers[1].status(&orders[1]).await == "expired").await;
    assert_eq!(deadline().await, before);
    assert_eq!(buyers[1].buy(sale).await.label(), "409 already_bought");
    for buyer in &buyers[3..] {
        assert_eq!(buyer.get(&format!("/api/orders/{}", buyer.order(sale).await)).await.body["pay_by"], Value::Null);
    }
    shop.assert_balanced();
}

#[tokio::test]
async fn with_a_checkout_a_sale_gives_fifteen_minutes_unless_it_says_otherwise() {
    let shop = Setup::with_checkout().start().await;
    for (terms, seconds) in [(json!({}), json!(900)), (json!({"pay_within_seconds": null}), Value::Null)] {
        let sale = shop.sale_with(terms).await;
        assert_eq!(shop.admin.get(&format!("/api/sales/{sale}")).await.body["pay_within_seconds"], seconds);
    }
    shop.buyer().order(1).await;
    assert_eq!(shop.servers.number("SELECT TIMESTAMPDIFF(SECOND, created_at, pay_by) FROM orders").await, 900);
    assert_eq!(shop.change(1, json!({"pay_within_seconds": 0})).await.body["field"], "pay_within_seconds");
}

#[tokio::test]
async fn after_an_outage_expiry_waits_for_the_providers_retries() {
    let mut shop = Setup::with_checkout().and("SECKILL_EXPIRY_GRACE", "5s").start().await;
    let _worker = shop.spawn(&["worker"]);
    let (sale, buyers) = (shop.sale_with(json!({"stock": 3, "pay_within_seconds": 7})).await, shop.buyers(3));
    let orders = crowd(&buyers[..2], async |buyer| buyer.order(sale).await).await;
    shop.change(sale, json!({"pay_within_seconds": 1})).await.expect(200);
    shop.nodes.iter_mut().for_each(|node| node.process.kill());
    let overdue = "SELECT COUNT(*) FROM orders WHERE pay_by < NOW(6) - INTERVAL 1 SECOND";
    within(12.0, "both are overdue", async || shop.servers.number(overdue).await == 2).await;

    shop.nodes[0].process.restart().unwrap();
    let late_buyer = Client::new(shop.nodes[0].port).bearer(buyers[2].token());
    late_buyer.pay(&orders[0], "retried", 500).await.expect(204);
    // An order from after the outage gets no grace.
    let later = late_buyer.order(sale).await;
    within(3.0, "the later order expires", async || late_buyer.status(&later).await == "expired").await;
    assert_eq!([with_status(&shop, "paid").await, with_status(&shop, "unpaid").await], [1, 1]);
    within(7.0, "the grace ends", async || with_status(&shop, "expired").await == 2).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn a_process_killed_between_commit_and_redis_still_returns_the_units() {
    let shop = Shop::start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    let order = buyer.order(sale).await;
    assert_eq!(buyer.status(&order).await, "unpaid");
    let proxy = Proxy::to(&shop.servers.settings()[1].1).unwrap();
    let mut doomed = shop.spawn(&["serve", "--no-worker", "--redis-url", proxy.url()]);
    buyer.on(&doomed).status(&order).await;
    proxy.set(Wire::Stalled);
    let cancel = buyer.on(&doomed).request(reqwest::Method::POST, &format!("/api/orders/{order}/cancel"));
    let cancelling = tokio::spawn(cancel.send());
    within(20.0, "the commit", async || with_status(&shop, "cancelled").await == 1).await;
    doomed.process.kill();
    drop(proxy);
    assert!(cancelling.await.unwrap().is_err());

    within(3.0, "the unit is back", async || shop.available(0, sale).await == 1).await;
    within(5.0, "the cached order", async || buyer.status(&order).await == "cancelled").await;
    shop.assert_balanced();
}

#[tokio::test]
async fn a_message_delivered_again_after_a_cancellation_makes_no_new_order() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers, queue) = (shop.sale(2).await, shop.buyers(2), shop.servers.queue().await);
    buyers[0].buy(sale).await.expect(202);
    let message = queue.take().await;
    queue.publish(&message).await;
    let _worker = shop.spawn(&["worker"]);
    let order = buyers[0].settled(sale).await["order_id"].as_str().unwrap().to_owned();
    let cancel = format!("/api/orders/{order}/cancel");
    buyers[1].act(&cancel).await.expect(404);
    assert_eq!(buyers[0].act(&cancel).await.expect(200)["status"], "cancelled");
    assert_eq!(buyers[0].act(&cancel).await.label(), "409 not_unpaid");

    queue.publish(&message).await;
    buyers[1].order(sale).await;
    assert_eq!((shop.ordered(sale).await.0, buyers[0].status(&order).await), (2, json!("cancelled")));
    within(1.0, "one left", async || shop.available(0, sale).await == 1).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn an_operator_cancels_a_mispriced_sales_unpaid_and_queued_orders_in_one_step() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(30).await, shop.buyers(21));
    crowd(&buyers[..20], async |buyer| buyer.buy(sale).await.expect(202)).await;
    shop.change(sale, json!({"price": 5000})).await.expect(200);
    buyers[20].buy(sale).await.expect(202);
    let cancel =
        async |body: Value| shop.admin.post(&format!("/api/admin/sales/{sale}/cancel-unpaid"), body).await.expect(200);
    assert_eq!(cancel(json!({"unit_price": 1})).await["cancelled"], 0);
    let paid = buyers[0].settled(sale).await["order_id"].take();
    shop.admin.act(&format!("/api/admin/orders/{}/mark-paid", paid.as_str().unwrap())).await.expect(200);

    assert_eq!(cancel(json!({"unit_price": 500, "reason": "a zero was missing"})).await["cancelled"], 19);
    within(1.0, "the units are back", async || shop.available(1, sale).await == 28).await;
    assert_eq!((cancel(json!({})).await["cancelled"].take(), with_status(&shop, "paid").await), (json!(1), 1));
    shop.assert_balanced();
}

#[tokio::test]
async fn an_order_of_a_long_finished_sale_can_still_be_cancelled() {
    let shop = Shop::start().await;
    let sale = shop.sale(1).await;
    let order = shop.buyer().order(sale).await;
    shop.change(sale, json!({"starts_at": from_now(-9000.0), "ends_at": from_now(-8000.0)})).await.expect(200);
    within(10.0, "retired", async || shop.servers.number("SELECT COUNT(leftover) FROM sales").await == 1).await;
    shop.admin.act(&format!("/api/admin/orders/{order}/cancel")).await.expect(200);
    within(1.0, "one left over", async || shop.available(1, sale).await == 1).await;
    shop.assert_balanced();
}
