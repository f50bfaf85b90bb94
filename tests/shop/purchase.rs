use std::collections::HashSet;

use futures_util::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn twenty_thousand_buyers_for_a_thousand_units_make_exactly_a_thousand_orders() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale(1000).await, shop.buyers(20_000));
    let answers = crowd(&buyers, async |buyer| buyer.buy(sale).await).await;
    assert_eq!((count(&answers, "202"), count(&answers, "409 sold_out")), (1000, 19_000));

    let results = crowd(&buyers, async |buyer| buyer.settled(sale).await).await;
    for (answer, result) in answers.iter().zip(&results) {
        assert_eq!(result["status"], if answer.status == 202 { "ordered" } else { "none" });
    }
    assert_eq!(results.iter().filter_map(|result| result["order_id"].as_str()).collect::<HashSet<_>>().len(), 1000);
    assert_eq!(shop.ordered(sale).await, (1000, 1000));
    shop.assert_balanced();
}

#[tokio::test]
async fn the_last_unit_sells_when_the_stock_is_one() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale(1).await, shop.buyers(50));
    let answers = crowd(&buyers, async |buyer| buyer.buy(sale).await).await;
    assert_eq!((count(&answers, "202"), count(&answers, "409 sold_out")), (1, 49));
    crowd(&buyers, async |buyer| buyer.settled(sale).await).await;
    assert_eq!(shop.ordered(sale).await, (1, 1));
    // The sold-out map answers before the session is read.
    assert_eq!(shop.anonymous(0).try_path(sale).await.label(), "409 sold_out");
}

#[tokio::test]
async fn repeat_clicks_take_one_unit() {
    let shop = Setup::with(&[("SECKILL_LIMIT_BUY", "10000/5s")]).start().await;
    let (sale, buyer) = (shop.sale(10).await, shop.buyer());
    let (path, tabs) = (buyer.path(sale).await, [buyer.on(&shop.nodes[0]), buyer.on(&shop.nodes[1])]);
    let answers = join_all((0..1000).map(|n| tabs[n % 2].buy_with(sale, &path))).await;
    assert_eq!((count(&answers, "202"), count(&answers, "409 already_bought")), (1, 999));

    let others = shop.buyers(10);
    assert_eq!(count(&crowd(&others, async |other| other.buy(sale).await).await, "202"), 9);
    within(10.0, "ten orders", async || shop.ordered(sale).await == (10, 10)).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn a_registered_user_buys_with_a_cookie() {
    let shop = Shop::start().await;
    let sale = shop.sale(5).await;
    shop.anonymous(0).register("ada@example.com", PASSWORD).await.expect(201);
    let signed_in = shop.anonymous(0).try_sign_in("ada@example.com", PASSWORD).await;
    let cookie = signed_in.header("set-cookie");
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax") && !cookie.contains("Secure"));
    let browser = shop.anonymous(1).header("cookie", &format!("theme=dark; {}", cookie.split(';').next().unwrap()));

    let path = browser.path(sale).await;
    for (name, value) in [("sec-fetch-site", "cross-site"), ("origin", "http://elsewhere.example")] {
        assert_eq!(browser.header(name, value).buy_with(sale, &path).await.label(), "403 forbidden");
    }
    let id = browser.header("sec-fetch-site", "same-origin").order(sale).await;
    let order = browser.get(&format!("/api/orders/{id}")).await.expect(200);
    assert_eq!([&order["sale_id"], &order["quantity"], &order["total"]], [sale, 1, 500]);
    assert_eq!((&order["status"], &order["pay_by"]), (&json!("unpaid"), &Value::Null));
    assert_eq!(browser.get("/api/orders").await.body, json!({"items": [order], "next": null}));
    assert_eq!(shop.buyer().get(&format!("/api/orders/{id}")).await.label(), "404 not_found");
}

#[tokio::test]
async fn nothing_is_sold_before_the_start_after_the_end_or_while_paused() {
    let shop = Setup::with(&[("SECKILL_LIMIT_PATH", "1000/5s")]).start().await;
    let (sale, buyer) = (shop.sale(5).await, shop.buyer().on(&shop.nodes[1]));
    let path = buyer.path(sale).await;
    for (change, refusal) in [
        (json!({"starts_at": from_now(600.0)}), "409 not_started"),
        (json!({"starts_at": from_now(-60.0), "paused": true}), "409 paused"),
        (json!({"paused": false, "ends_at": from_now(-1.0)}), "409 ended"),
    ] {
        shop.change(sale, change).await.expect(200);
        assert_eq!(buyer.buy_with(sale, &path).await.status, 409);
        within(1.0, refusal, async || buyer.try_path(sale).await.label() == refusal).await;
        assert_eq!(buyer.buy_with(sale, &path).await.label(), refusal);
    }
    assert_eq!(buyer.result(sale).await.body, json!({"status": "none"}));

    shop.change(sale, json!({"starts_at": from_now(1.0), "ends_at": from_now(600.0)})).await.expect(200);
    within(5.0, "the sale opens by itself", async || buyer.buy(sale).await.status == 202).await;
}

#[tokio::test]
async fn the_gate_refuses_even_when_a_node_still_believes_the_sale_open() {
    let shop = Setup::without_worker().start().await;
    let buyer = shop.buyer();
    for (field, value, refusal) in [
        ("paused", "1", "409 paused"),
        ("ends_at", "1", "409 ended"),
        ("starts_at", "99999999999999", "409 not_started"),
    ] {
        let sale = shop.sale(5).await;
        let (gate, path) = (shop.servers.key(sale, "gate").await, buyer.path(sale).await);
        shop.servers.redis(&["HSET", &gate, field, value]).await;
        assert_eq!(buyer.buy_with(sale, &path).await.label(), refusal);
    }
}

#[tokio::test]
async fn a_path_is_no_use_to_another_buyer_or_for_another_sale() {
    let shop = Shop::start().await;
    let (sale, other_sale, buyers) = (shop.sale(5).await, shop.sale(5).await, shop.buyers(2));
    let path = buyers[0].path(sale).await;
    assert_eq!(buyers[1].buy_with(sale, &path).await.label(), "403 bad_path");
    assert_eq!(buyers[0].buy_with(other_sale, &path).await.label(), "403 bad_path");
    assert_eq!(buyers[0].buy_with(sale, "guess").await.label(), "403 bad_path");
    assert_eq!(shop.anonymous(0).buy_with(sale, &path).await.label(), "401 unauthenticated");
    assert_eq!(buyers[0].on(&shop.nodes[1]).buy_with(sale, &path).await.label(), "202");
}

#[tokio::test]
async fn a_quantity_is_bounded_by_the_sale_and_by_what_is_left() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale_with(json!({"stock": 5, "max_per_buyer": 3})).await, shop.buyers(2));
    let paths = crowd(&buyers, async |buyer| buyer.path(sale).await).await;
    for (buyer, quantity, label) in
        [(0, 0, "400 invalid"), (0, 4, "400 invalid"), (0, 3, "202"), (1, 3, "409 not_enough_left"), (1, 2, "202")]
    {
        assert_eq!(buyers[buyer].buy_with(sale, &format!("{}?quantity={quantity}", paths[buyer])).await.label(), label);
    }
    let id = buyers[0].settled(sale).await["order_id"].take();
    assert_eq!(buyers[0].get(&format!("/api/orders/{}", id.as_str().unwrap())).await.body["total"], 1500);
    buyers[1].settled(sale).await;
    assert_eq!(shop.ordered(sale).await, (2, 5));
}

#[tokio::test]
async fn a_buyer_who_names_the_price_is_never_sold_at_another() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyer) = (shop.sale(5).await, shop.buyer());
    let (gate, path) = (shop.servers.key(sale, "gate").await, buyer.path(sale).await);
    // Behind the node's back, so that only the gate knows.
    shop.servers.redis(&["HSET", &gate, "price", "900"]).await;
    assert_eq!(buyer.buy_with(sale, &format!("{path}?price=500")).await.label(), "409 price_changed");
    shop.change(sale, json!({"price": 700})).await.expect(200);
    assert_eq!(buyer.buy_with(sale, &format!("{path}?price=500")).await.label(), "409 price_changed");
    assert_eq!(buyer.buy_with(sale, &format!("{path}?price=700")).await.label(), "202");
}

#[tokio::test]
async fn a_backlog_keeps_its_price_outlives_its_sale_and_ends_a_long_poll() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyer) = (shop.sale(5).await, shop.buyer());
    buyer.buy(sale).await.expect(202);
    shop.change(sale, json!({"price": 9000, "ends_at": from_now(-1.0)})).await.expect(200);
    let poll = async |wait: &str| buyer.get(&format!("/api/sales/{sale}/result?wait={wait}")).await.expect(200);
    let asked = std::time::Instant::now();
    assert_eq!(poll("0.3").await["status"], "queued");
    assert!(asked.elapsed().as_millis() >= 300);

    let start_worker = async {
        buyer.result(sale).await;
        shop.spawn(&["worker"])
    };
    let (result, _worker) = tokio::join!(poll("30"), start_worker);
    assert_eq!(buyer.get(&format!("/api/orders/{}", result["order_id"].as_str().unwrap())).await.body["total"], 500);
}

#[tokio::test]
async fn paths_are_limited_over_all_nodes_and_buys_on_each() {
    let shop = Setup::with(&[("SECKILL_LIMIT_PATH", "5/1m"), ("SECKILL_LIMIT_BUY", "2/1m")]).start().await;
    let (sale, buyer) = (shop.sale(5).await, shop.buyer());
    let tabs = [buyer.on(&shop.nodes[0]), buyer.on(&shop.nodes[1])];
    let paths = join_all((0..40).map(|n| tabs[n % 2].try_path(sale))).await;
    assert_eq!((count(&paths, "200"), count(&paths, "429 rate_limited")), (5, 35));
    let refused = paths.iter().find(|answer| answer.status == 429).unwrap();
    assert!((1..=60).contains(&refused.header("retry-after").parse::<u32>().unwrap()));

    let buys = join_all((0..10).map(|n| tabs[n % 2].buy_with(sale, "guess"))).await;
    assert_eq!((count(&buys, "403 bad_path"), count(&buys, "429 rate_limited")), (4, 6));
    assert_eq!(shop.buyer().buy(sale).await.label(), "202");
}

#[tokio::test]
async fn a_step_with_the_wrong_method_takes_no_unit() {
    let shop = Shop::start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    let path = buyer.path(sale).await;
    for target in [format!("/api/sales/{sale}/buy/{path}"), format!("/miaosha/{path}/do_miaosha?goodsId={sale}")] {
        let answer = buyer.get(&target).await;
        assert_eq!((answer.label().as_str(), answer.header("allow")), ("405 method_not_allowed", "POST"));
    }
    assert_eq!(buyer.act(&format!("/api/sales/{sale}/result")).await.header("allow"), "GET,HEAD");
    assert_eq!(buyer.result(sale).await.body["status"], "none");
}
