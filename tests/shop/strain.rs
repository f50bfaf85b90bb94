use std::time::{Duration, Instant};

use devstack::{Proxy, Wire};
use futures_util::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::harness::*;

const HEALTH: &[u8] = b"GET /healthz HTTP/1.1\r\nhost: shop\r\n\r\n";

async fn connect(node: &Node) -> TcpStream {
    TcpStream::connect(("127.0.0.1", node.port)).await.unwrap()
}

async fn ask(socket: &mut TcpStream) -> String {
    socket.write_all(HEALTH).await.unwrap();
    let mut answer = Vec::with_capacity(512);
    socket.read_buf(&mut answer).await.unwrap();
    String::from_utf8(answer).unwrap()
}

#[tokio::test]
async fn ten_thousand_connections_opened_at_once_are_all_served() {
    let shop = Shop::start().await;
    let mut sockets = join_all((0..10_000).map(|_| connect(&shop.nodes[0]))).await;
    let answers = join_all(sockets.iter_mut().map(ask)).await;
    assert_eq!(answers.iter().filter(|answer| answer.starts_with("HTTP/1.1 200")).count(), 10_000);
}

#[tokio::test]
async fn connections_past_the_limit_get_a_503_until_others_leave() {
    let shop = Setup::with(&[("SECKILL_MAX_CONNECTIONS", "20")]).start().await;
    let (node, mut held) = (&shop.nodes[1], Vec::new());
    within(10.0, "twenty places", async || {
        let mut socket = connect(node).await;
        held.extend(ask(&mut socket).await.starts_with("HTTP/1.1 200").then_some(socket));
        held.len() == 20
    })
    .await;
    for answer in join_all((0..500).map(async |_| ask(&mut connect(node).await).await)).await {
        assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("retry-after: 1"), "{answer}");
    }
    assert!(ask(&mut held[0]).await.starts_with("HTTP/1.1 200"));
    held.clear();
    within(5.0, "a place", async || ask(&mut connect(node).await).await.starts_with("HTTP/1.1 200")).await;
}

#[tokio::test]
async fn clients_that_idle_dribble_or_do_not_read_are_cut_off() {
    let shop = Setup::with(&[("SECKILL_CLIENT_TIMEOUT", "2s")]).start().await;
    let node = &shop.nodes[0];
    let silent = async { connect(node).await.read_to_end(&mut Vec::new()).await };
    let idle = async {
        let mut socket = connect(node).await;
        ask(&mut socket).await;
        socket.read_to_end(&mut Vec::new()).await
    };
    let dribbling = async {
        let mut socket = connect(node).await;
        socket.write_all(b"GET / HTTP/1.1\r\nx: ").await.unwrap();
        while socket.write_all(b"x").await.is_ok() {
            sleep(Duration::from_millis(200)).await;
        }
    };
    let deaf = async {
        let (mut socket, request) =
            (connect(node).await, b"GET /api/docs/swagger-ui-bundle.js HTTP/1.1\r\nhost: shop\r\n\r\n");
        while socket.write_all(request).await.is_ok() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    let without_body = async {
        let mut socket = connect(node).await;
        let head =
            "POST /api/sessions HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{";
        socket.write_all(head.as_bytes()).await.unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 400"), "{answer}");
    };
    assert!(
        timeout(Duration::from_secs(40), async { tokio::join!(silent, idle, dribbling, deaf, without_body) })
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn behind_a_stalled_redis_requests_are_refused_without_waiting_and_selling_resumes() {
    let proxy = Proxy::to(&std::env::var("TEST_REDIS_URL").unwrap()).unwrap();
    let settings = Setup::with(&[("SECKILL_LIMIT_RESULT", "100000/1s")]);
    let shop = Setup { redis_url: Some(proxy.url().into()), ..settings }.start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    buyer.result(sale).await.expect(200);
    proxy.set(Wire::Stalled);
    let polls = (0..400).map(async |n| {
        sleep(Duration::from_millis(10 * n)).await;
        let began = Instant::now();
        (buyer.result(sale).await.label(), began.elapsed())
    });
    let answers = join_all(polls).await;
    assert!(answers.iter().all(|(label, _)| label == "503 unavailable"), "{answers:?}");
    // Redis's own timeout is 3 s.
    assert!(answers.iter().any(|(_, took)| *took < Duration::from_millis(500)), "{answers:?}");
    proxy.set(Wire::Whole);
    within(10.0, "selling", async || buyer.result(sale).await.status == 200).await;
    buyer.order(sale).await;
}

#[tokio::test]
async fn a_worker_that_vanishes_inside_a_transaction_does_not_keep_the_sale_locked() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyer, worker) = (shop.sale(1).await, shop.buyer(), shop.spawn(&["worker"]));
    let mut lock = shop.servers.db.begin().await.unwrap();
    sqlx::query("SELECT id FROM sales FOR UPDATE").execute(&mut *lock).await.unwrap();
    buyer.buy(sale).await.expect(202);
    let waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT * FROM sales%FOR UPDATE'";
    within(10.0, "the worker waits for the lock", async || shop.servers.number(waiting).await > 0).await;
    worker.process.signal(devstack::Signal::STOP);
    lock.rollback().await.unwrap();

    let _other = shop.spawn(&["worker"]);
    assert_eq!(buyer.settled(sale).await["status"], "ordered");
}
