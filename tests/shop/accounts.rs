use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn a_login_ignores_case_and_surrounding_spaces() {
    let shop = Shop::start().await;
    let visitor = shop.anonymous(0);
    assert_eq!(visitor.register(" Ada@Example.com ", PASSWORD).await.expect(201)["login"], "ada@example.com");
    assert_eq!(visitor.register("ADA@example.COM", "another one").await.label(), "409 login_taken");
    for distinct in ["josé", "jose", "😀", "😁", "+86 138 0013 8000"] {
        visitor.register(distinct, PASSWORD).await.expect(201);
    }
    visitor.sign_in("ada@EXAMPLE.com  ", PASSWORD).await.get("/api/orders").await.expect(200);
    assert_eq!(visitor.try_sign_in("ada@example.com", "another one").await.label(), "401 unauthenticated");
    assert_eq!(visitor.try_sign_in("nobody", PASSWORD).await.label(), "401 unauthenticated");
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM accounts WHERE password_hash LIKE '$argon2id$%'").await, 7);
}

#[tokio::test]
async fn signing_out_takes_effect_on_every_node_within_a_second() {
    let shop = Shop::start().await;
    let here = shop.buyer().on(&shop.nodes[0]);
    let there = here.on(&shop.nodes[1]);
    there.get("/api/orders").await.expect(200);
    here.send(Method::DELETE, "/api/sessions/current").await.expect(204);
    here.get("/api/orders").await.expect(401);
    within(1.0, "signed out elsewhere", async || there.get("/api/orders").await.status == 401).await;
}

#[tokio::test]
async fn a_session_lasts_from_its_last_use_without_a_write_per_request() {
    let shop = Setup::with(&[("SECKILL_SESSION_LIFETIME", "4s")]).start().await;
    let (busy, idle) = (shop.buyer(), shop.buyer());
    shop.servers.sql("CREATE TABLE writes (n INT)").await;
    shop.servers
        .sql("CREATE TRIGGER counted AFTER UPDATE ON sessions FOR EACH ROW INSERT INTO writes VALUES (1)")
        .await;
    let (start, mut requests) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(8) {
        busy.get("/api/orders").await.expect(200);
        requests += 1;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    idle.get("/api/orders").await.expect(401);
    let writes = shop.servers.number("SELECT COUNT(*) FROM writes").await;
    assert!((1..=8).contains(&writes) && requests > 30, "{writes} writes for {requests} requests");
}

#[tokio::test]
async fn by_default_a_session_lasts_two_days_and_its_token_is_stored_nowhere() {
    let shop = Shop::start().await;
    let hours = shop.servers.number("SELECT FLOOR((expires_at_s - UNIX_TIMESTAMP() - 1) / 3600) FROM sessions").await;
    assert_eq!(hours, 48);
    assert_eq!(shop.servers.redis(&["KEYS", &format!("*{}*", shop.admin.token())]).await.as_sequence(), Some(&[][..]));
}

#[tokio::test]
async fn a_made_up_token_holds_nothing_in_redis_for_long() {
    let shop = Shop::start().await;
    shop.anonymous(0).bearer(&"A".repeat(22)).get("/api/orders").await.expect(401);
    let sessions = shop.servers.key(0, "").await.replace("{sale:0}:", "cache:{sessions}:*");
    let mut kept = 0;
    for key in
        redis_link::redis::from_redis_value::<Vec<String>>(shop.servers.redis(&["KEYS", &sessions]).await).unwrap()
    {
        kept += u32::from(matches!(shop.servers.redis(&["TTL", &key]).await, redis_link::redis::Value::Int(61..)));
    }
    assert_eq!(kept, 1, "only the admin's");
}

#[tokio::test]
async fn a_strangers_guesses_lock_out_only_the_stranger() {
    let shop = Setup::with(&[("SECKILL_TRUSTED_PROXIES", "127.0.0.1")]).start().await;
    let from = |node: usize, address: &str| shop.anonymous(node).header("x-forwarded-for", address);
    let (strangers, owner) = ([from(0, "198.51.100.7"), from(1, "198.51.100.7")], from(0, "203.0.113.5"));
    owner.register("ada", PASSWORD).await.expect(201);
    let guesses = join_all((0..40).map(|n| strangers[n % 2].try_sign_in("ada", "wrong guess"))).await;
    assert!(count(&guesses, "401 unauthenticated") >= 10 && count(&guesses, "429 rate_limited") > 0);
    assert_eq!(strangers[0].try_sign_in("ada", PASSWORD).await.label(), "429 rate_limited");
    assert!(owner.try_sign_in("ada", PASSWORD).await.header("set-cookie").contains("Secure"));
}

#[tokio::test]
async fn registrations_are_throttled_and_an_untrusted_forwarded_header_does_not_help() {
    let shop = Setup::with(&[("SECKILL_LIMIT_REGISTER", "3/1m")]).start().await;
    let mut statuses = Vec::new();
    for n in 0..5 {
        let visitor = shop.anonymous(n % 2).header("x-forwarded-for", &format!("198.51.100.{n}"));
        statuses.push(visitor.register(&format!("buyer{n}"), PASSWORD).await.status);
    }
    assert_eq!(statuses, [201, 201, 201, 429, 429]);
}

#[tokio::test]
async fn a_merchant_can_close_registration_and_bring_its_own_customers() {
    let shop = Setup::with(&[("SECKILL_CLOSE_REGISTRATION", "true")]).start().await;
    let sale = shop.sale(5).await;
    assert_eq!(shop.anonymous(0).register("ada", PASSWORD).await.label(), "403 forbidden");
    let customer = async |id: &&str| {
        let session = shop.admin.post("/api/admin/sessions", json!({"external_id": id})).await.expect(201);
        shop.anonymous(1).bearer(session["token"].as_str().unwrap())
    };
    let customers = crowd(&["c-1", "c-1", "C-1", "root"], customer).await;
    customers[0].order(sale).await;
    assert_eq!(customers[1].buy(sale).await.label(), "409 already_bought");
    assert_eq!(customers[2].buy(sale).await.label(), "202");
    assert_eq!(customers[3].post("/api/admin/sessions", json!({"external_id": "x"})).await.label(), "403 forbidden");
}

#[tokio::test]
async fn a_storm_of_sign_ins_neither_exhausts_memory_nor_stops_buying() {
    let shop = Setup::with(&[("SECKILL_LIMIT_SIGN_IN_ADDRESS", "100000/1m")]).start().await;
    let (sale, visitor, buyer) = (shop.sale(5).await, shop.anonymous(0), shop.buyer().on(&shop.nodes[0]));
    let answered = std::cell::Cell::new(0);
    let storm = join_all((0..300).map(async |n| {
        let status = visitor.try_sign_in(&format!("nobody{n}"), PASSWORD).await.status;
        answered.set(answered.get() + 1);
        status
    }));
    let purchase = async {
        within(20.0, "the storm begins", async || answered.get() > 0).await;
        buyer.order(sale).await;
        answered.get()
    };
    let (statuses, answered_by_then) = tokio::join!(storm, purchase);
    assert!(answered_by_then < 300 && statuses.iter().all(|status| [401, 503].contains(status)));
    // Unbounded, 300 hashes would take 5.7 GB.
    assert!(shop.nodes[0].process.peak_memory_bytes() < 600 << 20);
}
