use std::{collections::BTreeMap, io::BufRead};

use feed::{Row, Value};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::world::*;

fn script(body: &str) -> String {
    format!(
        "load.simple: [{{table: t, src_db: ${{db.erp}}, select: \"SELECT * FROM src\", transform: \"\"\"{body}\"\"\"}}]"
    )
}

async fn with_json_source() -> World {
    let world = World::new().await;
    world
        .erp
        .sql(
            r#"CREATE TABLE src (sku VARCHAR(9), price DECIMAL(9, 2), attrs JSON);
        INSERT INTO src VALUES ('A', 19.99, '{"sizes": ["S", "M"]}'), ('B', 0.07, '{"sizes": []}'), ('C', NULL, NULL)"#,
        )
        .await;
    world.load.sql("CREATE TABLE t (sku VARCHAR(9), price INT)").await;
    world
}

#[tokio::test]
async fn columns_are_matched_by_name_and_a_run_replaces_the_last_ones_rows() {
    let world = World::new().await;
    world
        .load
        .sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT, b VARCHAR(9) DEFAULT 'none', KEY (a))")
        .await;
    let config = "load.simple: [{table: t, description: first, select: \"SELECT 'x' AS B, 1 AS a\"}, {table: t, select: \"SELECT 2 AS a\"}]";
    for _ in 0..2 {
        world.run(config).await;
        assert_eq!(world.load.rows("SELECT * FROM t ORDER BY a").await, ["1|1|x", "2|2|none"]);
    }
    world.refuses(&config.replace("2 AS a", "2 AS c"), &["table `t`", "no column \"c\""]).await;
    world.refuses(&config.replace("select:", "selekt:"), &["load.simple[0]", "selekt"]).await;
    assert_eq!(world.load.rows("SELECT COUNT(*) FROM t").await, ["2"]);
}

#[tokio::test]
async fn a_zerofill_number_keeps_its_zeros_in_a_text_column() {
    let world = World::new().await;
    let columns = "sku INT(5) ZEROFILL, code DECIMAL(5, 1) ZEROFILL, units SMALLINT(4) ZEROFILL, plain INT(5) UNSIGNED";
    world.erp.sql(&format!("CREATE TABLE src ({columns}); INSERT INTO src VALUES (417, 1.5, 7, 8)")).await;
    world.load.sql("CREATE TABLE t (sku VARCHAR(9), code VARCHAR(9), units INT, plain VARCHAR(9))").await;
    for config in [script("row"), r#"load.simple: [{table: t, src_db: ${db.erp}, select: "SELECT * FROM src"}]"#.into()]
    {
        world.run(&config).await;
        assert_eq!(world.load.rows("SELECT * FROM t").await, ["00417|0001.5|7|8"]);
    }
}

#[tokio::test]
async fn a_script_changes_drops_and_multiplies_rows() {
    let world = with_json_source().await;
    let body = "if row.attrs == () { return []; }
        parse_json(row.attrs).sizes.map(|size| #{ sku: `${row.sku}-${size}`, price: row.price * 100 })";
    world.run(&script(body)).await;
    assert_eq!(world.load.rows("SELECT * FROM t ORDER BY sku").await, ["A-M|1999", "A-S|1999"]);
    world.run(&script("row.price = (row.price ?? 0) * 100; row.remove(\"attrs\");")).await;
    assert_eq!(world.load.rows("SELECT * FROM t ORDER BY sku").await, ["A|1999", "B|7", "C|0"]);
}

#[tokio::test]
async fn a_script_is_stopped_before_it_reaches_outside_or_runs_away() {
    let world = with_json_source().await;
    for (body, word) in [
        ("loop {}", "Too many operations"),
        ("let s = \"x\"; loop { s += s; }", "too large"),
        ("fn f() { f() } f()", "overflow"),
        ("import \"other\" as other; row", "its transform"),
        ("sleep(1000);", "cannot sleep"),
        ("row.price = row.prize;", "prize"),
        ("row.price > 0", "must give a row"),
        ("parse_json(row.sku)", "row 1: the transform failed"),
    ] {
        world.refuses(&script(body), &[word]).await;
    }
}

#[tokio::test]
async fn a_closure_aggregates_what_a_parser_of_the_users_own_reads() {
    let world = World::new().await;
    world.load.sql("CREATE TABLE t (word VARCHAR(9), total INT)").await;
    world.write("log.txt", encoding_rs::GBK.encode("茶=2\n壶=1\n茶=3\n").0);
    let feed = world.feed("load.files: [{table: t, path: log.txt, charset: GBK, parser: pairs}]");
    let feed = feed.parser("pairs", |text| {
        text.lines().zip(1..).map(|(line, number)| {
            let line = line.map_err(|error| feed::Error::Other(error.into()))?;
            let (word, count) = line.split_once('=').unwrap();
            Ok(Row::new(number, [("word", word.into()), ("count", Value::Int(count.parse().unwrap()))]))
        })
    });
    let feed = feed.transform("t", |rows| {
        let totals = rows.try_fold(BTreeMap::new(), async |mut totals, row| {
            let Some(Value::Int(count)) = row.get("count") else { unreachable!() };
            *totals.entry(row.values[0].to_string()).or_insert(0) += count;
            Ok(totals)
        });
        let row =
            |(word, total): (String, i64)| Ok(Row::new(0, [("word", Value::Text(word)), ("total", total.into())]));
        stream::once(totals).map_ok(move |totals| stream::iter(totals).map(row)).try_flatten().boxed()
    });
    run(&feed).await.unwrap();
    assert_eq!(world.load.rows("SELECT * FROM t ORDER BY total").await, ["壶|1", "茶|5"]);

    world.write("log.txt", "a=1\nthe parser panics here\n");
    assert!(run(&feed).await.unwrap_err().contains("panicked"));
    assert_eq!(world.load.rows("SELECT COUNT(*) FROM t").await, ["2"]);
}

#[tokio::test]
async fn numbers_in_json_reach_a_script_exactly() {
    let world = with_json_source().await;
    world.load.sql("ALTER TABLE t MODIFY sku TEXT").await;
    world.run(&script(r#"let j = parse_json(`{"p": 19.99, "n": [1234567890.1234567891, 7, true]}`); #{ sku: j.n, price: j.p * 100 }"#)).await;
    assert_eq!(world.load.rows("SELECT DISTINCT * FROM t").await, ["[1234567890.1234567891,7,true]|1999"]);
}
