use crate::world::*;

/// Takes the values through all three stages, and compares `shown` of them on both ends.
async fn arrive(sql_type: &str, values: &[&str], shown: &str) {
    let world = World::new().await;
    let create = format!("CREATE TABLE t (k INT PRIMARY KEY, v {sql_type} NULL)");
    let rows: Vec<String> =
        values.iter().chain(&["NULL"]).zip(0..).map(|(value, key)| format!("({key}, {value})")).collect();
    world.erp.sql(&format!("{create}; INSERT INTO t VALUES {}", rows.join(","))).await;
    world.live.sql(&create).await;
    let (select, count) = (format!("SELECT k, {shown} FROM t ORDER BY k"), rows.len() as u64);
    for changes in [[count, 0, 0, 0], [0, count, 0, 0]] {
        assert_eq!(world.changes(&pipeline("k", "")).await, changes, "{sql_type}");
        let sent = world.erp.rows(&select).await;
        assert_eq!((world.syn.rows(&select).await, world.live.rows(&select).await), (sent.clone(), sent), "{sql_type}");
        assert_eq!(world.changes(&pipeline("k", "")).await, [0; 4], "{sql_type}");
        // Each row takes its neighbour's value.
        world.erp.sql(&format!("UPDATE t SET k = k + 1 ORDER BY k DESC; UPDATE t SET k = 0 WHERE k = {count}")).await;
    }
}

#[tokio::test]
async fn zero_dates_stay_apart_from_null() {
    arrive("DATE", &["'0000-00-00'", "'2024-00-00'", "'9999-12-31'", "'0001-01-01'"], "v").await;
    arrive("DATETIME(6)", &["'0000-00-00 00:00:00'", "'2024-02-29 00:00:00'", "'2024-02-29 23:59:59.000001'"], "v")
        .await;
    arrive("TIMESTAMP(3)", &["'0000-00-00 00:00:00'", "'2038-01-19 03:14:07.999'"], "v").await;
    arrive("TIME(6)", &["'-838:59:59'", "'00:00:00'", "'-00:00:00.5'", "'100:01:02.000003'"], "v").await;
    arrive("YEAR", &["0", "1901", "2155"], "v").await;
}

#[tokio::test]
async fn numbers_keep_every_digit() {
    arrive("BIGINT UNSIGNED", &["18446744073709551615", "18446744073709551614", "0"], "v").await;
    arrive("BIGINT", &["-9223372036854775808", "9223372036854775807"], "v").await;
    arrive("TINYINT(1)", &["-128", "127"], "v").await;
    arrive("TINYINT(1) UNSIGNED", &["255", "0"], "v").await;
    arrive("MEDIUMINT", &["-8388608", "8388607"], "v").await;
    let (nines, tiny) = (format!("-{}.{}", "9".repeat(35), "9".repeat(30)), format!("0.{}1", "0".repeat(29)));
    arrive("DECIMAL(65, 30)", &[&nines, &tiny, "0"], "v").await;
    arrive("FLOAT", &["0.1", "16777215", "16777214", "3.4028234e38", "1.17549435e-38"], "v * 1e0").await;
    arrive("FLOAT(9, 2)", &["0.1", "1234567.25"], "v * 1e0").await;
    arrive("DOUBLE", &["0.1e0", "0.30000000000000004e0", "0.3e0", "1.7976931348623157e308", "5e-324"], "v").await;
}

#[tokio::test]
async fn blobs_bits_json_and_choices_arrive_as_they_are() {
    arrive("LONGBLOB", &["x'00ff275c0d0a1a'", "''", "REPEAT(x'fe00', 1000000)"], "SHA2(v, 256)").await;
    arrive("BINARY(3)", &["x'00'", "x'ff0020'"], "HEX(v)").await;
    arrive("BIT(64)", &["b'0'", "x'ffffffffffffffff'", "b'110001'"], "v + 0").await;
    arrive("JSON", &[r#"'{"a": [1, 2.5, null], "😀": "\\"é"}'"#, "'null'", "'\"A\"'", "'\"a\"'"], "v").await;
    arrive("ENUM('2', '1', '', 'it''s')", &["'1'", "'2'", "''", "'it''s'"], "v").await;
    arrive("SET('a', 'b')", &["'a,b'", "''", "'b'"], "v").await;
    arrive("POINT", &["POINT(1.5, -2)"], "HEX(v)").await;
}

#[tokio::test]
async fn text_keeps_its_bytes_and_a_change_of_case_or_trailing_space_is_a_change() {
    arrive("VARCHAR(20)", &["'😀'", "'😁'", "'a'", "'A'", "'A '", "''", "' '", "'\\\\''\\0?'"], "HEX(v)").await;
    arrive("TEXT COLLATE utf8mb4_bin", &["'é'", "'é '"], "HEX(v)").await;
    arrive("VARCHAR(20) CHARSET gbk", &["'秒杀'", "x'955c'"], "HEX(v)").await;
    arrive("VARCHAR(20) CHARSET latin1", &["'café €'", "x'818d'"], "HEX(v)").await;
}

#[tokio::test]
async fn text_is_converted_between_character_sets() {
    let world = World::new().await;
    world
        .erp
        .sql("CREATE TABLE t (k VARCHAR(9) CHARSET gbk, v TEXT CHARSET latin1); INSERT INTO t VALUES ('秒杀', 'café')")
        .await;
    world.live.sql("CREATE TABLE t (k VARCHAR(9), v TEXT)").await;
    world.run(&pipeline("k", "")).await;
    assert_eq!(world.live.rows("SELECT * FROM t").await, ["秒杀|café"]);
}

#[tokio::test]
async fn generated_columns_are_generated_and_reserved_words_are_names() {
    let world = World::new().await;
    let create = "CREATE TABLE `order` (`key` INT PRIMARY KEY, `from` INT, `a``b ?` INT, stored_one INT AS (`from` * 2) STORED, virtual_one INT AS (`key` + 1) VIRTUAL)";
    world.erp.sql(&format!("{create}; INSERT INTO `order` (`key`, `from`, `a``b ?`) VALUES (1, 2, 3)")).await;
    world.live.sql(create).await;
    let config = "syn.fromDB: [{db: ${db.erp}, tables: order}]
        load.simple: [{table: order, select: \"SELECT * FROM `order`\"}]
        update.tables: [{name: order, key: key}]";
    world.run(config).await;
    world.erp.sql("UPDATE `order` SET `from` = 5").await;
    assert_eq!(world.changes(config).await, [0, 1, 0, 0]);
    assert_eq!(world.live.rows("SELECT * FROM `order`").await, ["1|5|3|10|2"]);
}

#[tokio::test]
async fn keys_may_be_null_or_the_largest_integer_and_may_change_their_case() {
    let world = World::new().await;
    let create = "CREATE TABLE t (a BIGINT UNSIGNED, b VARCHAR(500), v INT)";
    world.live.sql(create).await;
    world.erp.sql(&format!("{create}; INSERT INTO t VALUES (18446744073709551615, 'x', 1), (18446744073709551614, 'x', 2), (NULL, 'x', 3), (NULL, NULL, 4)")).await;
    assert_eq!(world.changes(&pipeline("a, b", "")).await, [4, 0, 0, 0]);
    assert_eq!(world.changes(&pipeline("a, b", "")).await, [0; 4]);
    world.erp.sql("UPDATE t SET b = 'X' WHERE v = 1; UPDATE t SET v = 9 WHERE v = 4; DELETE FROM t WHERE v = 3").await;
    assert_eq!(world.changes(&pipeline("a, b", "")).await, [0, 2, 1, 0]);
    assert_eq!(world.live.rows("SELECT * FROM t ORDER BY v").await, world.erp.rows("SELECT * FROM t ORDER BY v").await);
}

#[tokio::test]
async fn keys_that_are_one_only_under_the_live_collation_are_an_error() {
    let world = World::new().await;
    world
        .erp
        .sql("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY); INSERT INTO t VALUES ('abc'), ('ABC')")
        .await;
    world.live.sql("CREATE TABLE t (k VARCHAR(9))").await;
    world.refuses(&pipeline("k", ""), &["k = \"abc\"", "k = \"ABC\"", "collation"]).await;
}

#[tokio::test]
async fn a_timestamp_is_the_same_moment_on_servers_in_different_zones() {
    let mut world = World::new().await;
    let far = devstack::Server::mysql_with(&world.folder.path().join("far"), &["--default-time-zone=+08:00"]).unwrap();
    (world.erp, world.load) = (Db::on(far.url()).await, Db::on(far.url()).await);
    let create = "CREATE TABLE t (k INT PRIMARY KEY, at TIMESTAMP NULL, wall DATETIME)";
    world
        .erp
        .sql(&format!(
            "{create}; SET time_zone = DEFAULT; INSERT INTO t VALUES (1, '2024-01-01 08:00', '2024-01-01 08:00')"
        ))
        .await;
    world.live.sql(create).await;
    world.run(&pipeline("k", "")).await;
    assert_eq!(world.live.rows("SELECT UNIX_TIMESTAMP(at), wall FROM t").await, ["1704067200|2024-01-01 08:00:00"]);
    assert_eq!(world.changes(&pipeline("k", "")).await, [0; 4]);
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_an_error_with_table_row_and_column() {
    let world = World::new().await;
    for (sql_type, good, bad) in [
        ("VARCHAR(3)", "'abc'", "'abcd'"),
        ("VARCHAR(3)", "'abc'", "'abc '"),
        ("VARCHAR(3) CHARSET gbk", "'秒'", "'😀'"),
        ("TINYTEXT", "'é'", "REPEAT('é', 200)"),
        ("TINYTEXT", "'é'", "CONCAT(REPEAT('é', 127), '    ')"),
        ("CHAR(3)", "'a'", "'a '"),
        ("TINYINT", "127", "128"),
        ("INT UNSIGNED", "1", "-1"),
        ("INT", "1.0", "1.5"),
        ("INT", "'1'", "'1x'"),
        ("INT NOT NULL", "1", "NULL"),
        ("DECIMAL(4, 2)", "1.250", "1.255"),
        ("DECIMAL(4, 2)", "99", "100"),
        ("FLOAT", "0.1", "16777217"),
        ("DOUBLE", "1", "9007199254740993"),
        ("BIT(2)", "3", "4"),
        ("YEAR", "2024", "24"),
        ("DATE", "'2024-02-29 00:00:00'", "'2024-02-29 00:00:01'"),
        ("DATE", "'2024-02-29'", "'2023-02-29'"),
        ("DATETIME", "'2024-01-01'", "'2024-01-01 00:00:00.5'"),
        ("TIME", "'10:00'", "'10:00:00.5'"),
        ("ENUM('a', 'b')", "'b'", "'2'"),
        ("ENUM('a', 'b')", "'b'", "'c'"),
        ("BINARY(2)", "'ab'", "'a'"),
        ("JSON", "'[]'", "'['"),
    ] {
        world.live.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (k INT, v {sql_type})")).await;
        let load =
            format!("load.simple: [{{table: t, select: \"SELECT 1 AS k, {good} AS v UNION ALL SELECT 2, {bad}\"}}]");
        world.load.sql("DROP TABLE IF EXISTS t, _feed_loaded_columns").await;
        world.refuses(&load, &["table `t`", "row 2, column `v`"]).await;
        world.load.sql(&format!("CREATE TABLE t AS SELECT 1 AS k, {good} AS v UNION ALL SELECT 2, {bad}")).await;
        world.refuses("update.tables: [{name: t, key: k}]", &["table `t`", "row 2 (k = 2), column `v`"]).await;
    }
}
