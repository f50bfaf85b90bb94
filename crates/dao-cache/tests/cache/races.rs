use futures_util::future::join_all;

use crate::fixture::*;

async fn read(node: Books, kind: &'static str) -> String {
    match kind {
        "single" => title(&node, 1).await,
        "local only" => node.local_only(1).await.unwrap().unwrap().title,
        "redis only" => node.redis_only(1).await.unwrap().unwrap().title,
        "group" => node.titles(Some(1), 0, 1).await.unwrap().remove(0),
        "batch" => node.many(&[1, 2]).await.unwrap().remove(0).title,
        _ => node.many_reloading(vec![1, 2]).await.unwrap()[&1].title.clone(),
    }
}

#[tokio::test]
async fn a_load_that_read_the_old_row_cannot_store_it_after_the_eviction() {
    let (world, a, b) = World::with(&[book(1, 1, "Old"), book(2, 1, "Kim")]).await;
    for kind in ["single", "local only", "redis only", "group", "batch", "reloading batch"] {
        for (reader, writer) in [(&a, &a), (&a, &b)] {
            a.save(&book(1, 1, "Old")).await.unwrap();
            let (slow, release) = held(read(reader.clone(), kind)).await;
            // Book 2 shows when the reader has heard of the write.
            reader.local_only(2).await.unwrap();
            let mut tx = writer.table().begin().await.unwrap();
            writer.save_in(&mut tx, &book(1, 1, "New")).await.unwrap();
            writer.save_in(&mut tx, &book(2, 1, "Kim")).await.unwrap();
            tx.commit().await.unwrap();
            within(1.0, "the notice", async || reader.local_only_entry(2).peek().is_none()).await;

            release.send(Release::GoOn).unwrap();
            assert_eq!(slow.await.unwrap(), "Old");
            assert_eq!(read(world.node().await, kind).await, "New", "{kind}, in Redis");
            assert_eq!(read(reader.clone(), kind).await, "New", "{kind}, locally");
        }
    }
}

#[tokio::test]
async fn a_late_load_cannot_overwrite_a_newer_one_or_survive_a_clear() {
    let (world, a, b) = World::with(&[book(1, 1, "Old")]).await;
    let (slow, release) = held(read(a.clone(), "single")).await;
    world.sql("UPDATE books SET title = 'New'").await;
    a.table().clear().await.unwrap();
    // The writer's own read must not join the load that began before its write.
    assert_eq!(title(&a, 1).await, "New");
    release.send(Release::GoOn).unwrap();
    assert_eq!([slow.await.unwrap(), title(&b, 1).await, title(&a, 1).await], ["Old", "New", "New"]);
}

#[tokio::test]
async fn eviction_follows_the_commit_and_nothing_uncommitted_is_cached() {
    let (world, a, b) = World::with(&[book(1, 1, "Old")]).await;
    for (commit, expected) in [(false, "Old"), (true, "New")] {
        let mut tx = a.table().begin().await.unwrap();
        a.save_in(&mut tx, &book(1, 1, "New")).await.unwrap();
        assert_eq!(a.get_in(&mut tx, 1).await.unwrap().unwrap().title, "New");
        assert_eq!(a.many_in(&mut tx, &[1]).await.unwrap()[0].title, "New");
        // These cache the old row after the write and before its commit.
        assert_eq!([title(&a, 1).await, title(&b, 1).await], ["Old"; 2]);
        if commit {
            tx.commit().await.unwrap()
        } else {
            drop(tx)
        }
        assert_eq!([title(&a, 1).await, title(&world.node().await, 1).await], [expected; 2]);
        within(1.0, "the other node", async || title(&b, 1).await == expected).await;
    }
}

#[tokio::test]
async fn a_commit_whose_caller_left_still_evicts() {
    let (_world, a, _) = World::with(&[book(1, 1, "Old")]).await;
    title(&a, 1).await;
    let mut tx = a.table().begin().await.unwrap();
    a.save_in(&mut tx, &book(1, 1, "New")).await.unwrap();
    assert!(futures_util::FutureExt::now_or_never(tx.commit()).is_none());
    // Sooner than the relay would.
    within(1.5, "the eviction", async || title(&a, 1).await == "New").await;
}

#[tokio::test]
async fn ten_thousand_concurrent_misses_on_two_nodes_cost_at_most_two_queries() {
    let (_world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    let (first, release) = held(read(a.clone(), "single")).await;
    let crowd = join_all((1..10_000).map(|n| tokio::spawn(read([&a, &b][n % 2].clone(), "single"))));
    within(10.0, "the second node has loaded", async || b.get_entry(1).peek().is_some()).await;
    release.send(Release::GoOn).unwrap();
    assert!(crowd.await.into_iter().chain([first.await]).all(|title| title.unwrap() == "Emma"));
    assert_eq!(loads(), 2);
}

#[tokio::test]
async fn an_aborted_panicking_or_failing_loader_strands_no_waiter() {
    let (_world, a, _) = World::with(&[book(1, 1, "Emma"), book(2, 1, "Kim")]).await;
    for kind in ["single", "batch"] {
        for (ending, most_loads) in [(None, 2), (Some(Release::Panic), 2), (Some(Release::Fail), 21)] {
            a.table().clear().await.unwrap();
            loads();
            let (loader, release) = held(read(a.clone(), kind)).await;
            let mut waiters = join_all((0..20).map(|_| read(a.clone(), kind)));
            assert!(futures_util::poll!(&mut waiters).is_pending());
            match ending {
                None => loader.abort(),
                Some(ending) => release.send(ending).unwrap(),
            }
            let titles = tokio::time::timeout(std::time::Duration::from_secs(10), waiters).await.unwrap();
            assert_eq!(titles, ["Emma"; 20]);
            assert!(loader.await.is_err() && loads() <= most_loads);
        }
    }
}
