use std::{collections::HashSet, time::Duration};

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::harness::*;

#[tokio::test]
async fn a_thousand_races_of_payment_expiry_and_cancellation_each_have_one_winner() {
    let shop = Setup::with_checkout().start().await;
    let sale = shop.sale_with(json!({"stock": 1000, "pay_within_seconds": 1})).await;
    let mut rng = StdRng::seed_from_u64(4);
    // Payment and cancellation come together, before, around or after the deadline.
    let mut delays_ms = || {
        let moment = rng.random_range(500..1700);
        [moment, moment + rng.random_range(0..20) - 10]
    };
    let racers: Vec<_> = shop.buyers(1000).into_iter().map(|buyer| (buyer, delays_ms())).collect();
    let races = crowd(&racers, async |(buyer, [pay_ms, cancel_ms])| {
        let order = buyer.order(sale).await;
        let after = async |ms: u64| tokio::time::sleep(Duration::from_millis(ms)).await;
        let pay = async { (after(*pay_ms).await, buyer.pay(&order, &format!("pay-{order}"), 500).await).1 };
        let cancel = async { (after(*cancel_ms).await, buyer.act(&format!("/api/orders/{order}/cancel")).await).1 };
        let (paid, cancelled) = tokio::join!(pay, cancel);
        assert_eq!(paid.status, 204);
        assert!(["200", "409 not_unpaid"].contains(&cancelled.label().as_str()));
        (order, cancelled.status == 200)
    })
    .await;

    let refunds = shop.admin.all("/api/admin/refunds?").await;
    let due: HashSet<&str> = refunds.iter().map(|refund| refund["order_id"].as_str().unwrap()).collect();
    let orders =
        crowd(&races, async |(id, _)| shop.admin.get(&format!("/api/admin/orders/{id}")).await.expect(200)).await;
    for ((id, cancelled), order) in races.iter().zip(&orders) {
        assert_eq!(order["history"].as_array().unwrap().len(), 2, "{order}");
        assert_eq!(*cancelled, order["status"] == "cancelled");
        assert_eq!(due.contains(id.as_str()), order["status"] != "paid");
    }
    let winners = |status: &str| orders.iter().filter(|order| order["status"] == status).count();
    assert!(winners("paid") > 0 && winners("cancelled") > 0 && winners("expired") > 0);
    assert_eq!((winners("cancelled") + winners("expired"), winners("paid")), (refunds.len(), 1000 - refunds.len()));
    within(2.0, "the losers' units are back", async || shop.available(1, sale).await == refunds.len()).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn fifty_concurrent_copies_of_a_callback_pay_once() {
    let warehouse = Warehouse::start().await;
    let shop = Setup::with_checkout().reporting_to(&warehouse).start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    let (order, nodes) = (buyer.order(sale).await, [shop.anonymous(0), shop.anonymous(1)]);
    assert_eq!(count(&join_all((0..50).map(|n| nodes[n % 2].pay(&order, "pay-1", 500))).await, "204"), 50);
    assert_eq!(count(&join_all((0..50).map(|n| nodes[n % 2].pay("no such order", "pay-2", 500))).await, "204"), 50);

    let whole = shop.admin.get(&format!("/api/admin/orders/{order}")).await.expect(200);
    assert_eq!((whole["payments"].as_array().unwrap().len(), whole["history"].as_array().unwrap().len()), (1, 2));
    assert_eq!([&whole["status"], &whole["history"][1]["actor"]], ["paid", "checkout"]);
    within(10.0, "all delivered", async || shop.servers.number("SELECT COUNT(*) FROM webhooks").await == 0).await;
    assert_eq!([warehouse.events("order.paid").len(), warehouse.events("payment.refund_due").len()], [1, 1]);
    assert_eq!(buyer.pay(&order, "pay-1", 501).await.label(), "409 payment_conflict");
    shop.assert_balanced();
}

#[tokio::test]
async fn signatures_agree_with_the_reference_and_forged_altered_or_stale_callbacks_are_refused() {
    let shop = Setup::with_checkout().start().await;
    let (sale, buyer, provider) = (shop.sale(1).await, shop.buyer(), shop.anonymous(0));
    let order = buyer.order(sale).await;
    let link = buyer.act(&format!("/api/orders/{order}/checkout")).await.expect(200)["url"].take();
    assert!(
        link.as_str().unwrap().starts_with(&format!("https://pay.example/start?shop=1&order_id={order}&amount=500&"))
    );
    let signed = reference(json!({"secret": PAYMENT_SECRET, "link": link}));
    assert_eq!(signed, json!([500, "USD", format!("http://shop.example/orders/{order}")]));

    let data = json!({"order_id": order, "payment_id": "付款-1", "amount": 500});
    let (body, now) = (json!({"type": "payment.succeeded", "data": data}).to_string(), now_s());
    let sign = |secret: &str, timestamp: i64| {
        let request = json!({"secret": secret, "sign": {"id": "msg_1", "timestamp": timestamp, "body": body}});
        reference(request).as_str().unwrap().to_owned()
    };
    let good = sign(PAYMENT_SECRET, now);
    for (timestamp, signature, body) in [
        (now, &sign(WEBHOOK_SECRET, now), &body),
        (now, &String::new(), &body),
        (now, &good, &body.replace("500", "501")),
        (now + 1, &good, &body),
        (now - 360, &sign(PAYMENT_SECRET, now - 360), &body),
        (now + 360, &sign(PAYMENT_SECRET, now + 360), &body),
        (i64::MIN, &good, &body),
    ] {
        assert_eq!(provider.signed_callback(timestamp, signature, body).await.label(), "401 unauthenticated");
    }
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM payments").await, 0);
    provider.signed_callback(now, &format!("v1,b2xkIGtleQ== {good}"), &body).await.expect(204);
    assert_eq!(buyer.status(&order).await, "paid");
    assert_eq!(buyer.act(&format!("/api/orders/{order}/checkout")).await.label(), "409 not_unpaid");
    provider.callback("payment.created", json!({})).await.expect(204);
}

#[tokio::test]
async fn without_a_checkout_the_callback_is_off_nothing_expires_and_an_operator_marks_orders_paid() {
    let shop = Shop::start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    let order = buyer.order(sale).await;
    assert_eq!(buyer.get(&format!("/api/sales/{sale}")).await.body["pay_within_seconds"], Value::Null);
    buyer.pay(&order, "pay-1", 500).await.expect(401);
    assert_eq!(buyer.act(&format!("/api/orders/{order}/checkout")).await.label(), "409 no_checkout");
    buyer.get("/test-checkout").await.expect(404);

    let mark = format!("/api/admin/orders/{order}/mark-paid");
    buyer.act(&mark).await.expect(403);
    let paid = shop.admin.post(&mark, json!({"reason": "transfer 4711"})).await.expect(200);
    assert_eq!(
        [&paid["status"], &paid["history"][1]["actor"], &paid["history"][1]["reason"]],
        ["paid", "admin:1", "transfer 4711"]
    );
    assert_eq!(shop.admin.act(&mark).await.label(), "409 not_unpaid");
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM webhooks").await, 0);
    shop.assert_balanced();
    shop.servers.sql("DELETE FROM payments").await;
    assert!(!shop.run(&["audit"], "").status.success());
}

#[tokio::test]
async fn a_payment_that_cannot_be_applied_is_due_for_refund_until_it_is_settled() {
    let shop = Setup::with_checkout().start().await;
    let (sale, buyers) = (shop.sale(2).await, shop.buyers(2));
    let (kept, cancelled, provider) = (buyers[0].order(sale).await, buyers[1].order(sale).await, &buyers[0]);
    buyers[1].act(&format!("/api/orders/{cancelled}/cancel")).await.expect(200);
    for (order, id, amount) in [
        (&*kept, "short", 499),
        (&kept, "right", 500),
        (&kept, "a/2", 500),
        (&cancelled, "late", 500),
        ("x", "lost", 1),
    ] {
        provider.pay(order, id, amount).await.expect(204);
    }
    let due = async || {
        let refunds = shop.admin.all("/api/admin/refunds?").await;
        refunds
            .iter()
            .map(|r| format!("{} {} {}", r["payment_id"], r["amount"], r["problem"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        due().await,
        ["lost 1 unknown_order", "late 500 late", "a/2 500 already_paid", "short 499 wrong_amount"]
    );
    assert_eq!([buyers[0].status(&kept).await, buyers[1].status(&cancelled).await], ["paid", "cancelled"]);

    assert_eq!(shop.admin.act("/api/admin/refunds/a%2F2/settle").await.expect(200)["refunded_by"], "admin:1");
    shop.admin.act("/api/admin/refunds/right/settle").await.expect(404);
    for _ in 0..2 {
        provider.callback("payment.refunded", json!({"payment_id": "late"})).await.expect(204);
    }
    provider.callback("payment.refunded", json!({"payment_id": "short", "amount": 100})).await.expect(400);
    assert_eq!(due().await, ["lost 1 unknown_order", "short 499 wrong_amount"]);
    assert_eq!(buyers[0].status(&kept).await, "paid");
    shop.assert_balanced();
}

#[tokio::test]
async fn a_refund_puts_units_back_only_if_the_operator_says_so() {
    let shop = Setup::with_checkout().start().await;
    let (sale, buyers) = (shop.sale(4).await, shop.buyers(4));
    let orders = crowd(&buyers, async |buyer| buyer.order(sale).await).await;
    let refund =
        async |n: usize, body: Value| shop.admin.post(&format!("/api/admin/orders/{}/refund", orders[n]), body).await;
    assert_eq!(refund(0, json!({})).await.label(), "409 not_paid");
    for order in &orders[..3] {
        shop.admin.pay(order, order, 500).await.expect(204);
    }
    assert_eq!(refund(0, json!({})).await.expect(200)["payments"][0]["status"], "refunded");
    shop.admin.callback("payment.refunded", json!({"payment_id": orders[1]})).await.expect(204);
    within(1.0, "refunded", async || buyers[1].status(&orders[1]).await == "refunded").await;
    assert_eq!(shop.available(0, sale).await, 0);
    refund(2, json!({"restock": true})).await.expect(200);
    within(1.0, "one unit is back", async || shop.available(1, sale).await == 1).await;
    assert_eq!(refund(2, json!({"restock": true})).await.label(), "409 not_paid");

    // A refund that overtakes its payment.
    let early = json!({"payment_id": "early", "order_id": orders[3], "amount": 500});
    shop.admin.callback("payment.refunded", early.clone()).await.expect(404);
    shop.admin.pay(&orders[3], "early", 500).await.expect(204);
    shop.admin.callback("payment.refunded", early).await.expect(204);
    within(1.0, "refunded", async || buyers[3].status(&orders[3]).await == "refunded").await;
    shop.assert_balanced();
}
