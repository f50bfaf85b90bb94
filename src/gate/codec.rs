//! Between the gate's text, which `common.lua` describes, and the domain's types.

use redis_link::redis::{ErrorKind, RedisError, RedisResult, ScriptInvocation};
use time::OffsetDateTime;

use super::{Head, News, Verdict};
use crate::domain::{
    AccountId, Batch, BatchId, BuyerState, Mode, Money, OrderId, Outcome, Refusal, Rules, SaleId, Shortage, Terms,
    Units, unix_ms,
};

const NO_TIME: i64 = -1;
/// The largest sequence number that Lua can hold.
const NEVER: u64 = 1 << 53;

fn damaged(part: &'static str) -> RedisError {
    (ErrorKind::UnexpectedReturnType, "a gate is damaged; `seckill audit --repair` rebuilds it", part.to_string())
        .into()
}

fn moment(unix_ms: i64) -> RedisResult<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp_nanos(i128::from(unix_ms) * 1_000_000).map_err(|_| damaged("time"))
}

pub fn head(numbers: [i64; 15]) -> RedisResult<Head> {
    let [
        now,
        batches,
        seq,
        version,
        held,
        price,
        stock,
        max_per_buyer,
        starts_at,
        ends_at,
        paused,
        rules @ ..,
        shut_until,
    ] = numbers;
    let [draw, challenge, accounts_before] = rules;
    let units = |count: i64| Units(count.clamp(0, u32::MAX.into()) as u32);
    let terms = Terms {
        price: Money(price as u64),
        stock: units(stock),
        max_per_buyer: units(max_per_buyer),
        starts_at: moment(starts_at)?,
        ends_at: moment(ends_at)?,
        paused: paused == 1,
        rules: Rules {
            mode: if draw == 1 { Mode::Draw } else { Mode::Race },
            challenge: challenge as u32,
            accounts_before: (accounts_before != NO_TIME).then(|| moment(accounts_before)).transpose()?,
        },
    };
    let lowering = version % 2 == 1;
    Ok(Head {
        now: moment(now)?,
        terms,
        held: units(held),
        batches: batches as u64,
        seq: seq as u64,
        lowering,
        is_shut: seq < shut_until,
    })
}

pub fn push_terms(script: &mut ScriptInvocation<'_>, terms: &Terms, shut_until: Option<u64>) {
    script.arg(terms.price.0).arg(terms.stock.0).arg(terms.max_per_buyer.0);
    script.arg(unix_ms(terms.starts_at)).arg(unix_ms(terms.ends_at)).arg(terms.paused);
    let Rules { mode, challenge, accounts_before } = terms.rules;
    script
        .arg(mode == Mode::Draw)
        .arg(challenge)
        .arg(accounts_before.map_or(NO_TIME, unix_ms))
        .arg(shut_until.unwrap_or(NEVER));
}

pub fn verdict(letter: u8) -> RedisResult<Verdict> {
    Ok(match letter {
        b'A' => Verdict::Accepted,
        b'Q' => Verdict::OverMaxPerBuyer,
        b'N' => Verdict::Refused(Refusal::NotStarted),
        b'E' => Verdict::Refused(Refusal::Ended),
        b'P' => Verdict::Refused(Refusal::Paused),
        b'S' => Verdict::Refused(Refusal::SoldOut),
        b'B' => Verdict::Refused(Refusal::AlreadyBought),
        b'C' => Verdict::Refused(Refusal::PriceChanged),
        b'L' => Verdict::Refused(Refusal::NotEnoughLeft),
        _ => return Err(damaged("verdict")),
    })
}

pub fn batch(entry: &str) -> RedisResult<Batch> {
    serde_json::from_str(entry).map_err(|_| damaged("outbox entry"))
}

pub fn state(text: &str) -> RedisResult<BuyerState> {
    let parse = || {
        let (kind, rest) = text.split_at_checked(1)?;
        let (units, rest) = rest.split_once(':')?;
        let units = Units(units.parse().ok()?);
        match (kind, rest.split_once(':')) {
            ("q", None) => Some(BuyerState::Queued { quantity: units }),
            ("o", None) => Some(BuyerState::Ordered { order: OrderId(rest.parse().ok()?), held: units }),
            ("r", Some((reason, batch))) => {
                Some(BuyerState::Rejected { batch: BatchId(batch.parse().ok()?), reason: Shortage::from_word(reason)? })
            }
            _ => None,
        }
    };
    parse().ok_or_else(|| damaged("buyer"))
}

/// `None` for a state that only one of ledger and gate has.
pub fn state_text(state: BuyerState) -> Option<String> {
    match state {
        BuyerState::Queued { .. } | BuyerState::Waiting { .. } | BuyerState::Entered | BuyerState::Missed => None,
        BuyerState::Ordered { order, held } => Some(format!("o{held}:{order}")),
        BuyerState::Rejected { batch, reason } => Some(format!("r0:{}:{batch}", reason.word())),
    }
}

pub fn news_of_orders(sale: SaleId, outcomes: &[Outcome]) -> String {
    let order = |&(buyer, state): &Outcome| match state {
        BuyerState::Ordered { order, .. } => Some((buyer, order.0)),
        _ => None,
    };
    let orders: Vec<(AccountId, u64)> = outcomes.iter().filter_map(order).collect();
    format!("ordered {}", serde_json::to_string(&(sale, orders)).expect("numbers are plain data"))
}

pub fn news(message: &[u8]) -> Option<News<'_>> {
    match str::from_utf8(message).ok()?.split_once(' ')? {
        ("changed", sale) => Some(News::Changed(SaleId(sale.parse().ok()?))),
        ("settled", sale) => Some(News::Settled(SaleId(sale.parse().ok()?))),
        ("ordered", orders) => {
            serde_json::from_str(orders).ok().map(|(sale, orders): (SaleId, Vec<(AccountId, u64)>)| {
                News::Ordered(sale, orders.into_iter().map(|(buyer, order)| (buyer, OrderId(order))).collect())
            })
        }
        ("signed-in", names) => Some(News::SignedIn(names)),
        _ => None,
    }
}
