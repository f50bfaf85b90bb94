//! The demo shop of `seckill dev`.

use std::time::Duration;

use time::OffsetDateTime;

use crate::{
    domain::{Goods, GoodsId, Login, Money, Password, Role, Rules, SaleState, Terms, Units},
    shop::{Error, Shop},
};

pub const PASSWORD: &str = "seckill-demo";
const SALE_LENGTH: Duration = Duration::from_secs(86_400);

struct Demo {
    /// Names its SKU and its drawing.
    slug: &'static str,
    name: &'static str,
    description: &'static str,
    list_price: u64,
    price: u64,
    stock: u32,
    opens_in_s: u64,
}

#[rustfmt::skip]
const DEMOS: [Demo; 6] = [
    Demo { slug: "kettle", name: "Gooseneck kettle", list_price: 7900, price: 2900, stock: 100, opens_in_s: 0,
        description: "A slow, steady pour for filter coffee. Holds 0.9 litres, with a walnut handle that stays cool." },
    Demo { slug: "lamp", name: "Folding desk lamp", list_price: 12_900, price: 4900, stock: 20, opens_in_s: 120,
        description: "Three joints and a warm, dimmable light. Folds flat when the desk is needed for other things." },
    Demo { slug: "headphones", name: "Over-ear headphones", list_price: 24_900, price: 9900, stock: 1000, opens_in_s: 0,
        description: "Forty hours on a charge, with cushions that you can replace." },
    Demo { slug: "backpack", name: "Roll-top backpack", list_price: 11_000, price: 5500, stock: 3, opens_in_s: 0,
        description: "Waxed canvas, 22 litres, and a padded sleeve for a laptop." },
    Demo { slug: "camera", name: "Instant camera", list_price: 9900, price: 3900, stock: 250, opens_in_s: 3600,
        description: "Point, press, and wait a minute. Comes with ten sheets of film." },
    Demo { slug: "teapot", name: "Stoneware teapot", list_price: 5400, price: 1900, stock: 60, opens_in_s: 7200,
        description: "Glazed in celadon green, with a fine steel strainer. Pours four cups." },
];

/// Adds what is missing, so that some sales are always open or about to open.
pub async fn add(shop: &Shop) -> Result<(), Error> {
    for (login, role) in [("admin", Role::Admin), ("buyer", Role::Buyer)] {
        match shop.accounts.register(&Login::new(login)?, &Password::new(PASSWORD), role).await {
            Ok(_) | Err(Error::LoginTaken) => {}
            Err(error) => return Err(error),
        }
    }
    let existing = shop.catalogue.sales(u64::MAX, 100).await?.items;
    for demo in DEMOS {
        let sku = format!("DEMO-{}", demo.slug.to_uppercase());
        if existing.iter().any(|sale| sale.goods.sku == sku && sale.state != SaleState::Ended) {
            continue;
        }
        let goods = match shop.catalogue.goods_with_sku(&sku).await? {
            Some(goods) => goods,
            None => shop.catalogue.add_goods(demo.goods(sku)).await?,
        };
        let starts_at = OffsetDateTime::now_utc() + Duration::from_secs(demo.opens_in_s);
        let (price, stock, ends_at) = (Money(demo.price), Units(demo.stock), starts_at + SALE_LENGTH);
        let terms =
            Terms { price, stock, max_per_buyer: Units(2), starts_at, ends_at, paused: false, rules: Rules::default() };
        shop.catalogue.add_sale(goods.id, terms, None).await?;
    }
    Ok(())
}

impl Demo {
    fn goods(&self, sku: String) -> Goods {
        Goods {
            id: GoodsId::default(),
            sku,
            name: self.name.into(),
            price: Money(self.list_price),
            description: Some(self.description.into()),
            image_url: Some(crate::web::asset_url(&format!("demo-{}.svg", self.slug))),
        }
    }
}
