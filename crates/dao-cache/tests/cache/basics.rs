use std::collections::BTreeMap;

use dao_cache::{Cache, Link, dao};
use serde::{Deserialize, Serialize};
use sqlx::MySqlConnection;

use crate::fixture::*;

#[tokio::test]
async fn a_read_comes_from_mysql_then_redis_then_memory() {
    let (world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    assert_eq!((title(&a, 1).await, loads()), ("Emma".into(), 1));
    world.round_trips().await;
    assert_eq!((title(&b, 1).await, loads(), world.round_trips().await), ("Emma".into(), 0, 1));
    assert_eq!((title(&a, 1).await, title(&b, 1).await), ("Emma".into(), "Emma".into()));
    assert_eq!((loads(), world.round_trips().await), (0, 0));
}

#[tokio::test]
async fn a_write_evicts_what_its_old_and_new_row_affect_and_nothing_else() {
    let (_world, a, b) = World::with(&[book(1, 1, "Emma"), book(2, 1, "Kim"), book(3, 3, "Ulysses")]).await;
    let look = async |node: &Books| {
        let found = async |code: &str| node.by_code(code).await.unwrap().is_some();
        let page = async |shelf: u32, skip: u32| node.titles(Some(shelf), skip, 1).await.unwrap().concat();
        (
            found("code-1").await,
            found("renamed").await,
            [page(1, 0).await, page(1, 1).await, page(2, 0).await].join("|"),
        )
    };
    assert_eq!([look(&a).await, look(&b).await], [(); 2].map(|()| (true, false, "Emma|Kim|".into())));
    a.get(3).await.unwrap();
    a.titles(Some(3), 0, 1).await.unwrap();

    a.save(&Book { code: "renamed".into(), ..book(1, 2, "Emma") }).await.unwrap();
    let expected = (false, true, "Kim||Emma".to_string());
    assert_eq!(look(&a).await, expected);
    within(1.0, "the other node", async || look(&b).await == expected).await;
    loads();
    a.get(3).await.unwrap();
    a.titles(Some(3), 0, 1).await.unwrap();
    assert_eq!(loads(), 0);
}

#[tokio::test]
async fn inserts_and_deletes_refresh_counts_and_cached_absences() {
    let (_world, a, _) = World::with(&[]).await;
    let look = async || (title(&a, 1).await, a.count().await.unwrap(), a.titles(None, 0, 9).await.unwrap().len());
    assert_eq!([look().await, look().await], [("".into(), 0, 0), ("".into(), 0, 0)]);
    assert_eq!(loads(), 3);
    a.add(&[book(1, 1, "Emma")]).await.unwrap();
    assert_eq!(look().await, ("Emma".into(), 1, 0));
    a.move_shelf(Some(1), None).await.unwrap();
    assert_eq!(look().await, ("Emma".into(), 1, 1));
    a.remove("code-1").await.unwrap();
    assert_eq!(look().await, ("".into(), 0, 0));
}

#[tokio::test]
async fn an_upsert_refreshes_the_list_that_its_row_left() {
    let (_world, a, _) = World::with(&[]).await;
    for (shelf, expected) in [(1, [1, 0]), (2, [0, 1])] {
        a.upsert(7, shelf).await.unwrap();
        assert_eq!(
            [a.titles(Some(1), 0, 9).await.unwrap().len(), a.titles(Some(2), 0, 9).await.unwrap().len()],
            expected
        );
    }
}

#[tokio::test]
async fn two_daos_of_the_same_shape_cannot_share_a_table() {
    macro_rules! twin {
        ($name:ident) => {
            #[dao(table = "books")]
            impl $name {
                #[select]
                async fn one(_: &mut MySqlConnection) -> sqlx::Result<u8> {
                    Ok(1)
                }
            }
        };
    }
    twin!(First);
    twin!(Second);
    let world = World::new().await;
    let cache = world.cache().await;
    assert!(First::new(&cache).is_ok() && First::new(&cache).is_ok() && Second::new(&cache).is_err());
}

#[tokio::test]
async fn either_level_can_be_off_and_conditions_keep_results_out() {
    let (world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    world.round_trips().await;
    for node in [&a, &a, &b] {
        node.local_only(1).await.unwrap();
    }
    assert_eq!((loads(), world.round_trips().await), (2, 0));
    for node in [&a, &a, &b] {
        node.redis_only(1).await.unwrap();
    }
    assert_eq!((loads(), a.redis_only_entry(1).peek()), (1, None));
    for _ in 0..2 {
        a.redis_only(9).await.unwrap();
        a.titles(Some(1), 0, 101).await.unwrap();
    }
    assert_eq!(loads(), 4);

    a.remove("code-1").await.unwrap();
    assert_eq!(b.redis_only(1).await.unwrap(), None);
    within(1.0, "a local copy goes", async || b.local_only(1).await.unwrap().is_none()).await;
}

#[tokio::test]
async fn the_local_level_is_bounded() {
    let (_world, a, _) = World::with(&[]).await;
    for id in 0..500 {
        a.local_only(id).await.unwrap();
    }
    assert!((1..=64).contains(&(0..500).filter(|&id| a.local_only_entry(id).peek().is_some()).count()));
}

#[tokio::test]
async fn entries_can_be_put_evicted_and_cleared_by_hand() {
    let (world, a, b) = World::with(&[book(1, 1, "Emma"), book(2, 1, "Kim")]).await;
    title(&b, 1).await;
    a.get_entry(1).put(Some(book(1, 1, "Put"))).await.unwrap();
    within(1.0, "the put", async || b.get_entry(1).peek().is_none()).await;
    assert_eq!([title(&a, 1).await, title(&b, 1).await], ["Put"; 2]);
    a.get_entry(1).evict().await.unwrap();
    within(1.0, "the eviction", async || title(&b, 1).await == "Emma").await;

    title(&b, 2).await;
    world.sql("UPDATE books SET title = 'Unseen'").await;
    assert_eq!(title(&a, 2).await, "Kim");
    a.table().clear().await.unwrap();
    assert_eq!(title(&a, 2).await, "Unseen");
    within(1.0, "the clear", async || title(&b, 2).await == "Unseen").await;
}

#[tokio::test]
async fn an_outside_writer_refreshes_every_node_through_the_change_table() {
    let (world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    world
        .sql(
            "CREATE TRIGGER refresh AFTER UPDATE ON books FOR EACH ROW \
              INSERT INTO cache_changes (table_name, row_key) VALUES ('books', NEW.id)",
        )
        .await;
    let shelves =
        async |node: &Books| [node.titles(Some(1), 0, 9).await.unwrap(), node.titles(Some(2), 0, 9).await.unwrap()];
    assert_eq!(shelves(&a).await, shelves(&b).await);
    world.sql("UPDATE books SET shelf = 2").await;
    for node in [&a, &b] {
        within(2.0, "both lists", async || shelves(node).await == [vec![], vec!["Emma"]]).await;
    }
    within(3.0, "an empty change table", async || world.number("SELECT COUNT(*) FROM cache_changes").await == 0).await;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Number(u64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Awkward {
    nested: Option<Option<u8>>,
    by_pair: BTreeMap<(u8, u8), Either>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    skipped: Option<u8>,
    extremes: (u128, f64, Vec<u8>, String),
    json: serde_json::Value,
}

#[dao(table = "books", prefix = "archive", source = "archive", version = 2)]
impl Archive {
    #[select(by = id)]
    pub async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<String> {
        sqlx::query_scalar("SELECT title FROM books WHERE id = ?").bind(id).fetch_one(db).await
    }

    #[select]
    pub async fn awkward(_: &mut MySqlConnection) -> sqlx::Result<Awkward> {
        let by_pair = [((1, 2), Either::Number(3)), ((2, 1), Either::Text("3".into()))].into();
        let extremes = (u128::MAX, f64::INFINITY, vec![0, 255], "\"\\\n\0茶".into());
        let json = serde_json::json!({"a": [null, 1.5, -2, {}, []], "b": "x"});
        loaded(Ok(Awkward { nested: Some(None), by_pair, skipped: None, extremes, json })).await
    }

    #[delete(by = id)]
    pub async fn delete(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {
        sqlx::query("DELETE FROM books WHERE id = ?").bind(id).execute(db).await.map(drop)
    }
}

#[dao(table = "books", version = 2)]
impl NextBooks {
    #[select(by = id)]
    pub async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {
        loaded(sqlx::query_as("SELECT * FROM books WHERE id = ?").bind(id).fetch_optional(db).await).await
    }
}

#[tokio::test]
async fn a_dao_uses_its_named_source_and_any_serde_value_comes_back_whole() {
    let ((main, ..), (old, ..)) = (World::with(&[book(1, 1, "New")]).await, World::with(&[book(1, 1, "Old")]).await);
    assert!(Archive::new(&main.cache().await).is_err());
    let node = async || {
        let builder = Cache::builder(Link::new(main.redis.url()).unwrap(), "test");
        builder.source("default", main.db.clone()).source("archive", old.db.clone()).start().await
    };
    let cache = node().await;
    let (books, archive) = (Books::new(&cache).unwrap(), Archive::new(&cache).unwrap());
    assert_eq!([title(&books, 1).await, archive.get(1).await.unwrap()], ["New", "Old"]);
    assert!(archive.get_in(&mut cache.begin().await.unwrap(), 1).await.is_err());
    assert!(archive.delete_in(&mut cache.begin().await.unwrap(), 1).await.is_err());

    loads();
    assert_eq!(archive.awkward().await.unwrap(), Archive::new(&node().await).unwrap().awkward().await.unwrap());
    assert_eq!(loads(), 1);
}

#[tokio::test]
async fn versions_share_no_entries_but_evict_each_other() {
    let (world, old, _) = World::with(&[book(1, 1, "Emma")]).await;
    let cache = world.cache().await;
    let new = NextBooks::new(&cache).unwrap();
    assert!(Books::new(&cache).is_err(), "two DAOs on one table in one process");
    assert_eq!(old.get(1).await.unwrap(), new.get(1).await.unwrap());
    assert_eq!(loads(), 2);
    old.remove("code-1").await.unwrap();
    within(1.0, "the new version", async || new.get(1).await.unwrap().is_none()).await;
}

#[tokio::test]
async fn each_step_is_counted() {
    let recorder = metrics_util::debugging::DebuggingRecorder::new();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let (_world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    for node in [&a, &b, &b, &b] {
        title(node, 1).await;
    }
    let counted = recorder.snapshotter().snapshot().into_vec().into_iter().filter_map(|(key, _, _, value)| {
        let labels: Vec<&str> = key.key().labels().map(|label| label.value()).collect();
        let metrics_util::debugging::DebugValue::Counter(count @ 1..) = value else { return None };
        Some(format!("{} {} {count}", key.key().name(), labels.join(" ")))
    });
    let expected = [
        "dao_cache_evictions_total books write 1",
        "dao_cache_reads_total books get database 1",
        "dao_cache_reads_total books get local 2",
        "dao_cache_reads_total books get redis 1",
        "dao_cache_stores_total books 1",
    ];
    assert_eq!(counted.collect::<std::collections::BTreeSet<_>>(), expected.map(String::from).into());
}
