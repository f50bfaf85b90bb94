//! Fetching a path and buying.

use std::sync::Arc;

use super::{
    Error, Ledger, Result,
    admission::Admission,
    batcher::Batcher,
    board::{Board, GateState, View},
    path::Paths,
};
use crate::{
    domain::{AccountId, Invalid, Mode, Money, Refusal, SaleId, Units},
    gate::Verdict,
    queue::{Message, Publisher},
};

/// A message costs the broker as much as a hundred buyers do. Smaller batches than this, which is what many sales at once
/// make, share one.
const MIN_BUYERS_FOR_A_MESSAGE: usize = 8;

/// A sale, and the price that its buyers saw if they said.
type Offer = (SaleId, Option<Money>);

pub struct Purchases {
    board: Board,
    paths: Paths,
    pub(super) admission: Arc<Admission>,
    reservations: Batcher<Offer, (AccountId, Units), Result<Verdict>>,
}

#[derive(Clone)]
struct Reserving {
    ledger: Ledger,
    board: Board,
    publisher: Publisher,
    small_batches: Batcher<(), Message, bool>,
}

/// A sale that was open a moment ago.
pub struct Open {
    sale: SaleId,
    view: View,
}

impl Purchases {
    pub(super) fn new(ledger: Ledger, publisher: Publisher, board: Board, path_key: [u8; 32]) -> Self {
        let admission = Arc::new(Admission::new(ledger.store.clone(), path_key));
        let small_batches =
            Batcher::new("messages", publisher.clone(), async |publisher, (), messages: Vec<Message>| {
                Ok(vec![is_confirmed(&publisher, &messages).await; messages.len()])
            });
        let reserving = Reserving { ledger, board: board.clone(), publisher, small_batches };
        let reservations = Batcher::new("reservations", reserving, reserve);
        Self { board, admission, paths: Paths::new(path_key), reservations }
    }

    /// Refuses a sale that is not open, whoever asks. Nearly always answered from memory.
    pub async fn open(&self, sale: SaleId) -> Result<Open> {
        let view = self.board.view(sale).await?;
        match (view.state().refusal(), view.gate) {
            _ if view.terms.rules.mode == Mode::Draw => Err(Error::Refused(Refusal::DrawOnly)),
            (Some(refusal), _) => Err(Error::Refused(refusal)),
            (None, GateState::Open) => Ok(Open { sale, view }),
            (None, GateState::Closed | GateState::Retired) => Err(Error::Unavailable),
        }
    }

    pub async fn path(&self, open: &Open, buyer: AccountId, proof: Option<&str>) -> Result<String> {
        self.admission.admit(open.sale, open.view.terms.rules, buyer, proof).await?;
        Ok(self.paths.issue(open.sale, buyer, open.view.now))
    }

    /// Succeeds once the reservation is on a disk outside Redis. `price` is the one that the buyer saw, if they say.
    pub async fn buy(
        &self,
        &Open { sale, ref view }: &Open,
        buyer: AccountId,
        path: &str,
        quantity: Units,
        price: Option<Money>,
    ) -> Result<()> {
        if !self.paths.is_valid(path, sale, buyer, view.now) {
            return Err(Error::BadPath);
        }
        Invalid::unless_within("quantity", quantity, Units(1)..=view.terms.max_per_buyer)?;
        // The gate checks it too, but made-up prices would each be a batch of their own.
        if price.is_some_and(|price| price != view.terms.price) {
            return Err(Error::Refused(Refusal::PriceChanged));
        }
        match self.reservations.call((sale, price), (buyer, quantity)).await?? {
            Verdict::Accepted => Ok(()),
            Verdict::Refused(refusal) => Err(Error::Refused(refusal)),
            Verdict::OverMaxPerBuyer => Err(Invalid::new("quantity", "is above the sale's max_per_buyer").into()),
        }
    }
}

async fn reserve(
    Reserving { ledger, board, publisher, small_batches }: Reserving,
    (sale, price): Offer,
    attempts: Vec<(AccountId, Units)>,
) -> Result<Vec<Result<Verdict>>> {
    let reserved = ledger.gate.reserve(sale, price, &attempts).await?.ok_or(Error::Unavailable)?;
    if reserved.sold_out {
        board.invalidate(sale);
    }
    let mut durable = Ok(());
    if let Some(batch) = reserved.batch {
        let message = Message::Reserved(batch.clone());
        let confirmed = match batch.buyers.len() {
            MIN_BUYERS_FOR_A_MESSAGE.. => is_confirmed(&publisher, &[message]).await,
            _ => small_batches.call((), message).await == Ok(true),
        };
        if !confirmed {
            durable = Box::pin(ledger.settle(sale, &[batch])).await;
        }
    }
    let answer = |verdict: Verdict| match verdict {
        Verdict::Accepted => durable.clone().map(|()| verdict),
        _ => Ok(verdict),
    };
    Ok(reserved.verdicts.into_iter().map(answer).collect())
}

async fn is_confirmed(publisher: &Publisher, messages: &[Message]) -> bool {
    publisher.publish(messages).await.inspect_err(|error| tracing::debug!(%error, "no confirm; settling here")).is_ok()
}
