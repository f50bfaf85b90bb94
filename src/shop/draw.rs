//! Taking a draw's entries, and holding it. Its ranking becomes the sale's waitlist, which then gets the units.

use tokio::task::spawn_blocking;

use super::{Error, Ledger, Result, error::outage, transaction::retrying};
use crate::domain::{AccountId, DrawRecord, DrawStage, Refusal, SaleId, Units};

impl Ledger {
    /// Their pseudonyms. The sale's lock puts the commit on one side of the freeze or the other.
    pub(super) async fn enter(&self, sale: SaleId, buyers: &[AccountId]) -> Result<Vec<String>> {
        retrying(|| async move {
            let (draws, (mut tx, book)) = (&self.store.draws, self.lock(sale).await?);
            let refusal = match book.draw_stage {
                DrawStage::Empty | DrawStage::Entering => {
                    book.sale.terms.state(Units(1), draws.now_in(&mut tx).await?).refusal()
                }
                DrawStage::Frozen | DrawStage::Drawn => Some(Refusal::Ended),
            };
            if let Some(refusal) = refusal {
                return Err(Error::Refused(refusal).into());
            }
            let secrets = draws.secrets_in(&mut tx, sale).await?;
            draws.enter_in(&mut tx, sale, buyers).await?;
            tx.commit().await?;
            Ok(buyers.iter().map(|&buyer| secrets.pseudonym(buyer)).collect())
        })
        .await
    }

    /// Any number of workers may try at once, and one may die halfway: the ranks are written by one transaction.
    pub(super) async fn hold_draw(&self, sale: SaleId) -> Result<()> {
        if !self.freeze(sale).await? {
            return Ok(());
        }
        let (secrets, entrants) = (self.store.draws.secrets(sale).await?, self.store.draws.entrants(sale).await?);
        let ranked = spawn_blocking(move || secrets.ranked(&entrants)).await.map_err(outage)?;
        let (mut tx, mut book) = self.lock(sale).await?;
        if book.draw_stage == DrawStage::Frozen {
            self.store.waitlist.add_in(&mut tx, sale, 1, &ranked).await?;
            self.store.draws.set_stage_in(&mut tx, sale, DrawStage::Drawn).await?;
            book.line_next = 1 + ranked.len() as u64;
            self.commit_line(tx, book).await?;
            tracing::info!(%sale, entries = ranked.len(), "drawn");
        }
        Ok(())
    }

    /// Whether the entries are final and wait to be ranked.
    async fn freeze(&self, sale: SaleId) -> Result<bool> {
        retrying(|| async move {
            let (mut tx, book) = self.lock(sale).await?;
            if book.draw_stage == DrawStage::Drawn || self.store.draws.now_in(&mut tx).await? < book.sale.terms.ends_at
            {
                return Ok(false);
            }
            self.store.draws.set_stage_in(&mut tx, sale, DrawStage::Frozen).await?;
            Ok(tx.commit().await.map(|()| true)?)
        })
        .await
    }

    /// The record without what is secret until the draw, and whether that has been held.
    pub(super) async fn sealed_record(&self, sale: SaleId) -> Result<(DrawRecord, bool)> {
        let book = self.store.sales.book(sale).await?.ok_or(Error::NotFound)?;
        let (commitment, terms) = (book.sale.commitment.ok_or(Error::NotFound)?, book.sale.terms);
        let record = DrawRecord {
            sale_id: sale,
            commitment,
            closes_at: terms.ends_at,
            stock: terms.stock,
            seed: None,
            entries_hash: None,
            entries: None,
        };
        Ok((record, book.draw_stage == DrawStage::Drawn))
    }

    /// As JSON. The entries are in the order that was stored, so that the record shows what was really done.
    pub(super) async fn revealed(&self, mut record: DrawRecord) -> Result<Vec<u8>> {
        let (secrets, ranked) =
            (self.store.draws.secrets(record.sale_id).await?, self.store.waitlist.all(record.sale_id).await?);
        let writing = spawn_blocking(move || {
            record.reveal(secrets, &ranked);
            serde_json::to_vec(&record).expect("a record is plain data")
        });
        writing.await.map_err(outage)
    }
}
