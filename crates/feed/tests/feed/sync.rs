use crate::world::*;

#[tokio::test]
async fn tables_of_several_sources_arrive_with_their_indexes_under_their_new_names() {
    let (world, other) = (World::new().await, Db::new().await);
    world.erp.sql("CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY, x VARCHAR(9) COMMENT 'one,\ntwo', UNIQUE KEY by_x (x));
        CREATE TABLE b (id INT, a INT, CONSTRAINT to_a FOREIGN KEY (a) REFERENCES a (id), CONSTRAINT sane CHECK (id > 0));
        INSERT INTO a VALUES (0, 'zero'), (7, NULL); INSERT INTO b VALUES (1, 7), (1, 7)").await;
    other.sql("CREATE TABLE a (n INT) ENGINE = MyISAM; INSERT INTO a VALUES (5)").await;
    let config = format!(
        "syn {{ toDB: ${{db.syn_db}}, fromDB: [{{db: ${{db.erp}}, tables: \"\"\"b\n a\"\"\"}}
         {{db: \"jdbc:{}?rewriteBatchedStatements=true\", tables: [a], rename: [{{from: a, to: other_a}}]}}] }}",
        other.url
    );
    for _ in 0..2 {
        world.run(&config).await;
        assert_eq!(world.syn.rows("SHOW TABLES").await, ["a", "b", "other_a"]);
        let shape = "SHOW FULL COLUMNS FROM a; SELECT index_name, non_unique, column_name FROM information_schema.statistics \
            WHERE table_schema = DATABASE() AND table_name = 'a' ORDER BY 1";
        assert_eq!(world.syn.rows(shape).await, world.erp.rows(shape).await);
        assert_eq!(
            world.syn.rows("SELECT * FROM a ORDER BY id; SELECT * FROM b; SELECT * FROM other_a").await,
            ["0|zero", "7|NULL", "1|7", "1|7", "5"]
        );
    }
    world.refuses(&config.replace("to: other_a", "to: b"), &["claim the name `b`"]).await;
    world.refuses(&config.replace("from: a", "from: z"), &["`z` is renamed"]).await;
    world.refuses(&config.replace("toDB: ${db.syn_db}", "toDB: ${db.erp}"), &["both a source and syn.toDB"]).await;
    world.refuses(&config.replace("toDB: ${db.syn_db}", "toDB: ${db.update_db}"), &["update_db is also"]).await;
}

#[tokio::test]
async fn a_source_that_keeps_changing_is_copied_as_of_one_moment() {
    let world = World::new().await;
    world.erp.numbers("filler", 20_000).await;
    world.erp.sql("CREATE TABLE debit (n INT); CREATE TABLE credit (n INT); INSERT INTO debit VALUES (0); INSERT INTO credit VALUES (0)").await;
    let moving = async {
        loop {
            world.erp.sql("BEGIN; UPDATE debit SET n = n - 1; UPDATE credit SET n = n + 1; COMMIT").await;
        }
    };
    let copying = async {
        for _ in 0..3 {
            world.run("syn.fromDB: [{db: ${db.erp}, tables: \"debit filler credit\"}]").await;
            assert_eq!(world.syn.rows("SELECT debit.n + credit.n FROM debit, credit").await, ["0"]);
        }
    };
    tokio::select! { () = moving => {}, () = copying => {} }
    assert_ne!(world.syn.rows("SELECT n FROM credit").await, ["0"]);
}

#[tokio::test]
async fn if_one_table_fails_none_is_swapped_in() {
    let world = World::new().await;
    world.erp.sql("CREATE TABLE a (n INT); INSERT INTO a VALUES (1)").await;
    world.run("syn.fromDB: [{db: ${db.erp}, tables: a}]").await;
    world.erp.sql("UPDATE a SET n = 2").await;
    world.refuses("syn.fromDB: [{db: ${db.erp}, tables: a}, {db: ${db.load_db}, tables: absent}]", &["`absent`"]).await;
    assert_eq!(world.syn.rows("SHOW TABLES; SELECT n FROM a").await, ["a", "1"]);
}
