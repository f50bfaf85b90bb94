use std::process::{Command, Stdio};

use crate::harness::*;

/// The example's folder, with databases of this test's own.
async fn example(shop: &mut Shop) -> (String, String) {
    let (database, folder) = (shop.servers.settings()[0].1.clone(), shop.folder.path().to_owned());
    let (server, own) = database.rsplit_once('/').unwrap();
    let renamed = |text: &str| text.replace("feed_", &format!("{own}_")).replace(" erp;", &format!(" {own}_erp;"));
    let schema =
        renamed(include_str!("../../examples/feed/erp.sql")).replace("DATABASE erp", &format!("DATABASE {own}_erp"));
    shop.servers.sql(&format!("{schema}; USE {own}").replace(";\n;", ";")).await;
    let config = renamed(include_str!("../../examples/feed/feed.conf")).replace("/erp", &format!("/{own}_erp"));
    std::fs::write(folder.join("feed.conf"), config).unwrap();
    std::fs::write(folder.join("supplement.csv"), include_bytes!("../../examples/feed/supplement.csv")).unwrap();
    shop.set("MYSQL_SERVER", server);
    (folder.join("feed.conf").to_str().unwrap().into(), own.into())
}

fn feed(shop: &Shop, arguments: &[&str]) -> String {
    let output = shop.run(&[&["feed"], arguments].concat(), "");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_example_fills_the_shop_shows_changes_within_two_seconds_and_keeps_goods_that_have_sales() {
    let mut shop = Shop::start().await;
    let (by_hand, (config, own)) = (shop.goods().await, example(&mut shop).await);
    assert!(feed(&shop, &["run", &config, "--dry-run"]).contains("+ sku = \"ERP-1001-S\""));
    assert!(feed(&shop, &["run", &config]).contains("update goods: 7 added, 0 changed, 0 deleted"));
    assert_eq!(
        feed(&shop, &["query", &config, "price_of", "-p", "sku=ERP-00417"]),
        "{\"name\":\"Espresso machine\",\"price\":124900}\n"
    );

    let pan = shop.servers.number("SELECT id FROM goods WHERE sku = 'ERP-1002'").await;
    let sale = shop.sale_with(json!({"goods_id": pan})).await;
    let shown = async |node: usize| shop.anonymous(node).get(&format!("/api/sales/{sale}")).await.body["goods"].clone();
    assert_eq!((&shown(0).await["price"], &shown(1).await["description"]), (&json!(5400), &json!("Cast iron")));
    shop.servers.sql(&format!("UPDATE {own}_erp.article, {own}_erp.price SET title = 'Skillet', gross = 49.99 WHERE id = 2 AND article_id = 2")).await;
    feed(&shop, &["run", &config]);
    within(2.0, "both nodes", async || {
        [shown(0).await, shown(1).await].iter().all(|goods| goods["name"] == "Skillet" && goods["price"] == 4999)
    })
    .await;

    shop.servers.sql(&format!("UPDATE {own}_erp.article SET discontinued = id > 1")).await;
    assert!(feed(&shop, &["run", &config]).contains("0 added, 0 changed, 1 deleted"));
    assert_eq!(shop.servers.number(&format!("SELECT COUNT(*) FROM goods WHERE id IN ({pan}, {by_hand})")).await, 2);
}

#[tokio::test]
async fn a_run_that_is_killed_at_any_moment_leaves_the_live_table_old_or_new_and_the_next_cleans_up() {
    let mut shop = Setup::without_worker().start().await;
    let (config, own) = example(&mut shop).await;
    let rows: Vec<String> = (10..4000).map(|id| format!("({id}, 'N{id}', 'old')")).collect();
    shop.servers.sql(&format!("INSERT INTO {own}_erp.article (id, number, title) VALUES {}", rows.join(","))).await;
    shop.servers.sql(&format!("INSERT INTO {own}_erp.price SELECT id, 1 FROM {own}_erp.article WHERE id >= 10")).await;
    let began = std::time::Instant::now();
    feed(&shop, &["run", &config]);
    let whole_run = began.elapsed();

    for round in 1..=12 {
        shop.servers.sql(&format!("UPDATE {own}_erp.article SET title = 'round {round}' WHERE id >= 10")).await;
        let mut command: Command = shop.command(&["feed", "run", &config]);
        let mut run = command.stdout(Stdio::null()).spawn().unwrap();
        tokio::time::sleep(whole_run * round / 12).await;
        run.kill().unwrap();
        run.wait().unwrap();
        let versions = "SELECT COUNT(DISTINCT name) * 10000 + COUNT(*) FROM goods WHERE price = 100";
        assert_eq!(shop.servers.number(versions).await, 13_990, "round {round}");
    }
    within(30.0, "a run", async || shop.run(&["feed", "run", &config], "").status.success()).await;
    assert_eq!(shop.servers.number("SELECT COUNT(*) FROM goods WHERE name = 'round 12'").await, 3990);
    let leftovers = format!(
        "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema LIKE '{own}%' AND table_name LIKE '%staged%'"
    );
    assert_eq!(shop.servers.number(&leftovers).await, 0);
}

#[tokio::test]
async fn on_an_interval_a_run_that_fails_is_followed_by_the_next() {
    let mut shop = Setup::without_worker().start().await;
    let (config, own) = example(&mut shop).await;
    shop.servers.sql(&format!("RENAME TABLE {own}_erp.price TO {own}_erp.away")).await;
    let command = shop.command(&["feed", "run", &config, "--every", "1s"]);
    let mut repeating = devstack::Process::spawn(command, &shop.folder.path().join("log"), None).unwrap();
    within(20.0, "a failure", async || shop.log().contains("table `price`")).await;
    shop.servers.sql(&format!("RENAME TABLE {own}_erp.away TO {own}_erp.price")).await;
    within(20.0, "the goods", async || shop.servers.number("SELECT COUNT(*) FROM goods").await == 7).await;
    assert!(repeating.stop().unwrap().success());
}

async fn upload(client: &Client, path: &str, fields: &[(&str, &[u8])]) -> Answer {
    let part = |(name, value): &(&str, &[u8])| {
        [format!("--cut\r\ncontent-disposition: form-data; name=\"{name}\"\r\n\r\n").as_bytes(), value, b"\r\n"]
            .concat()
    };
    let body: Vec<u8> = fields.iter().flat_map(part).chain(*b"--cut--\r\n").collect();
    Answer::of(
        client
            .request(reqwest::Method::POST, path)
            .header("content-type", "multipart/form-data; boundary=cut")
            .body(body),
    )
    .await
}

#[tokio::test]
async fn the_console_lists_a_files_errors_by_row_and_imports_only_on_confirmation() {
    let shop = Shop::start().await;
    let goods = json!({"sku": "A-1", "name": "Kettle", "price": 100, "description": "Kept"});
    shop.admin.post("/api/admin/goods", goods).await.expect(201);
    let preview = async |file: &[u8]| upload(&shop.admin, "/admin/goods/import", &[("file", file)]).await;

    let refused = preview("sku,name,price\nB,b,1\nb,c,2\nC,,3\nD,d,free\nE,e,1.234\nF,f\nG,g,-1\n".as_bytes()).await;
    for words in [
        "Row 3:</b> Row 2 has the same SKU",
        "Row 4:</b> Name",
        "Row 5:",
        "Row 6:</b> It is not clear",
        "Row 7:",
        "Row 8:",
    ] {
        assert!(
            refused.status == 400 && refused.text.contains(words) && !refused.text.contains("/confirm"),
            "{words}: {}",
            refused.text
        );
    }
    assert!(preview(b"sku,name,price\nB,\xc3\xeb,1\n").await.text.contains("Line 2 is not in the chosen encoding"));
    assert!(
        preview("sku\n".chars().chain("A\n".repeat(50_001).chars()).collect::<String>().as_bytes())
            .await
            .text
            .contains("50,000 rows")
    );

    let shown = preview("货号;名称;价格;库存\na-1;Kettle;1.299,50;3\n007;<b>Pot</b>;12;4\n".as_bytes()).await;
    assert!(
        shown.text.contains("<del>$1.00</del> → $1,299.50")
            && shown.text.contains("库存")
            && !shown.text.contains("<b>Pot"),
        "{}",
        shown.text
    );
    assert_eq!(shop.servers.number("SELECT SUM(price) FROM goods").await, 100);
    let rows = shown.text.split("name=\"rows\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    let rows = rows.replace("&#34;", "\"").replace("&#60;", "<").replace("&#62;", ">");
    shop.admin.patch("/api/admin/goods/1", json!({"name": "Renamed meanwhile"})).await.expect(200);
    let confirm = async |client: &Client| {
        upload(client, "/admin/goods/import/confirm", &[("rows", rows.as_bytes())]).await.status
    };
    assert_eq!((confirm(&shop.buyer()).await, confirm(&shop.admin.on(&shop.nodes[1])).await), (403, 303));
    let all: Vec<(String, String, u64, Option<String>)> =
        sqlx::query_as("SELECT sku, name, price, description FROM goods ORDER BY id")
            .fetch_all(&shop.servers.db)
            .await
            .unwrap();
    assert_eq!(
        all,
        [
            ("A-1".into(), "Renamed meanwhile".into(), 129_950, Some("Kept".into())),
            ("007".into(), "<b>Pot</b>".into(), 1200, None)
        ]
    );
}

#[tokio::test]
async fn a_stale_goods_form_does_not_undo_a_later_change() {
    let shop = Shop::start().await;
    let path = format!("/admin/goods/{}", shop.goods().await);
    let patch = async |change| shop.admin.patch(&format!("/api{path}"), change).await.expect(200);
    patch(json!({"description": "two\nlines"})).await;
    let shown = shop.admin.get(&path).await.text;
    let hidden = shown.split("name=\"was_").skip(1).map(|rest| rest.split('"').collect::<Vec<_>>());
    let mut fields: Vec<(String, String)> = hidden
        .flat_map(|parts| ["was_", ""].map(|start| (format!("{start}{}", parts[0]), parts[2].replace('\n', "\r\n"))))
        .collect();
    fields.iter_mut().find(|(name, _)| name == "name").unwrap().1 = "Urn".into();
    patch(json!({"price": 1, "description": "newer"})).await;

    let fields: Vec<(&str, &[u8])> = fields.iter().map(|(name, value)| (&**name, value.as_bytes())).collect();
    assert_eq!(upload(&shop.admin, &path, &fields).await.status, 303);
    let goods = shop.admin.get(&format!("/api{path}")).await.expect(200);
    assert_eq!(json!([goods["name"], goods["price"], goods["description"]]), json!(["Urn", 1, "newer"]));
}
