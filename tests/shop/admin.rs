use crate::harness::*;

#[tokio::test]
async fn a_restock_reopens_a_sold_out_sale_everywhere() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale(1).await, shop.buyers(4));
    buyers[0].order(sale).await;
    for buyer in &buyers[2..] {
        within(1.0, "sold out", async || buyer.anonymous().try_path(sale).await.label() == "409 sold_out").await;
    }
    let restocked = shop.change(sale, json!({"stock": 3})).await.expect(200);
    assert_eq!((&restocked["available"], &restocked["state"]), (&json!(2), &json!("open")));
    for buyer in &buyers[2..] {
        within(1.0, "reopened", async || buyer.buy(sale).await.status == 202).await;
    }
    assert_eq!(buyers[1].buy(sale).await.label(), "409 sold_out");
    shop.assert_balanced();
}

#[tokio::test]
async fn stock_cannot_be_lowered_under_queued_or_sold_units() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(10).await, shop.buyers(4));
    crowd(&buyers[..3], async |buyer| buyer.buy(sale).await.expect(202)).await;
    assert_eq!(shop.change(sale, json!({"stock": 2})).await.label(), "409 stock_in_use");
    assert_eq!(shop.change(sale, json!({"stock": 3})).await.expect(200)["state"], "sold_out");
    assert_eq!(buyers[3].buy(sale).await.label(), "409 sold_out");

    let _worker = shop.spawn(&["worker"]);
    within(10.0, "three orders", async || shop.ordered(sale).await == (3, 3)).await;
    assert_eq!(shop.change(sale, json!({"stock": 2})).await.label(), "409 stock_in_use");
    shop.assert_balanced();
}

#[tokio::test]
async fn a_pause_holds_once_acknowledged_even_if_the_stock_is_lowered_at_that_moment() {
    let shop = Setup::without_worker().start().await;
    let (sale, other_node) = (shop.sale(1000).await, shop.admin.on(&shop.nodes[1]));
    let (path, gate) = (format!("/api/admin/sales/{sale}"), shop.servers.key(sale, "gate").await);
    for round in 1..=100 {
        let pause = async {
            shop.change(sale, json!({"paused": true})).await.expect(200);
            shop.servers.redis(&["HGET", &gate, "paused"]).await
        };
        let (at_gate, _) = tokio::join!(pause, other_node.patch(&path, json!({"stock": 1000 - round})));
        assert_eq!(at_gate, redis_link::redis::Value::BulkString(b"1".into()));
        shop.change(sale, json!({"paused": false})).await.expect(200);
    }
}

#[tokio::test]
async fn changed_goods_show_on_every_node_within_a_second() {
    let shop = Shop::start().await;
    let sale = shop.sale(1).await;
    let seen = async || shop.anonymous(1).get("/api/sales").await.expect(200)["items"][0]["goods"].take();
    let path = format!("/api/admin/goods/{}", seen().await["id"]);
    shop.admin.patch(&path, json!({"name": "茶壶 🍵", "description": "Brass"})).await.expect(200);
    within(1.0, "the new name", async || seen().await["name"] == "茶壶 🍵").await;
    let goods = shop.admin.patch(&path, json!({"description": null})).await.expect(200);
    assert_eq!((&goods["name"], &goods["description"]), (&json!("茶壶 🍵"), &Value::Null));
    assert_eq!(shop.anonymous(0).get(&format!("/api/sales/{sale}")).await.body["goods"], goods);

    let twin = json!({"sku": goods["sku"], "name": "Twin", "price": 1});
    assert_eq!(shop.admin.post("/api/admin/goods", twin).await.label(), "409 sku_taken");
    assert_eq!(shop.buyer().patch(&path, json!({})).await.label(), "403 forbidden");
    assert_eq!(shop.anonymous(0).patch(&path, json!({})).await.label(), "401 unauthenticated");
}

#[tokio::test]
async fn lists_are_paged_newest_first() {
    let shop = Shop::start().await;
    let buyer = shop.buyer();
    for _ in 0..5 {
        buyer.order(shop.sale(1).await).await;
    }
    for (list, field) in [("/api/sales", "id"), ("/api/orders", "sale_id")] {
        let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page = buyer.get(&format!("{list}?limit=2{query}")).await.expect(200);
            seen.extend(page["items"].as_array().unwrap().iter().map(|item| item[field].clone()));
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
        }
        assert_eq!(seen, [5, 4, 3, 2, 1]);
    }
}

#[tokio::test]
async fn the_export_has_every_order_and_keeps_text_as_text() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale(3000).await, shop.buyers(2500));
    shop.anonymous(0).register("=1+1,\"张三\"", PASSWORD).await.expect(201);
    shop.anonymous(0).sign_in("=1+1,\"张三\"", PASSWORD).await.order(sale).await;
    crowd(&buyers, async |buyer| buyer.order(sale).await).await;

    let export = shop.admin.get(&format!("/api/admin/sales/{sale}/orders.csv")).await;
    assert!(export.text.starts_with('\u{feff}'));
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(export.text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.iter().map(|row| &row["order_id"]).collect::<std::collections::HashSet<_>>().len(), 2501);
    assert_eq!(["login", "quantity", "status"].map(|column| &rows[0][column]), ["'=1+1,\"张三\"", "1", "unpaid"]);
}

#[tokio::test]
async fn a_long_finished_sale_leaves_redis_still_answers_and_can_be_reopened() {
    let shop = Shop::start().await;
    let (sale, buyers) = (shop.sale(2).await, shop.buyers(2));
    let order = buyers[0].order(sale).await;
    shop.change(sale, json!({"starts_at": from_now(-9000.0), "ends_at": from_now(-8000.0)})).await.expect(200);
    let gate = shop.servers.key(sale, "gate").await;
    within(10.0, "no gate", async || shop.servers.redis(&["EXISTS", &gate]).await == redis_link::redis::Value::Int(0))
        .await;

    assert_eq!(buyers[0].on(&shop.nodes[1]).settled(sale).await["order_id"], order);
    assert_eq!(buyers[1].settled(sale).await["status"], "none");
    assert_eq!(shop.available(1, sale).await, 1);
    shop.assert_balanced();

    shop.change(sale, json!({"ends_at": from_now(600.0)})).await.expect(200);
    assert_eq!(buyers[0].buy(sale).await.label(), "409 already_bought");
    buyers[1].on(&shop.nodes[0]).order(sale).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn an_outside_write_reaches_every_node_and_the_gate() {
    let shop = Shop::start().await;
    let sale = shop.sale(1).await;
    let all_show = async |name: &str, price: u64| {
        for (node, path) in [(0, "/api/sales".into()), (1, format!("/api/sales/{sale}"))] {
            let body = shop.anonymous(node).get(&path).await.expect(200);
            let shown = body.pointer("/items/0").unwrap_or(&body);
            if shown["goods"]["name"] != name || shown["price"] != price {
                return false;
            }
        }
        true
    };
    assert!(all_show("Kettle", 500).await);
    shop.servers.sql("UPDATE goods SET name = 'By command'").await;
    assert!(all_show("Kettle", 500).await);
    assert!(shop.run(&["cache", "evict", "goods", "1"], "").status.success());
    within(1.0, "the command", async || all_show("By command", 500).await).await;

    shop.servers.sql("UPDATE goods SET name = 'By table'; UPDATE sales SET price = 700").await;
    shop.servers.sql("INSERT INTO cache_changes (table_name, row_key) VALUES ('goods', '1'), ('sales', NULL)").await;
    within(3.0, "the change table", async || all_show("By table", 700).await).await;
    let buyer = shop.buyer();
    assert_eq!(buyer.get(&format!("/api/orders/{}", buyer.order(sale).await)).await.body["total"], 700);
    assert!(String::from_utf8_lossy(&shop.run(&["cache", "evict", "good"], "").stderr).contains("goods, sales"));
}

#[tokio::test]
async fn warm_goods_and_order_reads_make_no_query() {
    let shop = Shop::start().await;
    let (sale, buyer) = (shop.sale(2).await, shop.buyer());
    assert_eq!(buyer.get("/api/orders").await.body["items"], json!([]));
    let order = buyer.order(sale).await;
    let paths =
        ["/api/sales".into(), format!("/api/sales/{sale}"), "/api/orders".into(), format!("/api/orders/{order}")];
    let read =
        async |node: usize| crowd(&paths, async |path| buyer.on(&shop.nodes[node]).get(path).await.expect(200)).await;
    within(1.0, "the new order", async || read(0).await[2]["items"][0]["id"] == order).await;
    for node in 0..2 {
        within(1.0, "one unit is gone", async || shop.available(node, sale).await == 1).await;
    }
    let warm = read(0).await;
    shop.servers
        .sql("RENAME TABLE goods TO goods_away, orders TO orders_away, deliveries TO away, sessions TO sessions_away")
        .await;
    assert_eq!([read(0).await, read(1).await], [warm.clone(), warm]);
}
