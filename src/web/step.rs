//! Path, buy and result, in either protocol. A crowd makes these three requests, and the router with its layers would be a
//! quarter of their cost, so they are told apart here.

use std::time::Duration;

use axum::http::Method;

use super::{PurchaseLimits, access_limit::AccessLimit};
use crate::{
    domain::{BuyerState, Money, SaleId, Units},
    shop::{Error, Result, Shop, Token},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Path,
    Buy,
    Result,
}

/// What the path of a step's URL says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target<'a> {
    pub step: Step,
    /// `None` in the classic protocol, which has it in a field.
    pub sale: Option<&'a str>,
    /// Empty but in a buy.
    pub buy_path: &'a str,
}

/// A step as it was asked for. It borrows nothing, so the connection reuses the request's buffer while this waits.
pub struct Call {
    pub sale: SaleId,
    pub token: Result<Token>,
    pub wish: Wish,
}

pub enum Wish {
    Path { proof: Option<String> },
    Buy { path: String, quantity: Units, price: Option<Money> },
    Result { wait: Duration },
}

pub enum Reply {
    Path(String),
    Queued,
    Result(Option<BuyerState>),
}

impl Step {
    pub fn takes(self, method: &Method) -> bool {
        if self == Self::Buy { method == Method::POST } else { method == Method::GET || method == Method::HEAD }
    }

    pub fn methods(self) -> &'static str {
        if self == Self::Buy { "POST" } else { "GET,HEAD" }
    }
}

impl<'a> Target<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        let (sale, rest) = match path.strip_prefix("/api/sales/") {
            Some(rest) => rest.split_once('/').map(|(sale, rest)| (Some(sale), rest))?,
            None => (None, path.strip_prefix("/miaosha/")?),
        };
        let (step, buy_path) = match (rest, sale) {
            ("path", _) => (Step::Path, ""),
            ("result", _) => (Step::Result, ""),
            (_, Some(_)) => (Step::Buy, rest.strip_prefix("buy/")?),
            (_, None) => (Step::Buy, rest.strip_suffix("/do_miaosha")?),
        };
        (!buy_path.contains('/')).then_some(Self { step, sale, buy_path })
    }
}

impl Call {
    /// Most of a crowd loses, so the sale speaks before the session is looked at.
    pub async fn run(self, shop: &Shop, limits: &PurchaseLimits) -> Result<Reply> {
        let (Self { sale, token, wish }, purchases) = (&self, &shop.purchases);
        let buyer = async |limit: &AccessLimit| Result::<_>::Ok(limit.admit_holder(token.clone()?).await?.account_id);
        let running = async {
            match wish {
                Wish::Path { proof } => {
                    let open = purchases.open(*sale).await?;
                    purchases.path(&open, buyer(&limits.path).await?, proof.as_deref()).await.map(Reply::Path)
                }
                Wish::Buy { path, quantity, price } => {
                    let open = purchases.open(*sale).await?;
                    purchases.buy(&open, buyer(&limits.buy).await?, path, *quantity, *price).await?;
                    Ok(Reply::Queued)
                }
                Wish::Result { wait } => {
                    shop.results.get(*sale, buyer(&limits.result).await?, *wait).await.map(Reply::Result)
                }
            }
        };
        // A poll that finds a server away has been refused nothing.
        let counts = |error: &Error| !matches!((wish, error), (Wish::Result { .. }, Error::Unavailable));
        running.await.inspect_err(|error| {
            if counts(error) {
                shop.refusals.count(*sale, error);
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_steps_own_paths_are_taken_from_the_router() {
        for (path, step, sale, buy_path) in [
            ("/api/sales/7/path", Step::Path, Some("7"), ""),
            ("/api/sales/x/result", Step::Result, Some("x"), ""),
            ("/api/sales/7/buy/path", Step::Buy, Some("7"), "path"),
            ("/miaosha/path", Step::Path, None, ""),
            ("/miaosha/result", Step::Result, None, ""),
            ("/miaosha/path/do_miaosha", Step::Buy, None, "path"),
        ] {
            assert_eq!(Target::of(path), Some(Target { step, sale, buy_path }));
        }
        for path in
            ["/api/sales/7", "/api/sales/7/entry", "/api/sales/7/path/", "/api/sales/7/buy/a/b", "/miaosha/buy/a"]
        {
            assert_eq!(Target::of(path), None, "{path}");
        }
    }
}
