use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn bad_fields_are_named() {
    let shop = Shop::start().await;
    let account = json!({"login": "ada", "password": PASSWORD});
    let goods = json!({"sku": "k", "name": "Kettle", "price": 1});
    let sale = json!({"goods_id": shop.goods().await, "price": 1, "stock": 1,
        "starts_at": "2030-01-01T08:00:00+08:00", "ends_at": "9999-01-02T00:00:00Z"});
    for (path, good, field, bad_values) in [
        ("/api/accounts", &account, "login", json!([" ", 5, null, "a\u{0}b", "x".repeat(255)])),
        ("/api/accounts", &account, "password", json!(["short", "x".repeat(257), []])),
        ("/api/admin/sessions", &json!({}), "external_id", json!(["", null, "x".repeat(255)])),
        ("/api/admin/goods", &goods, "sku", json!(["", "x".repeat(65)])),
        ("/api/admin/goods", &goods, "name", json!(["", "茶".repeat(201)])),
        ("/api/admin/goods", &goods, "price", json!([-1, 1.5, "1", u64::MAX])),
        ("/api/admin/goods", &goods, "description", json!(["x".repeat(10_001)])),
        ("/api/admin/goods", &goods, "image_url", json!(["javascript:alert(1)"])),
        ("/api/admin/sales", &sale, "goods_id", json!([999, -1, u64::MAX])),
        ("/api/admin/sales", &sale, "stock", json!([-1, 100_000_001, 5e12])),
        ("/api/admin/sales", &sale, "max_per_buyer", json!([0, 10_001])),
        ("/api/admin/sales", &sale, "max_per_buyers", json!([2])),
        ("/api/admin/sales", &sale, "starts_at", json!(["tomorrow", "2030-01-01 08:00", "0001-01-01T00:00:00Z"])),
        ("/api/admin/sales", &sale, "ends_at", json!(["2030-01-01T00:00:00Z", "9999-12-31T23:59:59-10:00"])),
    ] {
        for bad in bad_values.as_array().unwrap() {
            let mut body = good.clone();
            body[field] = bad.clone();
            let answer = shop.admin.post(path, body).await;
            assert_eq!((answer.label().as_str(), &answer.body["field"]), ("400 invalid", &json!(field)), "{bad}");
            assert_eq!(answer.header("content-type"), "application/problem+json");
        }
    }
    assert_eq!(shop.admin.post("/api/admin/goods", json!({"sku": "k", "price": 1})).await.body["field"], "name");
    assert_eq!(shop.admin.post("/api/admin/sales", sale).await.expect(201)["starts_at"], "2030-01-01T00:00:00Z");
}

#[tokio::test]
async fn bad_requests_get_problem_documents() {
    let shop = Shop::start().await;
    shop.sale(1).await;
    for (path, label, field) in [
        ("/api/sales/abc", "400 invalid", json!("id")),
        ("/api/sales?limit=101", "400 invalid", json!("limit")),
        ("/api/sales?cursor=x", "400 invalid", json!("cursor")),
        ("/api/sales/1/result?wait=31", "400 invalid", json!("wait")),
        ("/api/sales/1/result?wait=NaN", "400 invalid", json!("wait")),
        ("/api/sales/9", "404 not_found", Value::Null),
        ("/api/sales/9/path", "404 not_found", Value::Null),
        ("/api/sales/18446744073709551615/result", "404 not_found", Value::Null),
        ("/api/orders/nonsense", "404 not_found", Value::Null),
        ("/api/admin/sales/9/orders.csv", "404 not_found", Value::Null),
        ("/api/nowhere", "404 not_found", Value::Null),
        ("/api/accounts", "405 method_not_allowed", Value::Null),
    ] {
        let answer = shop.admin.get(path).await;
        assert_eq!((answer.label().as_str(), &answer.body["field"]), (label, &field), "{path}");
    }
    for (content_type, body, label) in [
        ("application/json", json!(["root", PASSWORD]).to_string(), "400 invalid"),
        ("application/json", "{".to_string(), "400 invalid"),
        ("application/json", format!("\"{}\"", "x".repeat(70_000)), "413 too_large"),
        ("text/plain", json!({"login": "root", "password": PASSWORD}).to_string(), "400 invalid"),
    ] {
        let request = shop.anonymous(0).header("content-type", content_type).request(Method::POST, "/api/sessions");
        assert_eq!(Answer::of(request.body(body)).await.label(), label);
    }
    assert_eq!(shop.anonymous(0).bearer("nonsense").get("/api/orders").await.label(), "401 unauthenticated");
}
