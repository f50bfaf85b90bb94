use crate::harness::*;

#[tokio::test]
async fn with_the_gates_stock_falsely_raised_the_worker_alone_prevents_the_oversell() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(10).await, shop.buyers(100));
    shop.servers.redis(&["HSET", &shop.servers.key(sale, "gate").await, "stock", "1000"]).await;
    // With the gate out of the way, ten times the stock is accepted.
    assert_eq!(count(&crowd(&buyers, async |buyer| buyer.buy(sale).await).await, "202"), 100);

    let _worker = shop.spawn(&["worker"]);
    let results = crowd(&buyers, async |buyer| buyer.settled(sale).await).await;
    let rejected = json!({"status": "rejected", "reason": "sold_out"});
    assert_eq!(results.iter().filter(|result| **result == rejected).count(), 90);
    assert_eq!(shop.ordered(sale).await, (10, 10));
    shop.assert_balanced();

    shop.change(sale, json!({"stock": 11})).await.expect(200);
    buyers[results.iter().position(|result| *result == rejected).unwrap()].on(&shop.nodes[0]).order(sale).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn the_tables_refuse_an_oversell_and_a_second_order_whatever_the_code_does() {
    let shop = Shop::start().await;
    shop.buyer().order(shop.sale(1).await).await;
    let oversell = shop.servers.try_sql("UPDATE sales SET sold = sold + 1").await.unwrap_err();
    assert!(oversell.to_string().contains("no_oversell"));
    let copy = "INSERT INTO orders (id, sale_id, buyer_id, quantity, unit_price, seq) \
        SELECT id + 1, sale_id, buyer_id, 1, 1, 1 FROM orders";
    assert!(shop.servers.try_sql(copy).await.unwrap_err().to_string().contains("one_order_a_buyer"));
}

#[tokio::test]
async fn a_message_delivered_twice_makes_one_order() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers, queue) = (shop.sale(5).await, shop.buyers(2), shop.servers.queue().await);
    buyers[0].buy(sale).await.expect(202);
    let message = queue.take().await;
    queue.publish(&message).await;
    queue.publish(&message).await;
    let _worker = shop.spawn(&["worker"]);
    let result = buyers[0].settled(sale).await;

    queue.publish(&message).await;
    // The queue is in order, so when this one is through, so is the copy.
    buyers[1].order(sale).await;
    assert_eq!(buyers[0].on(&shop.nodes[1]).result(sale).await.body, result);
    assert_eq!(shop.ordered(sale).await, (2, 2));
    shop.assert_balanced();
}

#[tokio::test]
async fn a_rejected_message_delivered_again_after_a_restock_stays_rejected() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers, queue) = (shop.sale(0).await, shop.buyers(2), shop.servers.queue().await);
    shop.servers.redis(&["HSET", &shop.servers.key(sale, "gate").await, "stock", "1"]).await;
    within(1.0, "a false unit", async || buyers[0].buy(sale).await.status == 202).await;
    let message = queue.take().await;
    queue.publish(&message).await;
    let _worker = shop.spawn(&["worker"]);
    assert_eq!(buyers[0].settled(sale).await["status"], "rejected");

    shop.change(sale, json!({"stock": 5})).await.expect(200);
    queue.publish(&message).await;
    buyers[1].on(&shop.nodes[0]).order(sale).await;
    assert_eq!(buyers[0].result(sale).await.body["status"], "rejected");
    assert_eq!(shop.ordered(sale).await, (1, 1));
}

#[tokio::test]
async fn malformed_messages_are_dead_lettered_without_blocking_the_queue() {
    let shop = Shop::start().await;
    let (sale, queue) = (shop.sale(5).await, shop.servers.queue().await);
    let batch = |sale: u64, quantity: u32| {
        json!({"reserved": {"id": 1, "sale": sale, "price": 1, "reserved_at_ms": 0, "buyers": [[1, quantity]]}})
            .to_string()
    };
    for body in ["not json".into(), "{}".into(), "[]".into(), batch(sale, 0), batch(999, 1)] {
        queue.publish(body.as_bytes()).await;
    }
    shop.buyer().order(sale).await;
    within(10.0, "five dead letters", async || queue.waiting(".dead").await == 5).await;
    assert_eq!((queue.waiting("").await, shop.ordered(sale).await), (0, (1, 1)));
}

#[tokio::test]
async fn batches_that_share_a_message_are_all_settled_even_beside_a_dead_letter() {
    let shop = Shop::start().await;
    let (first, second, queue) = (shop.sale(5).await, shop.sale(5).await, shop.servers.queue().await);
    let _buyers = (shop.buyer(), shop.buyer());
    let batch = |id: u64, sale: u64, buyer: u64| {
        let batch = json!({"id": id, "sale": sale, "price": 1, "reserved_at_ms": 0, "buyers": [[buyer, 1]]});
        json!({"reserved": batch})
    };
    queue.publish(json!([batch(1, first, 2), batch(2, second, 2)]).to_string().as_bytes()).await;
    queue.publish(json!([batch(3, 999, 3), batch(4, first, 3)]).to_string().as_bytes()).await;
    within(10.0, "three orders", async || (shop.ordered(first).await, shop.ordered(second).await) == ((2, 2), (1, 1)))
        .await;
    within(10.0, "one dead letter", async || queue.waiting(".dead").await == 1).await;
    assert_eq!(queue.waiting("").await, 0);
}

#[tokio::test]
async fn dead_letters_can_be_listed_and_replayed() {
    let shop = Shop::start().await;
    let (queue, buyer) = (shop.servers.queue().await, shop.buyer());
    let early = r#"{"reserved":{"id":1,"sale":1,"price":5,"reserved_at_ms":0,"buyers":[[2,1]]}}"#;
    for (letters, body) in [(1, early), (2, "junk\u{1b}")] {
        queue.publish(body.as_bytes()).await;
        within(10.0, "a dead letter", async || queue.waiting(".dead").await == letters).await;
    }
    let printed = |words: &[&str]| String::from_utf8(shop.run(words, "").stdout).unwrap();
    assert_eq!(printed(&["dead-letters", "list"]), format!("{early}\njunk\\x1b\n"));
    within(10.0, "both stay", async || queue.waiting(".dead").await == 2).await;
    assert!(printed(&["doctor"]).contains("there are dead letters"));
    within(10.0, "both stay", async || queue.waiting(".dead").await == 2).await;

    let sale = shop.sale(1).await;
    assert!(shop.run(&["dead-letters", "replay"], "").status.success());
    within(10.0, "an order", async || buyer.result(sale).await.body["status"] == "ordered").await;
    within(10.0, "the junk is back", async || queue.waiting(".dead").await == 1).await;
}

#[tokio::test]
async fn one_sales_locked_row_does_not_stop_anothers_orders() {
    let shop = Shop::start().await;
    let (locked, free, buyer) = (shop.sale(5).await, shop.sale(5).await, shop.buyer());
    let mut tx = shop.servers.db.begin().await.unwrap();
    sqlx::query("SELECT 1 FROM sales WHERE id = ? FOR UPDATE").bind(locked).execute(&mut *tx).await.unwrap();
    buyer.buy(locked).await.expect(202);
    buyer.order(free).await;
    assert_eq!(buyer.result(locked).await.body["status"], "queued");
    tx.rollback().await.unwrap();
    assert_eq!(buyer.settled(locked).await["status"], "ordered");
}
