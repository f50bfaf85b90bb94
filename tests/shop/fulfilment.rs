use reqwest::Method;

use crate::harness::*;

async fn put(client: &Client, path: &str, body: Value) -> Answer {
    Answer::of(client.request(Method::PUT, path).json(&body)).await
}

#[tokio::test]
async fn delivery_details_reach_the_webhooks_and_the_export_and_no_log() {
    let warehouse = Warehouse::start().await;
    let shop = Setup::with_checkout().reporting_to(&warehouse).and("RUST_LOG", "trace").start().await;
    let (sale, buyers) = (shop.sale(3).await, shop.buyers(3));
    let orders = crowd(&buyers, async |buyer| buyer.order(sale).await).await;
    let path = |n: usize| format!("/api/orders/{}/delivery", orders[n]);
    let typed =
        json!({"name": " =张三 ", "phone": "+86 13800138000", "address": "北京市海淀区\r\n\r\nBuilding \"7\", Flat 2"});
    let delivery =
        json!({"name": "=张三", "phone": "+86 13800138000", "address": "北京市海淀区\nBuilding \"7\", Flat 2"});
    put(&buyers[1], &path(0), typed.clone()).await.expect(404);
    assert_eq!(
        put(&buyers[0], &path(0), json!({"name": "a", "phone": " ", "address": "b"})).await.body["field"],
        "phone"
    );
    assert_eq!(put(&buyers[0], &path(0), typed.clone()).await.expect(200)["delivery"], delivery);
    buyers[0].pay(&orders[0], "pay-0", 500).await.expect(204);

    let paid = warehouse.event("order.paid").await;
    assert_eq!([&paid["order_id"], &paid["delivery"], &paid["total"]], [&json!(orders[0]), &delivery, &json!(500)]);
    let (headers, body) = warehouse.received.lock()[0].clone();
    let headers: Value = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    assert_eq!(
        reference(json!({"secret": WEBHOOK_SECRET, "verify": {"headers": headers, "body": body}}))["data"],
        paid
    );

    let from_checkout = json!({"order_id": orders[1], "payment_id": "pay-1", "amount": 500, "delivery": typed});
    buyers[1].callback("payment.succeeded", from_checkout).await.expect(204);
    assert_eq!(buyers[1].get("/api/orders").await.body["items"][0]["delivery"], delivery);
    put(&buyers[1], &path(1), json!({"name": "Ada", "phone": "02112345678", "address": "Elsewhere Lane"}))
        .await
        .expect(200);
    assert_eq!(warehouse.event("order.delivery_changed").await["delivery"]["name"], "Ada");
    shop.admin.act(&format!("/api/admin/orders/{}/refund", orders[1])).await.expect(200);
    assert_eq!(warehouse.event("order.refunded").await["payment_id"], "pay-1");
    assert_eq!(put(&buyers[1], &path(1), typed).await.label(), "409 order_closed");
    let unusable = json!({"order_id": orders[2], "payment_id": "pay-2", "amount": 500, "delivery": {"name": "张三"}});
    buyers[2].callback("payment.succeeded", unusable).await.expect(204);
    assert_eq!(buyers[2].status(&orders[2]).await, "paid");

    let export = shop.admin.get(&format!("/api/admin/sales/{sale}/orders.csv")).await.text;
    assert!(export.contains(",'=张三,'+86 13800138000,\"北京市海淀区\nBuilding \"\"7\"\", Flat 2\"\r\n"));
    assert!(export.contains(",Ada,'02112345678,"));
    for private in ["张三", "13800138000", "Flat 2", "Elsewhere Lane", "hunter2", &WEBHOOK_SECRET[6..]] {
        assert!(!shop.log().contains(private), "{private} is in the log");
    }
}

#[tokio::test]
async fn a_failed_webhook_is_listed_backs_off_and_keeps_its_id() {
    let warehouse = Warehouse::start().await;
    *warehouse.answer.lock() = Some(500);
    let shop = Setup::with_checkout().reporting_to(&warehouse).start().await;
    let order = shop.buyer().order(shop.sale(1).await).await;
    shop.admin.pay(&order, "pay-1", 500).await.expect(204);
    shop.admin.act(&format!("/api/admin/orders/{order}/refund")).await.expect(200);
    let failures = async || shop.admin.all("/api/admin/webhooks?").await;
    within(15.0, "a second attempt", async || failures().await.first().is_some_and(|failed| failed["attempts"] == 2))
        .await;
    let failed = failures().await.remove(0);
    assert_eq!([&failed["type"], &failed["last_error"]], ["order.paid", "HTTP 500 Internal Server Error"]);
    assert!(
        shop.servers
            .number("SELECT TIMESTAMPDIFF(SECOND, created_at, next_attempt_at) FROM webhooks WHERE attempts > 0")
            .await
            >= 35
    );

    *warehouse.answer.lock() = Some(204);
    shop.admin.act(&format!("/api/admin/webhooks/{}/retry", failed["id"].as_str().unwrap())).await.expect(202);
    // The refund has waited for its turn.
    warehouse.event("order.refunded").await;
    assert!(failures().await.is_empty());
    let ids: Vec<Value> =
        warehouse.received.lock().iter().map(|(sent, _)| sent["webhook-id"].to_str().unwrap().into()).collect();
    assert_eq!(ids[..ids.len() - 1], [(); 3].map(|()| failed["id"].clone()));
}

#[tokio::test]
async fn a_receiver_that_hangs_delays_nothing_else_and_a_killed_sender_is_replaced() {
    let warehouse = Warehouse::start().await;
    *warehouse.answer.lock() = None;
    let shop = Setup { no_worker: true, ..Setup::with_checkout().reporting_to(&warehouse) }.start().await;
    let mut worker = shop.spawn(&["worker"]);
    let (sale, buyers) = (shop.sale(41).await, shop.buyers(41));
    crowd(&buyers[..40], async |buyer| buyer.pay(&buyer.order(sale).await, buyer.token(), 500).await.expect(204)).await;
    warehouse.event("order.paid").await;
    shop.change(sale, json!({"pay_within_seconds": 1})).await.expect(200);
    let order = buyers[40].order(sale).await;
    within(3.0, "an expiry", async || buyers[40].status(&order).await == "expired").await;

    worker.process.kill();
    warehouse.received.lock().clear();
    *warehouse.answer.lock() = Some(200);
    worker.process.restart().unwrap();
    within(30.0, "all forty", async || warehouse.events("order.paid").len() == 40).await;
}

#[tokio::test]
async fn support_finds_orders_and_learns_what_happened_to_a_buyer() {
    let shop = Setup::with_checkout().start().await;
    let (first, second, others) = (shop.sale(200).await, shop.sale(5).await, shop.buyers(150));
    shop.anonymous(0).register("Ada@example.com", PASSWORD).await.expect(201);
    let ada = shop.anonymous(0).sign_in("ada@example.com", PASSWORD).await;
    crowd(&others, async |buyer| buyer.order(first).await).await;
    let (paid, unpaid) = (ada.order(first).await, ada.order(second).await);
    put(&ada, &format!("/api/orders/{paid}/delivery"), json!({"name": "张三", "phone": "555", "address": "x"}))
        .await
        .expect(200);
    ada.pay(&paid, "pay-1", 500).await.expect(204);

    let find = async |query: &str| {
        let found = shop.admin.all(&format!("/api/admin/orders?{query}&")).await;
        found.iter().map(|order| order["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        [find("").await.len(), find("sale_id=1&status=unpaid").await.len(), find("q=%25'").await.len()],
        [152, 150, 0]
    );
    for query in ["status=paid", "q=pay-1", "q=张三", "q=555", &format!("q={paid}"), "q=ada@example.com&sale_id=1"] {
        assert_eq!(find(query).await, [paid.as_str()], "{query}");
    }
    assert_eq!(find("q=+ADA@example.com").await, [unpaid.as_str(), &paid]);
    assert_eq!(shop.admin.get("/api/admin/orders?status=lost").await.body["field"], "status");

    let story = shop.admin.get(&format!("/api/admin/sales/{first}/buyer?login=ADA@example.com")).await.expect(200);
    assert_eq!(story["result"], json!({"status": "ordered", "order_id": paid}));
    assert_eq!(
        [&story["order"]["history"][1]["status"], &story["order"]["payments"][0]["payment_id"]],
        ["paid", "pay-1"]
    );
    assert_eq!(find(&format!("buyer_id={}", story["account"]["id"])).await.len(), 2);
    let nothing = shop.admin.get(&format!("/api/admin/sales/{first}/buyer?buyer_id=1")).await.expect(200);
    assert_eq!([&nothing["result"], &nothing["order"]], [&json!({"status": "none"}), &Value::Null]);
}

#[tokio::test]
async fn a_new_password_or_a_block_ends_sessions_on_every_node() {
    let shop = Shop::start().await;
    let id = shop.anonymous(0).register("ada", PASSWORD).await.expect(201)["id"].take();
    let sign_in = async |node: usize, password: &str| shop.anonymous(node).sign_in("ada", password).await;
    let ends = async |session: &Client| {
        within(1.0, "signed out", async || session.get("/api/orders").await.status == 401).await
    };
    let (here, there) = (sign_in(0, PASSWORD).await, sign_in(1, PASSWORD).await);
    let change = async |current: &str| {
        put(&here, "/api/accounts/current/password", json!({"current_password": current, "new_password": "second one"}))
            .await
    };
    assert_eq!(change("a wrong guess").await.body["field"], "current_password");
    change(PASSWORD).await.expect(204);
    ends(&there).await;
    here.get("/api/orders").await.expect(200);
    shop.anonymous(1).try_sign_in("ada", PASSWORD).await.expect(401);

    put(&shop.admin, &format!("/api/admin/accounts/{id}/password"), json!({"password": "third one"})).await.expect(204);
    ends(&here).await;
    let again = sign_in(1, "third one").await;
    let block = async |id: &Value, blocked: bool| {
        shop.admin.patch(&format!("/api/admin/accounts/{id}"), json!({"blocked": blocked})).await
    };
    block(&id, true).await.expect(200);
    ends(&again).await;
    assert_eq!(shop.anonymous(0).try_sign_in("ada", "third one").await.label(), "403 forbidden");
    assert_eq!(shop.admin.all("/api/admin/accounts?q=AD&").await[0]["blocked"], true);
    block(&json!(1), true).await.expect(403);
    block(&id, false).await.expect(200);
    sign_in(0, "third one").await;
}

#[tokio::test]
async fn an_operators_reset_outlasts_a_password_change_that_is_under_way() {
    let shop = Shop::start().await;
    for login in ["first", "second", "third"] {
        let id = shop.anonymous(1).register(login, PASSWORD).await.expect(201)["id"].take();
        let (thief, reset) =
            (shop.anonymous(1).sign_in(login, PASSWORD).await, format!("/api/admin/accounts/{id}/password"));
        let change = json!({"current_password": PASSWORD, "new_password": "the thief's"});
        let reset = put(&shop.admin, &reset, json!({"password": "the operator's"}));
        tokio::join!(put(&thief, "/api/accounts/current/password", change), reset).1.expect(204);
        shop.anonymous(0).sign_in(login, "the operator's").await;
    }
}
