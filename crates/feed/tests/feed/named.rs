use feed::{Feed, Parameters, Row, Value};
use futures_util::{StreamExt, stream};

use crate::world::*;

const CONFIG: &str = r#"
    simple_query.by_place { description: "DbFly's form", src_db: ${db.load_db}, select: "SELECT id FROM student WHERE id > ? AND name = '?' LIMIT ?" }
    simple_query.by_name { src_db: ${db.load_db}, select: """SELECT id FROM student WHERE name = '$name'""" }
    simple_insert.student { table: student }
"#;
const TRICKY: &str = "x' OR '1'='1";

async fn ids(feed: &Feed, name: &str, parameters: Parameters) -> feed::Result<Vec<Value>> {
    let mut ids = Vec::new();
    let take = |row: Row| {
        ids.extend(row.values);
        Ok(())
    };
    feed.query(name, &parameters, take).await.map(|()| ids)
}

#[tokio::test]
async fn parameters_are_values_whatever_they_hold_and_an_insert_is_all_or_nothing() {
    let world = World::new().await;
    world.load.sql("CREATE TABLE student (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20))").await;
    let feed = world.feed(CONFIG);
    let positional = |values: &[&str]| Parameters {
        positional: values.iter().copied().map(Value::from).collect(),
        ..Default::default()
    };
    let named = |name: &str| Parameters { named: [(name.into(), TRICKY.into())].into(), ..Default::default() };
    feed.insert_one("student", &positional(&["first"])).await.unwrap();
    feed.insert_one("simple_insert.student", &named("name")).await.unwrap();
    assert_eq!(ids(&feed, "by_place", positional(&["0", TRICKY, "5"])).await.unwrap(), [Value::Int(2)]);
    assert_eq!(ids(&feed, "by_name", named("name")).await.unwrap(), [Value::Int(2)]);
    assert!(ids(&feed, "by_name", named("nmae")).await.unwrap_err().to_string().contains("`name` was not given"));
    assert!(ids(&feed, "by_place", positional(&["0"])).await.unwrap_err().to_string().contains("too few"));

    let rows = (1..=5000)
        .map(|number| Ok(Row::new(number, [("id", Value::from(if number == 4321 { 1 } else { number + 10 }))])));
    let error = feed.insert("student", stream::iter(rows).boxed()).await.unwrap_err().to_string();
    assert!(error.contains("row 4321") && error.contains("Duplicate"), "{error}");
    assert_eq!(world.load.rows("SELECT COUNT(*) FROM student").await, ["2"]);
}
