//! The shop's words and rules. No I/O.

mod account;
mod draw;
mod goods;
mod input;
mod numbers;
mod order;
mod payment;
mod reservation;
mod sale;
mod settlement;

pub use account::{Account, ExternalId, Identity, Login, Password, Role};
pub use draw::{DrawRecord, DrawSecrets, DrawStage};
pub use goods::{Goods, GoodsDao};
pub use input::{Invalid, Page, Rate};
pub use numbers::{AccountId, BatchId, GoodsId, Money, OrderId, SaleId, Units, unix_ms};
pub use order::{Actor, Cause, Delivery, HistoryEntry, NewOrder, Order, OrderStatus, Transition};
pub use payment::{Payment, PaymentProblem, PaymentStatus, ReportedPayment};
pub use reservation::{Batch, BuyerState, Outcome, Rejection, Shortage};
pub use sale::{Book, Mode, Refusal, Rules, Sale, SaleState, Terms, TermsChange};
pub use settlement::{Prior, Settlement};

/// An enum that is spelled the same, in snake case, in JSON, in the database and in text.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, sqlx::Encode, sqlx::Decode, utoipa::ToSchema)]
        #[serde(rename_all = "snake_case")]
        #[sqlx(rename_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }

        #[allow(dead_code)]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)+ _ => None }
            }
        }

        impl sqlx::Type<sqlx::MySql> for $name {
            fn type_info() -> sqlx::mysql::MySqlTypeInfo {
                <str as sqlx::Type<sqlx::MySql>>::type_info()
            }

            fn compatible(found: &sqlx::mysql::MySqlTypeInfo) -> bool {
                <str as sqlx::Type<sqlx::MySql>>::compatible(found)
            }
        }
    };
}
use words;
