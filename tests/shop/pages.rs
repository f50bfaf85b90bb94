use std::time::{Duration, Instant};

use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::harness::*;

async fn form(client: &Client, path: &str, fields: &[(&str, &str)]) -> Answer {
    Answer::of(client.request(Method::POST, path).form(fields)).await
}

#[tokio::test]
async fn public_pages_are_the_same_for_everyone_cacheable_and_need_no_query_when_warm() {
    let shop = Shop::start().await;
    let (sale, buyer, stranger) = (shop.sale(5).await, shop.buyer(), shop.anonymous(1));
    let browser = shop.anonymous(0).header("cookie", &format!("seckill_session={}; language=zh-CN", buyer.token()));
    let paths = ["/".into(), format!("/sales/{sale}"), format!("/api/sales/{sale}")];
    let warm = crowd(&paths, async |path| stranger.get(path).await).await;
    shop.servers.sql("RENAME TABLE goods TO goods_away, sales TO sales_away").await;
    for (path, public) in paths.iter().zip(warm) {
        let personal = browser.get(path).await;
        assert_eq!((&personal.text, personal.header("set-cookie")), (&public.text, ""));
        assert_eq!(public.header("cache-control"), "public, max-age=0, s-maxage=1");
        assert_eq!(browser.header("if-none-match", public.header("etag")).get(path).await.status, 304);
    }
    let chinese = stranger.header("accept-language", "zh-CN").get("/").await;
    assert!(chinese.text.contains("好物限时抢") && chinese.header("vary").contains("Accept-Language"));
    assert!(chinese.header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!(browser.get("/orders").await.header("cache-control"), "no-store");

    let style = chinese.text.split('"').find(|part| part.ends_with("shop.css")).unwrap();
    let compressed = stranger.header("accept-encoding", "gzip, br").get(style).await;
    assert!(
        compressed.header("cache-control").contains("immutable") && compressed.header("content-encoding") == "gzip"
    );
    assert!(!stranger.get("/static/older/shop.css").await.header("cache-control").contains("immutable"));
}

#[tokio::test]
async fn names_and_descriptions_stay_text() {
    let (shop, markup) = (Setup::with(&[("SECKILL_SHOP_NAME", "<x-shop>")]).start().await, "\"'></textarea><x-bad>");
    let sale = shop.sale(5).await;
    let change = json!({"sku": markup, "name": markup, "description": markup, "image_url": format!("/{markup}")});
    shop.admin.patch("/api/admin/goods/1", change).await.expect(200);
    shop.anonymous(0).register(markup, PASSWORD).await.expect(201);
    let buyer = shop.anonymous(0).sign_in(markup, PASSWORD).await;
    let order = buyer.order(sale).await;
    form(&buyer, &format!("/orders/{order}"), &[("name", markup), ("phone", markup), ("address", markup)])
        .await
        .expect(303);
    let own = format!("/ /sales/1 /orders /orders/{order} /account");
    let console = format!(
        "/admin /admin/goods /admin/goods/1 /admin/sales/1 /admin/sales/new /admin/orders /admin/orders/{order} \
         /admin/accounts /admin/accounts/2 /admin/orders?q=%22%3E%3Cx-bad%3E"
    );
    for (client, path) in
        own.split(' ').map(|path| (&buyer, path)).chain(console.split(' ').map(|path| (&shop.admin, path)))
    {
        let page = client.get(path).await;
        assert!(page.status == 200 && page.text.contains("x-bad") && !page.text.contains("<x-"), "{path}");
    }
}

#[tokio::test]
async fn forms_refuse_other_sites_the_console_needs_an_admin_and_no_redirect_leaves_the_shop() {
    let shop = Shop::start().await;
    let (sale, visitor, buyer) = (shop.sale(5).await, shop.anonymous(0), shop.buyer());
    let credentials = [("login", "root"), ("password", PASSWORD)];
    let operator = visitor.header("cookie", &format!("seckill_session={}", shop.admin.token()));
    for path in ["/login", "/register", "/logout", "/account", "/orders/1/cancel", &format!("/admin/sales/{sale}")] {
        for (name, value) in [("sec-fetch-site", "same-site"), ("origin", "null")] {
            assert_eq!(form(&operator.header(name, value), path, &credentials).await.status, 403, "{path}");
        }
    }
    let console = "/admin /admin/sales/new /admin/sales/1 /admin/sales/1/edit /admin/sales/1/figures /admin/sales/1/books \
        /admin/goods /admin/goods/new /admin/goods/1 /admin/orders /admin/orders/1 /admin/refunds /admin/webhooks \
        /admin/accounts /admin/accounts/1";
    for path in console.split(' ') {
        assert!(visitor.get(path).await.header("location").starts_with("/login?next=%2Fadmin"), "{path}");
        assert_eq!(buyer.get(path).await.status, 403, "{path}");
        assert!([403, 405].contains(&form(&buyer, path, &[("action", "pause")]).await.status), "{path}");
    }
    for (next, expected) in [
        ("/sales/1%3Flang=en", "/sales/1?lang=en"),
        ("//elsewhere.example", "/"),
        ("/%5Celsewhere.example", "/"),
        ("/%09/elsewhere.example", "/"),
        ("https://elsewhere.example", "/"),
    ] {
        assert_eq!(form(&visitor, &format!("/login?next={next}"), &credentials).await.header("location"), expected);
        assert_eq!(visitor.get(&format!("/language/en?next={next}")).await.header("location"), expected);
    }
    assert!(visitor.get("/sales/abc").await.text.contains("Nothing here"));
}

#[tokio::test]
async fn the_dashboard_counts_refusals_over_all_nodes_and_shows_the_backlog() {
    let shop = Setup::without_worker().start().await;
    let (sale, buyers) = (shop.sale(1).await, shop.buyers(8));
    buyers[0].buy(sale).await.expect(202);
    crowd(&buyers[1..], async |buyer| buyer.buy(sale).await.expect(409)).await;
    let shows = async |text: &str| shop.admin.get(&format!("/admin/sales/{sale}/figures")).await.text.contains(text);
    for text in ["<dt>Sold out</dt><dd>7</dd>", "id=\"queued\">1<", "over all sales: 1<"] {
        within(3.0, text, async || shows(text).await).await;
    }
}

#[tokio::test]
async fn a_stale_form_changes_only_what_was_edited_in_it() {
    let shop = Shop::start().await;
    let (sale, path) = (shop.sale(5).await, "/admin/sales/1/edit");
    let shown = shop.admin.get(path).await.text;
    let hidden = shown.split("name=\"was_").skip(1).map(|rest| rest.split('"').collect::<Vec<_>>());
    let mut fields: Vec<(String, &str)> =
        hidden.flat_map(|parts| ["was_", ""].map(|start| (format!("{start}{}", parts[0]), parts[2]))).collect();
    fields.iter_mut().find(|(name, _)| name == "pay_within_seconds").unwrap().1 = "60";
    shop.change(sale, json!({"price": 9900, "ends_at": from_now(-1.0)})).await.expect(200);

    let expired = shop.anonymous(0).header("referer", &format!("http://shop.example{path}"));
    assert_eq!(
        form(&expired, path, &[]).await.header("location"),
        "/login?next=%2Fadmin%2Fsales%2F1%2Fedit&done=nothing"
    );
    Answer::of(shop.admin.request(Method::POST, path).form(&fields)).await.expect(303);
    let saved = shop.admin.get("/api/sales/1").await.body;
    assert_eq!(
        [&saved["state"], &saved["price"], &saved["pay_within_seconds"]],
        [&json!("ended"), &json!(9900), &json!(60)]
    );
}

async fn read_until(socket: &mut TcpStream, wanted: &str) {
    let mut received = Vec::new();
    while !String::from_utf8_lossy(&received).contains(wanted) {
        received.reserve(1024);
        assert!(socket.read_buf(&mut received).await.unwrap() > 0, "closed before {wanted}");
    }
}

#[tokio::test]
async fn ten_thousand_open_pages_fit_in_300_mb_and_stop_neither_a_sale_nor_a_shutdown() {
    let mut shop = Shop::start().await;
    let (sale, buyer, port) = (shop.sale(1).await, shop.buyer(), shop.nodes[0].port);
    let open = async |_: &()| {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        socket.write_all(format!("GET /sales/{sale}/live HTTP/1.1\r\nhost: shop\r\n\r\n").as_bytes()).await.unwrap();
        read_until(&mut socket, "\"state\":\"open\"").await;
        socket
    };
    let mut pages = crowd(&[(); 10_000], open).await;
    buyer.order(sale).await;
    let told = futures_util::future::join_all(pages.iter_mut().map(|page| read_until(page, "\"mayReturn\":true")));
    tokio::time::timeout(Duration::from_secs(60), told).await.unwrap();
    let megabytes = shop.nodes[0].process.peak_memory_bytes() / 1_000_000;
    println!("10,000 open pages: {megabytes} MB");
    assert!(megabytes < 300, "{megabytes} MB");

    let asked = Instant::now();
    assert!(shop.nodes[0].process.stop().unwrap().success());
    assert!(!shop.log().contains("are cut"), "stopping took {:?}", asked.elapsed());
}

#[tokio::test]
async fn a_large_sales_dashboard_answers_before_its_count_and_then_follows_it() {
    let shop = Shop::start().await;
    shop.servers.sql(&format!("SET @size = 101000;\n{}", include_str!("../../loadtest/shop.sql"))).await;
    let shows = async |text: &str| shop.admin.get("/admin/sales/1011/figures").await.text.contains(text);
    assert!(shows("id=\"unpaid\">…<").await);
    within(20.0, "the count", async || shows("id=\"unpaid\">20,200<").await).await;
    shop.admin.act("/api/admin/orders/1011000000002/mark-paid").await.expect(200);
    within(20.0, "the next count", async || shows("id=\"paid\">25,251<").await).await;
}
