//! A sale, its terms and its book.

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use time::{OffsetDateTime, UtcOffset, macros::datetime};

use super::{DrawStage, GoodsId, Invalid, Money, OrderId, SaleId, Units, words};

#[derive(Clone, Debug, Serialize, Deserialize, FromRow)]
pub struct Sale {
    pub id: SaleId,
    pub goods_id: GoodsId,
    #[sqlx(flatten)]
    pub terms: Terms,
    /// How long a new order may stay unpaid. `None` is for ever.
    pub pay_within_seconds: Option<u32>,
    /// A draw's: the hash of its seed.
    pub commitment: Option<String>,
    /// Set once the sale is long over and its gate is gone: the units that it did not sell.
    pub leftover: Option<Units>,
}

/// All that the gate needs to know of a sale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, FromRow)]
pub struct Terms {
    pub price: Money,
    pub stock: Units,
    pub max_per_buyer: Units,
    pub starts_at: OffsetDateTime,
    pub ends_at: OffsetDateTime,
    pub paused: bool,
    #[sqlx(flatten)]
    pub rules: Rules,
}

words!(Mode { Race = "race", Draw = "draw" });

/// Who gets the units, and who may try.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, FromRow)]
pub struct Rules {
    pub mode: Mode,
    /// The most tries that a proof of work takes; 0 for none.
    pub challenge: u32,
    pub accounts_before: Option<OffsetDateTime>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { mode: Mode::Race, challenge: 0, accounts_before: None }
    }
}

#[derive(Clone, Copy, Default)]
pub struct TermsChange {
    pub price: Option<Money>,
    pub stock: Option<Units>,
    pub max_per_buyer: Option<Units>,
    pub starts_at: Option<OffsetDateTime>,
    pub ends_at: Option<OffsetDateTime>,
    pub paused: Option<bool>,
    pub pay_within_seconds: Option<Option<u32>>,
    pub challenge: Option<u32>,
    pub accounts_before: Option<Option<OffsetDateTime>>,
}

/// A sale with its running totals, as the ledger has them.
#[derive(Clone, Debug, FromRow)]
pub struct Book {
    #[sqlx(flatten)]
    pub sale: Sale,
    /// Units in orders that were not released.
    pub sold: Units,
    pub orders: u64,
    /// Running numbers that no order may take, because orders that a restore lost may have had them.
    pub skipped_numbers: u64,
    pub rejections: u64,
    /// Each transaction on the sale takes the next number.
    pub seq: u64,
    /// The place of the first who waits, and the next place to give. They are equal if nobody waits.
    pub line_head: u64,
    pub line_next: u64,
    /// The last transaction that touched the waitlist.
    pub line_seq: u64,
    pub entries: u64,
    pub draw_stage: DrawStage,
}

words!(SaleState { Upcoming = "upcoming", Open = "open", Paused = "paused", SoldOut = "sold_out", Ended = "ended" });

words!(
    /// Why a buyer is turned away.
    Refusal {
        NotStarted = "not_started",
        Ended = "ended",
        Paused = "paused",
        SoldOut = "sold_out",
        AlreadyBought = "already_bought",
        NotEnoughLeft = "not_enough_left",
        PriceChanged = "price_changed",
        NotSoldOut = "not_sold_out",
        DrawOnly = "draw_only",
        NotADraw = "not_a_draw",
        ChallengeRequired = "challenge_required",
        AccountTooNew = "account_too_new",
    }
);

impl Terms {
    /// Checks every field, and brings the times to UTC and whole milliseconds, as the gate keeps them.
    pub fn checked(self) -> Result<Self, Invalid> {
        Invalid::unless_within("price", self.price, Money(0)..=Money::MAX)?;
        Invalid::unless_within("stock", self.stock, Units(0)..=Units::MAX_STOCK)?;
        Invalid::unless_within("max_per_buyer", self.max_per_buyer, Units(1)..=Units::MAX_PER_BUYER)?;
        let (starts_at, ends_at) = (moment("starts_at", self.starts_at)?, moment("ends_at", self.ends_at)?);
        if ends_at <= starts_at {
            return Err(Invalid::new("ends_at", "must be after starts_at"));
        }
        Invalid::unless_within("challenge", self.rules.challenge, 0..=100_000)?;
        if self.rules.mode == Mode::Draw && self.max_per_buyer != Units(1) {
            return Err(Invalid::new("max_per_buyer", "must be 1 in a draw"));
        }
        let accounts_before = self.rules.accounts_before.map(|time| moment("accounts_before", time)).transpose()?;
        Ok(Self { starts_at, ends_at, rules: Rules { accounts_before, ..self.rules }, ..self })
    }

    pub fn with(self, change: TermsChange) -> Self {
        Self {
            price: change.price.unwrap_or(self.price),
            stock: change.stock.unwrap_or(self.stock),
            max_per_buyer: change.max_per_buyer.unwrap_or(self.max_per_buyer),
            starts_at: change.starts_at.unwrap_or(self.starts_at),
            ends_at: change.ends_at.unwrap_or(self.ends_at),
            paused: change.paused.unwrap_or(self.paused),
            rules: Rules {
                mode: self.rules.mode,
                challenge: change.challenge.unwrap_or(self.rules.challenge),
                accounts_before: change.accounts_before.unwrap_or(self.rules.accounts_before),
            },
        }
    }

    pub fn state(&self, available: Units, now: OffsetDateTime) -> SaleState {
        match () {
            () if now >= self.ends_at => SaleState::Ended,
            () if now < self.starts_at => SaleState::Upcoming,
            () if self.paused => SaleState::Paused,
            () if available == Units(0) => SaleState::SoldOut,
            () => SaleState::Open,
        }
    }
}

fn moment(field: &str, time: OffsetDateTime) -> Result<OffsetDateTime, Invalid> {
    let utc = time.checked_to_offset(UtcOffset::UTC).filter(|utc| *utc >= datetime!(1970-01-01 0:00 UTC));
    let whole = utc.and_then(|utc| utc.replace_millisecond(utc.millisecond()).ok());
    whole.ok_or_else(|| Invalid::new(field, "must be in the years 1970 to 9999"))
}

impl Sale {
    pub fn check_pay_within(seconds: Option<u32>) -> Result<Option<u32>, Invalid> {
        seconds.map_or(Ok(()), |seconds| Invalid::unless_within("pay_within_seconds", seconds, 1..=90 * 86_400))?;
        Ok(seconds)
    }
}

impl Book {
    pub fn has_line(&self) -> bool {
        self.line_head < self.line_next
    }

    pub fn awaits_draw(&self) -> bool {
        self.sale.terms.rules.mode == Mode::Draw && self.draw_stage != DrawStage::Drawn
    }

    /// The gate takes no buy until it has merged this transaction; `None` is never.
    pub fn shut_until(&self) -> Option<u64> {
        Some(self.line_seq).filter(|_| !self.has_line() && self.sale.terms.rules.mode == Mode::Race)
    }

    /// No order has a higher id.
    pub fn last_order(&self) -> OrderId {
        OrderId::new(self.sale.id, self.orders + self.skipped_numbers)
    }

    pub fn available(&self) -> Units {
        self.sale.terms.stock - self.sold
    }
}

impl SaleState {
    pub fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Open => None,
            Self::Upcoming => Some(Refusal::NotStarted),
            Self::Paused => Some(Refusal::Paused),
            Self::SoldOut => Some(Refusal::SoldOut),
            Self::Ended => Some(Refusal::Ended),
        }
    }
}
