//! Ids, money and quantities.

use std::{
    fmt,
    iter::Sum,
    ops::{AddAssign, RangeInclusive, Sub},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

macro_rules! number {
    ($(#[$attribute:meta])* $name:ident($inner:ty)) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, sqlx::Type, ToSchema)]
        $(#[$attribute])*
        #[sqlx(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl dao_cache::Column for $name {
            fn cell(&self) -> dao_cache::Cell {
                self.0.cell()
            }
        }

        impl From<$inner> for $name {
            fn from(number: $inner) -> Self {
                Self(number)
            }
        }
    };
}

macro_rules! plain_number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        number!($(#[$doc])* #[derive(Serialize, Deserialize)] #[serde(transparent)] $name($inner));
    };
}

plain_number!(AccountId(u64));
plain_number!(GoodsId(u64));
plain_number!(SaleId(u64));
plain_number!(
    /// Random. It names a batch of reservations, and so one attempt of each buyer in it.
    BatchId(u64)
);
plain_number!(
    /// Minor units of the shop's currency.
    Money(u64)
);
plain_number!(
    /// A number of pieces.
    Units(u32)
);
number!(
    /// Opaque.
    #[schema(value_type = String)]
    OrderId(u64)
);

impl Money {
    /// Times the largest quantity, it is still exact in a JavaScript number.
    pub const MAX: Self = Self(100_000_000_000);

    pub fn times(self, quantity: Units) -> Self {
        Self(self.0.saturating_mul(quantity.0.into()))
    }
}

impl Units {
    pub const MAX_STOCK: Self = Self(100_000_000);
    pub const MAX_PER_BUYER: Self = Self(10_000);
}

impl AddAssign for Units {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

/// Stops at zero.
impl Sub for Units {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Units {
    fn sum<I: Iterator<Item = Self>>(units: I) -> Self {
        Self(units.fold(0, |sum, units| sum.saturating_add(units.0)))
    }
}

impl OrderId {
    const PER_SALE: u64 = 1_000_000_000;

    /// The sale's `number`th order. Below 2^53, as the classic protocol needs, for the first nine million sales.
    pub fn new(sale: SaleId, number: u64) -> Self {
        Self(sale.0.saturating_mul(Self::PER_SALE).saturating_add(number))
    }

    pub fn sale(self) -> SaleId {
        SaleId(self.0 / Self::PER_SALE)
    }

    pub fn range_of(sale: SaleId) -> RangeInclusive<Self> {
        Self::new(sale, 0)..=Self::new(sale, Self::PER_SALE - 1)
    }
}

impl Serialize for OrderId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for OrderId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map(Self).map_err(|_| serde::de::Error::custom("not an order id"))
    }
}

pub fn unix_ms(time: time::OffsetDateTime) -> i64 {
    (time.unix_timestamp_nanos() / 1_000_000) as i64
}
