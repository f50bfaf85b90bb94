use reqwest::Method;

use crate::harness::*;

async fn form(client: &Client, path: &str, fields: &[(&str, &str)]) -> Value {
    Answer::of(client.request(Method::POST, path).form(fields)).await.expect(200)
}

#[tokio::test]
async fn a_classic_client_buys_with_a_token_cookie_or_form_field() {
    let shop = Setup { no_worker: true, ..Setup::with(&[("RUST_LOG", "trace")]) }.start().await;
    let (sale, buyer) = (shop.sale(5).await.to_string(), shop.buyer());
    let client = shop.anonymous(0).header("cookie", &format!("token={}", buyer.token()));
    let result = async || client.get(&format!("/miaosha/result?goodsId={sale}")).await.expect(200)["data"].clone();
    assert_eq!(result().await, -1);

    let path =
        shop.anonymous(0).get(&format!("/miaosha/path?goodsId={sale}&token={}", buyer.token())).await.expect(200);
    let buy = format!("/miaosha/{}/do_miaosha", path["data"].as_str().unwrap());
    let bought = form(&shop.anonymous(1), &buy, &[("goodsId", &sale), ("token", buyer.token())]).await;
    assert_eq!(bought, json!({"code": 0, "msg": "success", "data": 0}));
    assert_eq!(result().await, 0);
    assert_eq!(form(&client, &buy, &[("goodsId", &sale)]).await["code"], 500_501);

    let _worker = shop.spawn(&["worker"]);
    let order = buyer.settled(sale.parse().unwrap()).await;
    assert_eq!(result().await.to_string(), order["order_id"].as_str().unwrap());
    for secret in [buyer.token(), shop.admin.token(), PASSWORD].into_iter().chain(shop.servers.passwords()) {
        assert!(!shop.log().contains(secret));
    }
}

#[tokio::test]
async fn classic_refusals_are_http_200_with_their_codes() {
    let shop = Setup::with(&[("SECKILL_LIMIT_PATH", "2/1m")]).start().await;
    let (open, empty, buyer) = (shop.sale(5).await, shop.sale(0).await, shop.buyer());
    let paused = shop.sale_with(json!({"paused": true})).await;
    let path = async |client: &Client, query: String| client.get(&format!("/miaosha/path?{query}")).await.expect(200);
    for (query, code) in [
        (String::new(), 500_101),
        ("goodsId=abc".into(), 500_101),
        ("goodsId=999".into(), 500_101),
        (format!("goodsId={empty}"), 500_500),
        (format!("goodsId={paused}"), 500_502),
        (format!("goodsId={open}"), 0),
    ] {
        assert_eq!(path(&buyer, query).await["code"], code);
    }
    assert_eq!(path(&shop.anonymous(0), format!("goodsId={open}")).await["code"], 500_210);
    assert_eq!(form(&buyer, &format!("/miaosha/guess/do_miaosha?goodsId={open}"), &[]).await["code"], 500_102);
    // The API and this protocol count together.
    buyer.path(open).await;
    assert_eq!(path(&buyer, format!("goodsId={open}")).await["code"], 500_104);
}
