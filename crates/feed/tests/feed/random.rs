use std::collections::BTreeMap;

use proptest::{
    collection::btree_map,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};

use crate::world::*;

type Table = BTreeMap<(&'static str, &'static str), (&'static str, &'static str)>;

fn tables() -> impl Strategy<Value = Table> {
    let key = (
        select(&["NULL", "0", "18446744073709551615", "18446744073709551614"][..]),
        select(&["NULL", "''", "'k'", "'秒'"][..]),
    );
    let values = (
        select(&["NULL", "''", "'a'", "'A'", "'a '", "'😀'"][..]),
        select(&["NULL", "'0000-00-00'", "'2024-02-29'"][..]),
    );
    btree_map(key, values, 0..14)
}

#[tokio::test]
async fn after_an_update_the_live_table_equals_the_source_and_a_second_writes_nothing() {
    let world = World::new().await;
    let columns = "a BIGINT UNSIGNED, b VARCHAR(9), v VARCHAR(9), d DATE";
    world.load.sql(&format!("CREATE TABLE t ({columns})")).await;
    let count_writes =
        |event: &str| format!("CREATE TRIGGER on_{event} AFTER {event} ON t FOR EACH ROW UPDATE writes SET n = n + 1;");
    let triggers = ["INSERT", "UPDATE", "DELETE"].map(count_writes).concat();
    world
        .live
        .sql(&format!("CREATE TABLE t (id SERIAL, {columns}); CREATE TABLE writes AS SELECT 0 AS n; {triggers}"))
        .await;
    let mut runner = TestRunner::new(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() });
    let (config, select) = ("update.tables: [{name: t, key: [a, b]}]", "SELECT a, b, HEX(v), d FROM t ORDER BY a, b");
    let (mut old, mut old_ids) = (Table::new(), Vec::<String>::new());
    for _ in 0..40 {
        let mut new = tables().new_tree(&mut runner).unwrap().current();
        new.extend(old.iter().step_by(3).map(|(key, values)| (*key, *values)));
        let inserts: String =
            new.iter().map(|((a, b), (v, d))| format!("INSERT INTO t VALUES ({a}, {b}, {v}, {d});")).collect();
        world.load.sql(&format!("DELETE FROM t; {inserts}")).await;
        world.live.sql("UPDATE writes SET n = 0").await;

        let added = new.keys().filter(|key| !old.contains_key(key)).count() as u64;
        let changed =
            new.iter().filter(|(key, values)| old.get(key).is_some_and(|before| before != *values)).count() as u64;
        let deleted = old.keys().filter(|key| !new.contains_key(key)).count() as u64;
        assert_eq!(world.forced(config).await, [added, changed, deleted, 0], "{old:?} to {new:?}");
        assert_eq!(world.forced(config).await, [0; 4]);
        assert_eq!(world.live.rows(select).await, world.load.rows(select).await);
        assert_eq!(world.live.rows("SELECT n FROM writes").await, [(added + changed + deleted).to_string()]);
        let ids = world.live.rows("SELECT id, a, b FROM t").await;
        assert_eq!(old_ids.iter().filter(|id| ids.contains(id)).count(), old.len() - deleted as usize);
        (old, old_ids) = (new, ids);
    }
}
