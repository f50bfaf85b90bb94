use std::{fs, path::Path};

use devstack::{RedisGroup, Server, free_port};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::*;

#[tokio::test]
async fn after_a_failover_that_leaves_the_old_primary_running_selling_goes_on_at_the_new_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut group = RedisGroup::with_sentinels(folder.path()).unwrap();
    let shop = Setup {
        redis_url: Some(group.url()),
        ..Setup::with(&[("SECKILL_LIMIT_PATH", "999/1s"), ("SECKILL_LIMIT_BUY", "999/1s")])
    };
    let shop = shop.start().await;
    let (sale, buyers) = (shop.sale(3).await, shop.buyers(3));
    buyers[0].order(sale).await;
    let gate = shop.servers.key(sale, "gate").await;
    let old = group.primary_of(&gate).unwrap().id();
    group.ask_sentinel_to_fail_over().unwrap();
    let opened = || shop.log().matches("gate opened").count();
    within(30.0, "a rebuilt gate", async || opened() > 1).await;

    for buyer in &buyers[1..] {
        within(10.0, "selling", async || buyer.buy(sale).await.status == 202).await;
        assert_eq!(buyer.settled(sale).await["status"], "ordered");
    }
    within(30.0, "the old primary steps down", async || group.primary_of(&gate).unwrap().id() != old).await;
    shop.assert_balanced();
}

#[tokio::test]
async fn sales_on_every_shard_of_a_redis_cluster_sell_exactly_their_stock() {
    let folder = tempfile::tempdir().unwrap();
    let group = RedisGroup::cluster(folder.path(), 0).unwrap();
    let shop = Setup {
        redis_url: Some(group.url()),
        ..Setup::with(&[("SECKILL_LIMIT_PATH", "99/1s"), ("SECKILL_LIMIT_BUY", "99/1s")])
    };
    let shop = shop.start().await;
    let buyers = shop.buyers(30);
    for _ in 0..8 {
        let sale = shop.sale(10).await;
        assert_eq!(count(&crowd(&buyers, async |buyer| buyer.buy(sale).await).await, "202"), 10);
        within(10.0, "ten orders", async || shop.ordered(sale).await == (10, 10)).await;
    }
    shop.assert_balanced();
    let advice = String::from_utf8(shop.run(&["doctor"], "").stdout).unwrap();
    assert_eq!(advice.matches("appendonly is no").count(), 1, "{advice}");
}

/// Writes `ca.pem`, and `cert.pem` with `key.pem` for `localhost`.
fn certify(folder: &Path) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, text) in [("ca", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())] {
        fs::write(folder.join(format!("{name}.pem")), text).unwrap();
    }
}

#[tokio::test]
async fn all_three_servers_are_reached_over_tls_and_only_with_a_trusted_certificate() {
    let (folder, stranger) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    certify(folder.path());
    certify(stranger.path());
    let (dir, [redis_port, amqp_port]) = (folder.path().display(), [(); 2].map(|()| free_port().unwrap()));
    let options = [format!("--ssl-cert={dir}/cert.pem"), format!("--ssl-key={dir}/key.pem")];
    let mysql =
        Server::mysql_with(folder.path(), &[&options[0], &options[1], "--require-secure-transport=ON"]).unwrap();
    let config = format!(
        "tls-port {redis_port}\ntls-cert-file {dir}/cert.pem\ntls-key-file {dir}/key.pem\ntls-auth-clients no\n"
    );
    let redis = Server::redis_with(folder.path(), &config).unwrap();
    let config = format!(
        "listeners.ssl.1 = 127.0.0.1:{amqp_port}\nssl_options.certfile = {dir}/cert.pem\nssl_options.keyfile = {dir}/key.pem\n\
         ssl_options.cacertfile = {dir}/ca.pem\nssl_options.verify = verify_none\n"
    );
    let rabbitmq = Server::rabbitmq_with(folder.path(), &config).unwrap();
    let mut shop = Setup { database_url: Some(mysql.url().into()), ..Setup::without_worker() }.start().await;

    let secured = |server: &Server, port: u16| {
        server
            .url()
            .replacen("://", "s://", 1)
            .replace(&format!("127.0.0.1:{}", server.port()), &format!("localhost:{port}"))
    };
    let database =
        format!("{}?ssl-mode=VERIFY_IDENTITY", shop.servers.settings()[0].1.replace("127.0.0.1", "localhost"));
    shop.set("DATABASE_URL", &database);
    shop.set("REDIS_URL", &secured(&redis, redis_port));
    shop.set("AMQP_URL", &secured(&rabbitmq, amqp_port));
    shop.set("SSL_CERT_FILE", &format!("{dir}/ca.pem"));
    within(30.0, "three fine servers", async || shop.run(&["doctor"], "").status.success()).await;
    shop.restart(&["serve"]);
    shop.buyer().order(shop.sale(1).await).await;
    assert_eq!(shop.anonymous(0).get("/readyz").await.body, json!({"mysql": true, "redis": true, "rabbitmq": true}));

    shop.set("SSL_CERT_FILE", &format!("{}/ca.pem", stranger.path().display()));
    let refusals = || String::from_utf8(shop.run(&["doctor"], "").stdout).unwrap().matches("certificate").count();
    assert_eq!(refusals(), 2);
    shop.set("DATABASE_URL", &database.replace("VERIFY_IDENTITY", &format!("VERIFY_IDENTITY&ssl-ca={dir}/ca.pem")));
    let advice = String::from_utf8(shop.run(&["doctor"], "").stdout).unwrap();
    assert!(advice.lines().any(|line| line.starts_with("RabbitMQ") && line.contains("certificate")), "{advice}");
}
