//! A buyer's ways into a sale other than the race: the waitlist and the draw.

use std::sync::Arc;

use altcha::Challenge;
use quick_cache::{Weighter, sync::Cache};

use super::{Error, Ledger, Result, admission::Admission, batcher::Batcher, board::Board, refusals::Refusals};
use crate::domain::{AccountId, Mode, Refusal, Rules, SaleId, SaleState};

/// A record has 35 bytes an entry.
const MAX_RECORD_BYTES: u64 = 512 << 20;

pub struct Fair {
    ledger: Ledger,
    board: Board,
    admission: Arc<Admission>,
    refusals: Arc<Refusals>,
    joins: Batcher<SaleId, AccountId, Result<u64>>,
    leaves: Batcher<SaleId, AccountId, Result<()>>,
    entries: Batcher<SaleId, AccountId, String>,
    records: Cache<SaleId, Arc<[u8]>, BySize>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<SaleId, Arc<[u8]>> for BySize {
    fn weight(&self, _: &SaleId, record: &Arc<[u8]>) -> u64 {
        record.len() as u64
    }
}

pub struct Entry {
    pub pseudonym: String,
    /// From the draw on.
    pub rank: Option<u64>,
}

impl Fair {
    pub(super) fn new(ledger: Ledger, board: Board, admission: Arc<Admission>, refusals: Arc<Refusals>) -> Self {
        type Buyers = Vec<AccountId>;
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.shards(1).estimated_items_capacity(1000).weight_capacity(MAX_RECORD_BYTES).build();
        let options = options.expect("constant options");
        Self {
            joins: Batcher::new("join", ledger.clone(), async |ledger: Ledger, sale, all: Buyers| {
                ledger.join(sale, &all).await
            }),
            leaves: Batcher::new("leave", ledger.clone(), async |ledger: Ledger, sale, all: Buyers| {
                ledger.leave(sale, &all).await
            }),
            entries: Batcher::new("enter", ledger.clone(), async |ledger: Ledger, sale, all: Buyers| {
                ledger.enter(sale, &all).await
            }),
            records: Cache::with_options(options, BySize, Default::default(), Default::default()),
            ledger,
            board,
            admission,
            refusals,
        }
    }

    /// The sale's rules and whether it is sold out. Outside its window, and while it is paused, a refusal.
    async fn running(&self, sale: SaleId) -> Result<(Rules, bool)> {
        let view = self.board.view(sale).await?;
        match view.state().refusal() {
            None | Some(Refusal::SoldOut) => Ok((view.terms.rules, view.state() == SaleState::SoldOut)),
            Some(refusal) => Err(Error::Refused(refusal)),
        }
    }

    /// Only once the sale has begun, so that nobody does the work beforehand.
    pub async fn challenge(&self, sale: SaleId, buyer: AccountId) -> Result<Challenge> {
        self.admission.challenge(sale, self.running(sale).await?.0, buyer).await
    }

    /// The buyer's position.
    pub async fn join(&self, sale: SaleId, buyer: AccountId, proof: Option<&str>) -> Result<u64> {
        let joining = async {
            match self.running(sale).await? {
                (Rules { mode: Mode::Draw, .. }, _) => Err(Error::Refused(Refusal::DrawOnly)),
                (_, false) => Err(Error::Refused(Refusal::NotSoldOut)),
                (rules, true) => self.admission.admit(sale, rules, buyer, proof).await,
            }?;
            self.joins.call(sale, buyer).await?
        };
        joining.await.inspect_err(|error| self.refusals.count(sale, error))
    }

    pub async fn leave(&self, sale: SaleId, buyer: AccountId) -> Result<()> {
        self.board.view(sale).await?;
        self.leaves.call(sale, buyer).await?
    }

    /// The buyer's pseudonym. Entering again changes nothing.
    pub async fn enter(&self, sale: SaleId, buyer: AccountId, proof: Option<&str>) -> Result<String> {
        let entering = async {
            match self.running(sale).await?.0 {
                Rules { mode: Mode::Race, .. } => Err(Error::Refused(Refusal::NotADraw)),
                rules => self.admission.admit(sale, rules, buyer, proof).await,
            }?;
            self.entries.call(sale, buyer).await
        };
        entering.await.inspect_err(|error| self.refusals.count(sale, error))
    }

    pub async fn entry(&self, sale: SaleId, buyer: AccountId) -> Result<Entry> {
        let store = &self.ledger.store;
        let spot = store.waitlist.spots(sale, &[buyer]).await?.remove(&buyer).filter(|spot| spot.has_entered());
        let rank = spot.ok_or(Error::NotFound)?.place;
        Ok(Entry { pseudonym: store.draws.secrets(sale).await?.pseudonym(buyer), rank })
    }

    /// As JSON, and whether it is final.
    pub async fn record(&self, sale: SaleId) -> Result<(Arc<[u8]>, bool)> {
        if let Some(ready) = self.records.get(&sale) {
            return Ok((ready, true));
        }
        let (record, is_drawn) = self.ledger.sealed_record(sale).await?;
        if !is_drawn {
            return Ok((serde_json::to_vec(&record).expect("a record is plain data").into(), false));
        }
        Ok((
            self.records
                .get_or_insert_async(&sale, async { self.ledger.revealed(record).await.map(Arc::from) })
                .await?,
            true,
        ))
    }
}
