use std::{process::Command, time::Duration};

use devstack::{Process, Signal, free_port};

use crate::harness::*;

#[tokio::test]
async fn dev_sells_from_nothing_keeps_its_data_through_a_kill_and_stops_on_ctrl_c() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
    // The second start is from a shell that has sourced the servers' URLs, as the first one suggests.
    let script = r#"unset DATABASE_URL REDIS_URL AMQP_URL; [ ! -e "$5/env" ] || . "$5/env"; exec "$0" "$@""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_seckill")]);
    command.args(["dev", "--listen", &format!("127.0.0.1:{port}"), "--dir"]).arg(folder.path().join("my shop"));
    let mut dev = Process::spawn(command, &folder.path().join("log"), Some(port)).unwrap();
    let visitor = Client::new(port);
    let sales = visitor.get("/api/sales").await.expect(200)["items"].take();
    let with_state = |state: &str| sales.as_array().unwrap().iter().find(|sale| sale["state"] == state);
    assert!(with_state("upcoming").is_some());
    let sale = with_state("open").unwrap()["id"].as_u64().unwrap();
    let buyer = visitor.sign_in("buyer", "seckill-demo").await;
    buyer.buy(sale).await.expect(202);

    let urls = std::fs::read_to_string(folder.path().join("my shop/env")).unwrap();
    dev.kill();
    dev.restart().unwrap();
    let (visitor, buyer) = (Client::new(port), Client::new(port).bearer(buyer.token()));
    let order = buyer.settled(sale).await["order_id"].as_str().unwrap().to_owned();
    let link = buyer.act(&format!("/api/orders/{order}/checkout")).await.expect(200)["url"].take();
    let checkout = link.as_str().unwrap().strip_prefix(&format!("http://127.0.0.1:{port}")).unwrap();
    assert!(visitor.get(checkout).await.text.contains("Test checkout"));
    visitor.act(&checkout.replace("amount=", "amount=1")).await.expect(403);
    assert!(visitor.act(checkout).await.header("location").ends_with(&format!("/orders/{order}")));
    assert_eq!(buyer.status(&order).await, "paid");
    assert_eq!(
        visitor.get("/api/sales").await.body["items"].as_array().unwrap().len(),
        sales.as_array().unwrap().len()
    );

    let redis = redis_link::Link::new(urls.lines().nth(1).unwrap().split('\'').nth(1).unwrap()).unwrap();
    redis.ping().await.unwrap();
    redis.query::<()>(&redis_link::redis::cmd("SHUTDOWN")).await.unwrap_err();
    within(20.0, "Redis is started again", async || redis.ping().await.is_ok()).await;

    dev.signal(Signal::INT);
    assert!(dev.wait(Duration::from_secs(60)).unwrap().success());
    let addresses: Vec<&str> =
        urls.lines().map(|url| url.rsplit('@').next().unwrap().split(['/', '\'']).next().unwrap()).collect();
    assert_eq!(addresses.len(), 3);
    assert!(
        addresses
            .iter()
            .all(|address| address.starts_with("127.0.0.1:") && std::net::TcpStream::connect(address).is_err())
    );
}
