use std::time::Duration;

use devstack::{Proxy, Wire};
use futures_util::future::join_all;

use crate::fixture::*;

#[tokio::test]
async fn a_writer_killed_between_commit_and_eviction_leaves_nothing_stale_for_long() {
    let (world, a, _) = World::with(&[book(1, 1, "Old")]).await;
    title(&a, 1).await;
    let (proxy, database_url) = (Proxy::to(world.redis.url()).unwrap(), world.database_url.clone());
    proxy.set(Wire::Stalled);
    let (writer, redis_url) = (tokio::runtime::Runtime::new().unwrap(), proxy.url().to_owned());
    writer.spawn(
        async move { Books::new(&cache(&database_url, &redis_url).await).unwrap().save(&book(1, 1, "New")).await },
    );
    within(5.0, "the commit", async || world.number("SELECT COUNT(*) FROM books WHERE title = 'New'").await == 1).await;
    writer.shutdown_background();
    drop(proxy);

    assert_eq!(title(&a, 1).await, "Old");
    within(5.0, "the relay", async || title(&a, 1).await == "New").await;
}

#[tokio::test]
async fn a_writer_cut_off_from_redis_reads_its_write_and_the_others_follow() {
    let (world, other, _) = World::with(&[book(1, 1, "Old")]).await;
    let proxy = Proxy::to(world.redis.url()).unwrap();
    let writer = world.node_at(proxy.url()).await;
    assert_eq!([title(&writer, 1).await, title(&other, 1).await], ["Old"; 2]);
    proxy.set(Wire::Cut);
    writer.save(&book(1, 1, "New")).await.unwrap();
    assert_eq!(title(&writer, 1).await, "New");
    proxy.set(Wire::Whole);
    // Redis is back with the old entry, and the writer must never fall for it.
    let both_have_it = async || {
        assert_eq!(title(&writer, 1).await, "New");
        title(&other, 1).await == "New" && writer.get_entry(1).peek().is_some()
    };
    within(5.0, "both nodes cache the write", both_have_it).await;
}

#[tokio::test]
async fn a_redis_that_was_down_for_a_write_does_not_bring_the_old_entry_back() {
    let (mut world, a, b) = World::with(&[book(1, 1, "Old")]).await;
    title(&b, 1).await;
    world.redis.kill();
    a.save(&book(1, 1, "New")).await.unwrap();
    // Even the record of the eviction is lost: the new era alone must do it.
    drop(a);
    world.sql("DELETE FROM cache_changes").await;
    world.redis.restart().unwrap();
    assert_eq!(world.ask::<u32>(&["HLEN", "test:{books}:id=1"]).await, 2);
    assert_eq!(title(&world.node().await, 1).await, "New");
    within(5.0, "the other node", async || title(&b, 1).await == "New").await;
}

#[tokio::test]
async fn a_node_whose_subscription_is_cut_or_stalled_stops_trusting_its_memory_and_flushes_it() {
    let (world, writer, spare) = World::with(&[book(1, 1, "Old"), book(2, 1, "Kim")]).await;
    drop(spare);
    let proxy = Proxy::to(world.redis.url()).unwrap();
    let reader = world.node_at(proxy.url()).await;
    let local = async |id: u64| reader.local_only(id).await.unwrap().unwrap().title;
    for (wire, title) in [(Wire::Cut, "After the cut"), (Wire::Stalled, "After the stall")] {
        local(1).await;
        assert!(reader.local_only_entry(1).peek().is_some());
        proxy.set(wire);
        within(1.0, "distrust", async || reader.local_only_entry(1).peek().is_none()).await;
        // This fills the local level with a row whose eviction the reader will never hear of.
        local(1).await;
        writer.save(&book(1, 1, title)).await.unwrap();
        // The notice is lost with the connection that the reader gives up.
        let subscribers = async || world.ask::<(String, u32)>(&["PUBSUB", "NUMSUB", "test:evictions"]).await.1;
        proxy.set(Wire::Cut);
        within(5.0, "only the writer subscribes", async || subscribers().await == 1).await;
        proxy.set(Wire::Whole);
        within(5.0, "trust", async || local(2).await == "Kim" && reader.local_only_entry(2).peek().is_some()).await;
        assert_eq!(local(1).await, title);
    }
}

#[tokio::test]
async fn with_redis_down_reads_reach_mysql_on_at_most_half_of_the_pool() {
    let (mut world, a, _) = World::with(&[book(1, 1, "Emma")]).await;
    world.redis.kill();
    let mut held_loads = Vec::new();
    for id in 0..POOL_SIZE / 2 {
        let node = a.clone();
        held_loads.push(held(async move { title(&node, (id + 100).into()).await }).await);
    }
    let mut crowd = Box::pin(join_all((1..=200).map(|id| title(&a, id))));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut crowd).await.is_err());
    assert_eq!(loads(), POOL_SIZE as usize / 2);
    a.save(&book(1, 1, "Still writable")).await.unwrap();

    held_loads.into_iter().for_each(|(_, release)| release.send(Release::GoOn).unwrap());
    assert_eq!(crowd.await[0], "Still writable");
}

#[tokio::test]
async fn an_entry_that_no_longer_decodes_is_a_miss_and_is_replaced() {
    let (world, a, _) = World::with(&[book(1, 1, "Emma")]).await;
    title(&a, 1).await;
    for junk in ["99999999999999 Some((id:\"one\"))", "nonsense", ""] {
        assert_eq!(world.ask::<u32>(&["HSET", "test:{books}:id=1", "1:get:(1)", junk]).await, 0);
        loads();
        assert_eq!([title(&world.node().await, 1).await, title(&world.node().await, 1).await], ["Emma"; 2]);
        assert_eq!(loads(), 1);
    }
}
