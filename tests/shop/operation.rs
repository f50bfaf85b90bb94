use crate::harness::*;

#[tokio::test]
async fn a_new_installation_has_no_accounts_or_sales_and_describes_its_api() {
    let shop = Shop::start().await;
    let visitor = shop.anonymous(0);
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM accounts WHERE login <> 'root'").await, 0);
    assert_eq!(visitor.get("/api/sales").await.body, json!({"items": [], "next": null}));
    visitor.get("/healthz").await.expect(200);
    visitor.get("/readyz").await.expect(200);
    assert!(visitor.get("/api/docs/").await.text.contains("swagger"));

    let document = visitor.get("/api/openapi.json").await;
    assert!(document.body["openapi"].as_str().unwrap().starts_with("3.1"));
    assert!(document.body["paths"]["/api/sales/{id}/buy/{path}"]["post"]["responses"]["202"].is_object());
    for target in document.body["paths"].as_object().unwrap().keys() {
        let target = target.replace(['{', '}'], "");
        assert_eq!(visitor.send(reqwest::Method::OPTIONS, &target).await.status, 405, "{target} is not served");
    }
    for reference in document.text.split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document.body["components"]["schemas"][name].is_object(), "no schema {name}");
    }
}

#[tokio::test]
async fn a_stopping_node_answers_its_long_polls_and_exits_cleanly() {
    let mut shop = Setup { no_worker: true, ..Setup::with(&[("SECKILL_LIMIT_RESULT", "1/1m")]) }.start().await;
    let (sale, buyer) = (shop.sale(1).await, shop.buyer());
    buyer.buy(sale).await.expect(202);
    let poll = || {
        let buyer = buyer.clone();
        tokio::spawn(async move { buyer.get(&format!("/api/sales/{sale}/result?wait=30")).await })
    };
    // When the limit refuses one of the two, the other is known to be waiting.
    let (refused, waiting) = futures_util::future::select(poll(), poll()).await.factor_first();
    refused.unwrap().expect(429);
    let mut node = shop.nodes.remove(0);
    let status = tokio::task::spawn_blocking(move || node.process.stop()).await.unwrap();
    assert_eq!(waiting.await.unwrap().body, json!({"status": "queued"}));
    assert!(status.unwrap().success());
}

#[tokio::test]
async fn commands_say_what_is_wrong() {
    let shop = Shop::start().await;
    for (arguments, input, message) in [
        (&["admin", "create", "ROOT"][..], PASSWORD, "that login is taken"),
        (&["admin", "create", "second"], "short\n", "password: must have from 8"),
        (&["migrate", "--database-url", "mysql://user:hunter2@127.0.0.1:1/shop"], "", "MySQL at DATABASE_URL"),
        (&["worker", "--amqp-url", "http://user:hunter2@127.0.0.1:1"], "", "AMQP_URL"),
        (&["serve", "--limit-buy", "5"], "", "5/5s"),
    ] {
        let output = shop.run(arguments, input);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(message) && !error.contains("hunter2"), "{error}");
    }
    assert!(shop.run(&["migrate"], "").status.success());
    assert!(shop.run(&["admin", "create", "second"], "from a Windows file\r\n").status.success());
    shop.anonymous(0).sign_in("second", "from a Windows file").await;
}

#[tokio::test]
async fn the_audit_finds_a_damaged_gate_and_repairs_it() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(5).await, shop.buyers(2));
    crowd(&buyers, async |buyer| buyer.buy(sale).await.expect(202)).await;
    shop.assert_balanced();
    shop.servers.redis(&["HINCRBY", &shop.servers.key(sale, "gate").await, "held", "2"]).await;
    let audit = shop.run(&["audit"], "");
    assert!(!audit.status.success() && String::from_utf8_lossy(&audit.stdout).contains("counts 4 units held, but 2"));

    assert!(shop.run(&["audit", "--repair"], "").status.success());
    assert_eq!(shop.ordered(sale).await, (2, 2));
    within(1.0, "three left", async || shop.available(1, sale).await == 3).await;
}

#[tokio::test]
async fn the_audit_finds_a_tampered_ledger_and_leaves_it_alone() {
    let shop = Shop::start().await;
    let sale = shop.sale(1).await;
    shop.buyer().order(sale).await;
    shop.servers.sql("UPDATE orders SET quantity = 2").await;
    let audit = shop.run(&["audit", "--repair"], "");
    assert!(!audit.status.success() && String::from_utf8_lossy(&audit.stdout).contains("oversold"));
    assert_eq!(shop.ordered(sale).await, (1, 2));
}

#[tokio::test]
async fn the_doctor_names_each_risky_setting_and_what_to_set() {
    let folder = tempfile::tempdir().unwrap();
    let devstack::Stack { mysql, mut redis, rabbitmq } = devstack::Stack::start(folder.path()).unwrap();
    let [database_url, redis_url, amqp_url] = [&mysql, &redis, &rabbitmq].map(|server| Some(server.url().into()));
    let shop = Setup { database_url, redis_url, amqp_url, ..Setup::default() };
    let shop = shop.start().await;
    let doctor = || {
        let output = shop.run(&["doctor"], "");
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(doctor(), (true, "MySQL: fine\nRedis: fine\nRabbitMQ: fine\n".into()));

    shop.servers.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 2").await;
    shop.servers.redis(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]).await;
    let (fine, advice) = doctor();
    assert!(!fine && advice.contains("innodb_flush_log_at_trx_commit is 2") && advice.contains("set it to noeviction"));
    shop.servers.redis(&["CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1"]).await;
    rabbitmq.set_memory_alarm(true).unwrap();
    let (_, advice) = doctor();
    assert!(advice.contains("check maxmemory") && advice.contains("memory or disk alarm"), "{advice}");
    let elsewhere = shop.run(&["doctor", "--database-url", mysql.url()], "").stdout;
    assert!(String::from_utf8(elsewhere).unwrap().contains("lacks this version's tables"));
    assert_eq!(
        shop.servers.number("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'seckill'").await,
        0
    );
    redis.kill();
    assert!(doctor().1.contains("Redis: cannot be checked"));
}

#[test]
fn the_version_and_completions_need_no_server() {
    let run = |words: &[&str]| {
        let output =
            std::process::Command::new(env!("CARGO_BIN_EXE_seckill")).args(words).env_clear().output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(run(&["--version"]), format!("seckill {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&["completions", shell]);
        assert!(script.contains("dead-letters") && script.contains("no-worker"), "{shell}");
    }
}
