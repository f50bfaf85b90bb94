use crate::fixture::*;

fn shelf_of(count: u64) -> Vec<Book> {
    (1..=count).map(|id| book(id, 1, &format!("Volume {id}"))).collect()
}

fn ids(books: Vec<Book>) -> Vec<u64> {
    books.iter().map(|book| book.id).collect()
}

#[tokio::test]
async fn a_batch_shares_entries_with_its_select_and_loads_only_the_misses_in_one_query() {
    let (world, a, b) = World::with(&shelf_of(100)).await;
    a.get(2).await.unwrap();
    b.get(5).await.unwrap();
    loads();
    assert_eq!(ids(a.many(&[5, 999, 3, 2, 3, 1]).await.unwrap()), [5, 3, 2, 3, 1]);
    assert_eq!((loads(), ASKED_FOR.take()), (1, vec![999, 3, 1]));
    assert_eq!((title(&b, 3).await, b.get(999).await.unwrap(), loads()), ("Volume 3".into(), None, 0));

    let all: Vec<u64> = (1..=100).rev().collect();
    a.many(&all).await.unwrap();
    loads();
    world.round_trips().await;
    assert_eq!(ids(b.many(&all).await.unwrap()), all);
    assert_eq!((loads(), world.round_trips().await), (0, 1));
    assert_eq!(ids(a.many_in(&mut a.table().begin().await.unwrap(), &all).await.unwrap()), all);
    loads();
    assert_eq!((a.many(&[]).await.unwrap(), loads()), (vec![], 0));
}

#[tokio::test]
async fn a_partial_hit_can_reload_all_or_return_only_the_hits() {
    let (_world, a, _) = World::with(&shelf_of(5)).await;
    assert_eq!((ids(a.many_cached(&[1]).await.unwrap()), loads()), (vec![1], 1));
    assert_eq!((ids(a.many_cached(&[2, 1]).await.unwrap()), loads()), (vec![1], 0));

    let map = a.many_reloading(vec![1, 2]).await.unwrap();
    assert_eq!((map[&2].title.as_str(), map.len(), loads(), ASKED_FOR.take()), ("Volume 2", 2, 1, vec![1, 2]));
    assert_eq!((a.many_reloading(vec![1, 2]).await.unwrap(), loads()), (map, 0));
}

#[tokio::test]
async fn a_batch_can_have_keys_of_several_columns() {
    let (_world, a, _) = World::with(&shelf_of(3)).await;
    let keys = [(1, "Volume 3".into()), (2, "Volume 1".into()), (1, "Volume 1".into())];
    assert_eq!(ids(a.many_titled(&keys).await.unwrap()), [3, 1]);
    assert_eq!((a.titled(1, "Volume 3").await.unwrap().unwrap().id, loads()), (3, 1));
}

#[tokio::test]
async fn a_write_of_many_rows_evicts_in_one_round_trip() {
    let (world, a, _) = World::with(&[book(5000, 1, "First")]).await;
    world.round_trips().await;
    a.add(&shelf_of(1000)).await.unwrap();
    assert_eq!(world.round_trips().await, 1);
}

#[tokio::test]
async fn batches_and_evictions_work_on_a_redis_cluster() {
    let world = World::new().await;
    let cluster = devstack::RedisGroup::cluster(world.folder.path(), 0).unwrap();
    let a = world.node_at(&cluster.url()).await;
    a.add(&shelf_of(100)).await.unwrap();
    within(2.0, "no eviction is owed", async || world.number("SELECT COUNT(*) FROM cache_changes").await == 0).await;
    let one_seed = cluster.url().split(',').next().unwrap().to_owned();
    let b = world.node_at(&one_seed).await;
    let all: Vec<u64> = (1..=100).collect();
    assert_eq!(a.many(&all).await.unwrap(), b.many(&all).await.unwrap());
    assert_eq!((loads(), b.get_entry(7).peek().is_some()), (1, true));
    a.save(&book(7, 2, "Changed")).await.unwrap();
    within(1.0, "the other node", async || title(&b, 7).await == "Changed").await;
}

#[tokio::test]
async fn only_an_insert_past_its_limit_clears_the_table() {
    let books = shelf_of(1002);
    let (_world, a, b) = World::with(&books[..1]).await;
    for (added, reloads) in [(&books[1..501], 0), (&books[501..], 1)] {
        let last = added.last().unwrap();
        assert_eq!((title(&a, 1).await, title(&b, last.id).await), ("Volume 1".into(), String::new()));
        a.add(added).await.unwrap();
        loads();
        assert_eq!((title(&a, 1).await, loads()), ("Volume 1".into(), reloads));
        within(1.0, "the other node", async || title(&b, last.id).await == last.title).await;
    }
}
