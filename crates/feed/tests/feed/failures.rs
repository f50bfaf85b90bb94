use devstack::{Proxy, Wire};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::watch;

use crate::world::*;

#[tokio::test]
async fn losing_the_source_midway_changes_nothing_and_the_next_run_succeeds() {
    let world = World::new().await;
    world.erp.numbers("t", 50_000).await;
    world.live.sql("CREATE TABLE t (n INT PRIMARY KEY, pad TEXT); INSERT INTO t VALUES (1, 'old')").await;
    let proxy = std::sync::Arc::new(Proxy::to(&world.erp.url).unwrap());
    let config = format!(
        "load.simple: [{{table: t, src_db: \"{}\", select: \"SELECT n, REPEAT('x', 1000) AS pad FROM t\"}}]
         update.tables: [{{name: t, key: n}}]",
        proxy.url()
    );
    let wire = proxy.clone();
    let cutting = world.feed(&config).transform("t", move |rows| {
        let wire = wire.clone();
        rows.inspect_ok(move |row| {
            if row.number == 5000 {
                wire.set(Wire::Cut)
            }
        })
        .boxed()
    });
    assert!(run(&cutting).await.unwrap_err().contains("table `t`"));
    assert_eq!(world.live.rows("SELECT * FROM t").await, ["1|old"]);
    assert!(world.load.rows("SHOW TABLES").await.is_empty());
    proxy.set(Wire::Whole);
    assert_eq!(world.changes(&config.replace("1000", "1")).await, [49_999, 1, 0, 0]);
}

#[tokio::test]
async fn a_second_run_is_refused_while_the_first_is_under_way() {
    let world = World::new().await;
    world.load.sql("CREATE TABLE t (n INT)").await;
    let config = "load.simple: [{table: t, select: \"SELECT 1 AS n\"}]";
    let (inside, mut entered) = watch::channel(false);
    let stuck = world.feed(config).transform("t", move |_| {
        inside.send_replace(true);
        futures_util::stream::pending().boxed()
    });
    let second = async {
        entered.wait_for(|entered| *entered).await.unwrap();
        world.refuses(config, &["another run"]).await;
    };
    tokio::select! { _ = run(&stuck) => unreachable!(), () = second => {} }
    assert_eq!(world.load.rows("SHOW TABLES").await.len(), 2);
    world.run(config).await;
    assert_eq!(world.load.rows("SHOW TABLES").await, ["_feed_loaded_columns", "t"]);
}

#[tokio::test]
async fn no_message_has_a_password() {
    let world = World::new().await;
    let port = world.erp.url.rsplit_once(':').unwrap().1;
    for source in [
        format!("\"mysql://someone:hunter2@127.0.0.1:{port}\""),
        format!("{{url: \"jdbc:mysql://127.0.0.1:{port}?user=someone&password=hunter2\"}}"),
        "\"mysql://someone:hunter2@127.0.0.1:1/x\"".into(),
        "\"mysql://localhost:1/hunter2@127.0.0.1:1/x\"".into(),
        "\"postgres://someone:hunter2@127.0.0.1:1/x\"".into(),
        "mysql://someone:hunter2@127.0.0.1:1/x".into(),
        "{host: 127.0.0.1, password: hunter2!, db_name: x}".into(),
        "[\"mysql://someone:hunter2@127.0.0.1:1/x\"]".into(),
    ] {
        for config in [format!("syn.fromDB: [{{tables: t, db: {source}\n}}]"), format!("syn.fromDB: [{source}\n]")] {
            let message = match world.try_feed(&config) {
                Ok(feed) => run(&feed).await.unwrap_err(),
                Err(error) => format!("{error} {error:?}"),
            };
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
