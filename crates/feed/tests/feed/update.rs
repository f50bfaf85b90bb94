use feed::{Options, Outcome};

use crate::world::*;

const ALL: &str = "SELECT * FROM t ORDER BY id";

/// Four live rows. The source lacks D, has another name for B, and adds E.
async fn shop() -> World {
    let world = World::new().await;
    world.live.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, sku VARCHAR(9) NOT NULL UNIQUE, name VARCHAR(9), note VARCHAR(9) DEFAULT 'new');
        INSERT INTO t VALUES (11, 'A', 'a', 'ours'), (12, 'B', 'b', 'ours'), (13, 'C', 'c', 'ours'), (14, 'D', 'd', 'ours')").await;
    world
        .erp
        .sql(
            "CREATE TABLE t (id INT PRIMARY KEY, sku VARCHAR(9), name VARCHAR(9));
        INSERT INTO t VALUES (1, 'C', 'c'), (2, 'B', 'better'), (3, 'A', 'a'), (4, 'E', 'e')",
        )
        .await;
    world
}

#[tokio::test]
async fn only_differing_rows_and_loaded_columns_are_touched_and_ids_are_kept() {
    let world = shop().await;
    world.load.sql("CREATE TABLE t (id INT PRIMARY KEY, sku VARCHAR(9), name VARCHAR(9), note VARCHAR(9))").await;
    world.live.sql("CREATE TABLE touched (sku VARCHAR(9)); CREATE TRIGGER watch AFTER UPDATE ON t FOR EACH ROW INSERT INTO touched VALUES (NEW.sku)").await;
    assert_eq!(world.changes(&pipeline("sku", "")).await, [1, 1, 1, 0]);
    assert_eq!(world.live.rows(ALL).await, ["11|A|a|ours", "12|B|better|ours", "13|C|c|ours", "15|E|e|new"]);
    assert_eq!(world.changes(&pipeline("sku", "")).await, [0; 4]);
    assert_eq!(world.live.rows("SELECT * FROM touched").await, ["B"]);
}

#[tokio::test]
async fn rows_that_the_source_lacks_can_be_kept_spared_or_marked() {
    let world = shop().await;
    assert_eq!(world.changes(&pipeline("sku", "missing: keep")).await, [1, 1, 0, 0]);
    assert_eq!(world.changes(&pipeline("sku", "keep_where: \"t.id = 14 -- the one on sale\"")).await, [0; 4]);
    for marked in [1, 0] {
        assert_eq!(world.changes(&pipeline("sku", "missing.set.note: \"it's ?\"")).await, [0, 0, 0, marked]);
    }
    assert_eq!(world.live.rows("SELECT note FROM t WHERE sku = 'D'").await, ["it's ?"]);
    world.refuses(&pipeline("sku", "mising: keep"), &["mising"]).await;
}

#[tokio::test]
async fn rows_outside_the_condition_are_left_alone_on_both_sides() {
    let world = shop().await;
    assert_eq!(world.changes(&pipeline("sku", "condition: \"sku < 'D'\"")).await, [0, 1, 0, 0]);
    assert_eq!(world.live.rows("SELECT sku FROM t ORDER BY id").await, ["A", "B", "C", "D"]);
    world
        .refuses(
            &pipeline("sku", "condition: \"sku = 'E' AND note IS NULL\""),
            &["on the columns that were loaded", "note"],
        )
        .await;
    assert_eq!(world.live.rows("SELECT COUNT(*) FROM t").await, ["4"]);
}

#[tokio::test]
async fn an_empty_source_and_the_loss_of_over_half_need_the_flag() {
    let world = shop().await;
    let before = world.live.rows(ALL).await;
    world.erp.sql("DELETE FROM t WHERE sku IN ('A', 'C')").await;
    world.refuses(&pipeline("sku", ""), &["lacks 3 of its 4 rows", "--allow-mass-delete"]).await;
    world.refuses(&pipeline("sku", "missing.set.note: gone"), &["lacks 3 of its 4 rows"]).await;
    world.erp.sql("DELETE FROM t").await;
    world.refuses(&pipeline("sku", ""), &["the source is empty"]).await;
    assert_eq!(world.live.rows(ALL).await, before);
    assert_eq!(world.forced(&pipeline("sku", "")).await, [0, 0, 4, 0]);
}

#[tokio::test]
async fn a_key_that_names_two_rows_is_refused_by_name() {
    let world = shop().await;
    world.erp.sql("INSERT INTO t VALUES (5, 'E', 'again')").await;
    world.refuses(&pipeline("sku", ""), &["table `t`", "the source has the key sku = \"E\" more than once"]).await;
    for (sku, name, words) in
        [("A", "a", "\"A\" more than once"), ("A", "other", "\"A\" more than once"), ("a", "a", "collation")]
    {
        world.erp.sql(&format!("UPDATE t SET sku = '{sku}', name = '{name}' WHERE id = 5")).await;
        world.refuses(&pipeline("sku", ""), &[words]).await;
    }
    world.erp.sql("DELETE FROM t WHERE id = 5").await;
    world.live.sql("UPDATE t SET name = 'a' WHERE sku = 'D'").await;
    world.refuses(&pipeline("name", ""), &["the live table has the key name = \"a\" more than once"]).await;
    world.refuses(&pipeline("note", ""), &["`note` is not among the loaded columns"]).await;
}

#[tokio::test]
async fn a_failure_in_the_last_statement_undoes_the_others() {
    let world = shop().await;
    world.live.sql("ALTER TABLE t ADD CONSTRAINT no_e CHECK (sku <> 'E')").await;
    let before = world.live.rows(ALL).await;
    world.refuses(&pipeline("sku", ""), &["adding rows", "no_e"]).await;
    assert_eq!(world.live.rows(ALL).await, before);
}

#[tokio::test]
async fn a_column_that_only_some_sources_have_is_not_blanked() {
    let config = pipeline("sku", "") + "\nload.simple += {table: t, select: \"SELECT 'D' AS sku\"}";
    shop().await.refuses(&config, &["only some of its sources have the column `name`"]).await;
}

#[tokio::test]
async fn a_dry_run_lists_the_changes_and_makes_none() {
    let world = shop().await;
    let before = world.live.rows(ALL).await;
    let dry = Options { dry_run: true, ..Options::default() };
    let reports = run(&world.feed(&pipeline("sku", "")).options(dry.clone())).await.unwrap();
    let Outcome::Updated(changes) = &reports[2].outcome else { panic!() };
    assert_eq!(changes.examples, ["+ sku = \"E\"", "~ sku = \"B\", name becomes \"better\"", "- sku = \"D\""]);
    assert_eq!(world.live.rows(ALL).await, before);

    world.erp.sql("DELETE FROM t WHERE id > 1").await;
    let reports = run(&world.feed("syn.fromDB: [{db: ${db.erp}, tables: t}]").options(dry)).await.unwrap();
    assert_eq!(reports[0].outcome, Outcome::Replaced { rows: 1 });
    assert_eq!(world.syn.rows("SHOW TABLES; SELECT COUNT(*) FROM t").await, ["t", "4"]);
}

#[tokio::test]
async fn a_condition_means_the_same_on_both_sides_whatever_their_collations() {
    let world = World::new().await;
    let rows = "INSERT INTO t VALUES ('a'), ('b'), ('TMP2')";
    world.erp.sql(&format!("CREATE TABLE t (k VARCHAR(9)); {rows}")).await;
    world.live.sql(&format!("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_bin); {rows}")).await;
    assert_eq!(world.changes(&pipeline("k", "condition: \"k NOT LIKE 'tmp%'\"")).await, [0; 4]);
}

#[tokio::test]
async fn one_empty_source_among_several_costs_no_rows() {
    let (world, config) = (shop().await, pipeline("sku", "") + "\nload.files: [{table: t, path: more.csv}]");
    world.write("more.csv", "id,sku,name\n9,D,d\n");
    assert_eq!(world.changes(&config).await, [1, 1, 0, 0]);
    world.write("more.csv", "");
    world.refuses(&config, &["one of its sources is empty"]).await;
    assert_eq!(world.forced(&config).await, [0, 0, 1, 0]);
    assert_eq!(world.changes(&config).await, [0; 4]);
}

#[tokio::test]
async fn a_primary_key_that_is_no_id_is_written_like_any_column() {
    let (world, create) = (World::new().await, "CREATE TABLE t (ean INT, sku VARCHAR(9) PRIMARY KEY)");
    world.erp.sql(&format!("{create}; INSERT INTO t VALUES (1, 'new')")).await;
    world.live.sql(&format!("{create}; INSERT INTO t VALUES (1, 'old')")).await;
    world.run(&pipeline("ean", "")).await;
    assert_eq!(world.live.rows("SELECT sku FROM t").await, ["new"]);
}
