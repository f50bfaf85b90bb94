use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Method;

use crate::harness::*;

async fn join(buyer: &Client, sale: u64) -> Answer {
    buyer.send(Method::POST, &format!("/api/sales/{sale}/waitlist")).await
}

async fn enter(buyer: &Client, sale: u64) -> Answer {
    buyer.send(Method::POST, &format!("/api/sales/{sale}/entry")).await
}

async fn cancel(buyer: &Client, order: &str) {
    buyer.send(Method::POST, &format!("/api/orders/{order}/cancel")).await.expect(200);
}

/// Each joins after the one before, once their node has heard that the sale is sold out.
async fn line_up(buyers: &[Client], sale: u64) {
    for (buyer, position) in buyers.iter().zip(1..) {
        within(5.0, "a place", async || join(buyer, sale).await.body == json!({"position": position})).await;
    }
}

async fn becomes(buyer: &Client, sale: u64, status: &str) -> Value {
    within(20.0, status, async || buyer.result(sale).await.body["status"] == status).await;
    buyer.result(sale).await.body
}

fn unlimited() -> Setup {
    Setup::with(&["SECKILL_LIMIT_PATH", "SECKILL_LIMIT_BUY", "SECKILL_LIMIT_RESULT"].map(|limit| (limit, "1000000/1s")))
}

#[tokio::test]
async fn under_concurrent_cancellations_and_a_hammering_crowd_units_go_to_the_waitlist_strictly_in_order() {
    let shop = unlimited().start().await;
    let (sale, buyers) = (shop.sale(30).await, shop.buyers(100));
    let (winners, waiting, bots) = (&buyers[..30], &buyers[30..80], &buyers[80..]);
    let paths = crowd(bots, async |bot| (bot.clone(), bot.path(sale).await)).await;
    let orders = crowd(winners, async |winner| (winner.clone(), winner.order(sale).await)).await;
    line_up(waiting, sale).await;

    let done = AtomicBool::new(false);
    let hammering = crowd(&paths, async |(bot, path)| {
        while !done.load(SeqCst) {
            assert_eq!(bot.buy_with(sale, path).await.label(), "409 sold_out");
        }
    });
    let returning = async {
        tokio::join!(
            crowd(&orders, async |(winner, order)| cancel(winner, order).await),
            shop.change(sale, json!({"stock": 40}))
        );
        becomes(&waiting[39], sale, "ordered").await;
        done.store(true, SeqCst);
    };
    tokio::join!(hammering, returning);
    let results = crowd(waiting, async |buyer| buyer.result(sale).await.body).await;
    let served: Vec<u64> =
        results[..40].iter().map(|result| result["order_id"].as_str().unwrap().parse().unwrap()).collect();
    assert!(served.is_sorted(), "{served:?}");
    assert_eq!(
        results[40..],
        (1..=10).map(|position| json!({"status": "waiting", "position": position})).collect::<Vec<_>>()
    );
    shop.assert_balanced();
}

#[tokio::test]
async fn a_buyer_can_leave_and_when_nobody_waits_units_go_back_to_the_race() {
    let warehouse = Warehouse::start().await;
    let shop = unlimited().reporting_to(&warehouse).start().await;
    let (sale, buyers) = (shop.sale_with(json!({"stock": 1, "pay_within_seconds": 600})).await, shop.buyers(5));
    assert_eq!(join(&buyers[1], sale).await.label(), "409 not_sold_out");
    let first = buyers[0].order(sale).await;
    line_up(&buyers[1..4], sale).await;
    assert_eq!(join(&buyers[0], sale).await.label(), "409 already_bought");
    assert_eq!(join(&buyers[2], sale).await.body["position"], 2);
    let leave = async |buyer: &Client| buyer.send(Method::DELETE, &format!("/api/sales/{sale}/waitlist")).await.label();
    assert_eq!(leave(&buyers[2]).await, "204");
    assert_eq!(
        (&buyers[2].result(sale).await.body["status"], &buyers[3].result(sale).await.body["position"]),
        (&json!("none"), &json!(2))
    );
    assert_eq!(join(&buyers[2], sale).await.body["position"], 3);

    shop.change(sale, json!({"paused": true})).await.expect(200);
    cancel(&buyers[0], &first).await;
    assert_eq!(buyers[1].result(sale).await.body["position"], 1);
    shop.change(sale, json!({"paused": false})).await.expect(200);
    let offered = becomes(&buyers[1], sale, "ordered").await["order_id"].clone();
    let event = warehouse.event("order.offered").await;
    assert!(event["order_id"] == offered && event["pay_by"].is_string(), "{event}");
    assert_eq!(
        [leave(&buyers[1]).await, leave(&buyers[2]).await, leave(&buyers[3]).await],
        ["409 already_bought", "204", "204"]
    );
    cancel(&buyers[1], offered.as_str().unwrap()).await;
    within(5.0, "the race", async || buyers[4].buy(sale).await.status == 202).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn places_survive_the_loss_of_redis_and_the_wait_ends_when_no_unit_can_return() {
    let shop = unlimited().and("SECKILL_PAYMENT_SECRET", PAYMENT_SECRET).start().await;
    let (sale, buyers) = (shop.sale(1).await, shop.buyers(4));
    let first = buyers[0].order(sale).await;
    line_up(&buyers[1..3], sale).await;
    shop.servers.redis(&["DEL", &shop.servers.key(sale, "gate").await]).await;
    assert_eq!(becomes(&buyers[2], sale, "waiting").await["position"], 2);
    assert_eq!(buyers[3].buy(sale).await.label(), "409 sold_out");

    shop.change(sale, json!({"ends_at": from_now(0.0)})).await.expect(200);
    cancel(&buyers[0], &first).await;
    let offered = becomes(&buyers[1], sale, "ordered").await;
    assert_eq!(buyers[2].result(sale).await.body["position"], 1);
    shop.admin.pay(offered["order_id"].as_str().unwrap(), "paid", 500).await.expect(204);
    assert_eq!(becomes(&buyers[2], sale, "rejected").await["reason"], "waitlist_closed");
    shop.assert_balanced();
}

#[tokio::test]
async fn a_draw_takes_in_every_acknowledged_entry_happens_once_and_can_be_verified() {
    let shop = unlimited().start().await;
    let buyers = shop.buyers(200);
    let sale = shop.sale_with(json!({"mode": "draw", "stock": 5, "ends_at": from_now(5.0)})).await;
    let record = async || shop.anonymous(0).get(&format!("/api/sales/{sale}/draw")).await;
    let early = enter(&buyers[0], sale).await.expect(200)["entry"].clone();
    assert_eq!(enter(&buyers[0].on(&shop.nodes[1]), sale).await.body["entry"], early);
    assert_eq!(buyers[0].result(sale).await.body, json!({"status": "entered"}));
    assert_eq!(
        (buyers[1].buy(sale).await.label(), join(&buyers[1], sale).await.label()),
        ("409 draw_only".into(), "409 draw_only".into())
    );
    for change in [json!({"stock": 6}), json!({"ends_at": from_now(60.0)})] {
        assert_eq!(shop.change(sale, change).await.label(), "409 draw_fixed");
    }
    let sealed = record().await;
    assert!(sealed.body["seed"].is_null() && sealed.body["entries"].is_null());

    // They keep coming until after the close.
    let entries = futures_util::future::join_all(buyers.iter().zip(0..).map(async |(buyer, n)| {
        tokio::time::sleep(std::time::Duration::from_millis(30 * n)).await;
        enter(buyer, sale).await
    }))
    .await;
    assert_eq!(count(&entries, "200") + count(&entries, "409 ended"), 200);
    within(20.0, "the draw", async || record().await.body["seed"].is_string()).await;
    let drawn = record().await;
    let ranking = drawn.body["entries"].as_array().unwrap();
    assert!(ranking.len() == count(&entries, "200") && (6..200).contains(&ranking.len()));
    assert_eq!((shop.ordered(sale).await, &drawn.body["commitment"]), ((5, 5), &sealed.body["commitment"]));
    assert!(!shop.log().contains(drawn.body["seed"].as_str().unwrap()));
    for (buyer, answer) in buyers.iter().zip(&entries).filter(|(_, answer)| answer.status == 200) {
        let rank = ranking.iter().position(|entry| *entry == answer.body["entry"]).unwrap() + 1;
        assert_eq!(buyer.get(&format!("/api/sales/{sale}/entry")).await.body["rank"], rank);
        let result = buyer.result(sale).await.body;
        assert!(
            if rank <= 5 { result["status"] == "ordered" } else { result["position"] == rank - 5 },
            "{rank} {result}"
        );
    }

    let file = shop.folder.path().join("draw.json");
    let verify = |text: &str| {
        std::fs::write(&file, text).unwrap();
        shop.run(&["draw", "verify", file.to_str().unwrap(), "--entry", early.as_str().unwrap()], "").status.success()
    };
    assert!(verify(&drawn.text) && !verify(&sealed.text));
    assert!(!verify(
        &drawn.text.replace(ranking.iter().find(|entry| **entry != early).unwrap().as_str().unwrap(), &"0".repeat(32))
    ));
    shop.assert_balanced();
}

#[tokio::test]
async fn a_draw_whose_worker_dies_halfway_is_held_once_by_the_next() {
    let shop = Setup::without_worker().start().await;
    let (buyers, sale) = (shop.buyers(10), shop.sale_with(json!({"mode": "draw", "stock": 3})).await);
    crowd(&buyers, async |buyer| enter(buyer, sale).await.expect(200)).await;
    shop.servers.sql("UPDATE sales SET ends_at = NOW()").await;
    // The ranks are written, and the orders wait for this.
    let mut lock = shop.servers.db.begin().await.unwrap();
    sqlx::query("SELECT id FROM orders FOR UPDATE").execute(&mut *lock).await.unwrap();
    let mut doomed = shop.spawn(&["worker"]);
    let waiting =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO orders%'";
    within(20.0, "the orders", async || shop.servers.number(waiting).await > 0).await;
    doomed.process.kill();
    lock.rollback().await.unwrap();
    assert!(shop.admin.get(&format!("/api/sales/{sale}/draw")).await.body["seed"].is_null());

    let _workers = [shop.spawn(&["worker"]), shop.spawn(&["worker"])];
    within(20.0, "the draw", async || shop.ordered(sale).await == (3, 3)).await;
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM waitlist").await, 10);
    shop.assert_balanced();
}

#[tokio::test]
async fn a_solved_challenge_is_of_no_use_to_another_buyer_or_in_another_sale() {
    let shop = unlimited().start().await;
    let (terms, buyers) = (json!({"challenge": 10, "stock": 1}), shop.buyers(2));
    let (sale, other) = (shop.sale_with(terms.clone()).await, shop.sale_with(terms).await);
    let solved = async |buyer: &Client, sale: u64| {
        let challenge =
            serde_json::from_value(buyer.get(&format!("/api/sales/{sale}/challenge")).await.expect(200)).unwrap();
        let solution = altcha::solve_challenge(altcha::SolveChallengeOptions::new(&challenge)).unwrap().unwrap();
        json!({"challenge": challenge, "solution": solution})
    };
    let ask = async |buyer: &Client, method: Method, target: String, payload: &Value| {
        let proof: String = form_urlencoded::byte_serialize(STANDARD.encode(payload.to_string()).as_bytes()).collect();
        buyer.send(method, &format!("/api/sales/{target}?proof={proof}")).await
    };
    let proof = solved(&buyers[0], sale).await;
    let mut unsolved = proof.clone();
    unsolved["solution"]["derivedKey"] = proof["challenge"]["parameters"]["keyPrefix"].clone();
    assert_eq!(buyers[0].try_path(sale).await.label(), "403 challenge_required");
    for (buyer, sale, payload) in
        [(&buyers[1], sale, &proof), (&buyers[0], other, &proof), (&buyers[0], sale, &unsolved)]
    {
        assert_eq!(ask(buyer, Method::GET, format!("{sale}/path"), payload).await.label(), "403 challenge_required");
    }
    assert_eq!(buyers[0].get(&format!("/miaosha/path?goodsId={sale}")).await.body["code"], 500_502);
    let path = ask(&buyers[0], Method::GET, format!("{sale}/path"), &proof).await.expect(200);
    buyers[0].buy_with(sale, path["path"].as_str().unwrap()).await.expect(202);

    within(5.0, "sold out", async || join(&buyers[1], sale).await.label() == "403 challenge_required").await;
    ask(&buyers[1], Method::POST, format!("{sale}/waitlist"), &solved(&buyers[1], sale).await).await.expect(200);
    let draw = shop.sale_with(json!({"challenge": 10, "mode": "draw"})).await;
    assert_eq!(enter(&buyers[0], draw).await.label(), "403 challenge_required");
    ask(&buyers[0], Method::POST, format!("{draw}/entry"), &solved(&buyers[0], draw).await).await.expect(200);
}

#[tokio::test]
async fn only_accounts_made_before_the_given_time_take_part() {
    let shop = unlimited().start().await;
    let (old, moment, new) = (shop.buyer(), from_now(0.0), shop.buyer());
    let race = shop.sale_with(json!({"accounts_before": moment, "stock": 1})).await;
    let draw = shop.sale_with(json!({"accounts_before": moment, "mode": "draw"})).await;
    assert_eq!([new.buy(race).await.label(), enter(&new, draw).await.label()], ["403 account_too_new"; 2]);
    old.order(race).await;
    enter(&old, draw).await.expect(200);
    assert_eq!(join(&new, race).await.label(), "403 account_too_new");
    assert!(shop.change(race, json!({"accounts_before": null})).await.expect(200)["accounts_before"].is_null());
    join(&new, race).await.expect(200);
}

#[tokio::test]
async fn a_pause_keeps_nobody_waiting_for_nothing_and_puts_a_draw_off() {
    let shop = unlimited().start().await;
    let (buyers, soon) = (shop.buyers(2), from_now(5.0));
    let race = shop.sale_with(json!({"stock": 0, "ends_at": soon})).await;
    let draw = shop.sale_with(json!({"stock": 1, "ends_at": soon, "mode": "draw"})).await;
    join(&buyers[0], race).await.expect(200);
    crowd(&buyers, async |buyer| enter(buyer, draw).await.expect(200)).await;
    crowd(&[race, draw], async |sale| shop.change(*sale, json!({"paused": true})).await.expect(200)).await;
    becomes(&buyers[0], race, "rejected").await;
    assert_eq!(buyers[0].result(draw).await.body["status"], "entered");

    shop.change(draw, json!({"paused": false})).await.expect(200);
    within(10.0, "the draw", async || shop.ordered(draw).await == (1, 1)).await;
    crowd(&buyers, async |buyer| buyer.send(Method::DELETE, &format!("/api/sales/{draw}/waitlist")).await).await;
    let mut results = crowd(&buyers, async |buyer| buyer.result(draw).await.body["status"].to_string()).await;
    results.sort();
    assert_eq!(results, ["\"ordered\"", "\"rejected\""]);
}
