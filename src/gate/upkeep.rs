//! Keeping a gate in step with the ledger: merging, lowering, rebuilding and looking inside.

use std::{collections::HashMap, time::Duration};

use redis_link::redis::{RedisResult, cmd};

use super::{Gate, codec, script};
use crate::domain::{AccountId, Batch, BatchId, Book, BuyerState, Outcome, SaleId, Terms, Units};

pub type RebuildToken = String;

/// What the ledger has to tell a gate.
pub struct Merge<'a> {
    pub book: &'a Book,
    /// With this merge, the gate has everything after this sequence number up to the book's.
    pub completes_after: u64,
    pub settled: &'a [BatchId],
    pub outcomes: &'a [Outcome],
}

pub enum Shutting {
    Done,
    UnitsLeft,
    Queued,
}

impl Gate {
    pub async fn merge(&self, merge: Merge<'_>) -> RedisResult<()> {
        let Merge { book, completes_after, settled, outcomes } = merge;
        let mut script = self.on(book.sale.id, script!("merge.lua"));
        script.arg(&*self.channel).arg(book.sale.id.0).arg(completes_after).arg(book.seq).arg(2 * book.seq);
        codec::push_terms(&mut script, &book.sale.terms, book.shut_until());
        script.arg(if settled.is_empty() { String::new() } else { codec::news_of_orders(book.sale.id, outcomes) });
        script.arg(settled.len());
        for batch in settled {
            script.arg(batch.0);
        }
        for (buyer, state) in outcomes.iter().filter_map(|(buyer, state)| Some((buyer, codec::state_text(*state)?))) {
            script.arg(buyer.0).arg(state);
        }
        self.link.run(&script).await
    }

    /// Lowers the stock for the transaction that holds `locked`, if that many units are free, queued ones counted.
    pub async fn lower(&self, locked: &Book, stock: Units) -> RedisResult<Option<bool>> {
        let mut script = self.on(locked.sale.id, script!("lower.lua"));
        codec::push_terms(script.arg(2 * locked.seq - 1), &Terms { stock, ..locked.sale.terms }, locked.shut_until());
        self.link.run(&script).await
    }

    /// Stops buys for the transaction that holds `locked`, if the sale is sold out and nothing is queued.
    pub async fn shut(&self, locked: &Book) -> RedisResult<Option<Shutting>> {
        let mut script = self.on(locked.sale.id, script!("shut.lua"));
        codec::push_terms(script.arg(2 * locked.seq - 1), &locked.sale.terms, None);
        Ok(self.link.run::<Option<u8>>(&script).await?.map(|answer| match answer {
            0 => Shutting::UnitsLeft,
            1 => Shutting::Done,
            _ => Shutting::Queued,
        }))
    }

    /// `None` if the gate is open, or somebody began to rebuild it less than `patience` ago.
    pub async fn begin_rebuild(&self, sale: SaleId, patience: Duration) -> RedisResult<Option<RebuildToken>> {
        let mut script = self.on(sale, script!("begin_rebuild.lua"));
        self.link.run(script.arg(rand::random::<u64>()).arg(patience.as_millis() as u64)).await
    }

    /// The sequence number that the gate has reached, if the rebuild with this token is still wanted.
    pub async fn rebuild_progress(&self, sale: SaleId, token: &str) -> RedisResult<Option<u64>> {
        let [gate, _] = self.keys(sale);
        let (stored, seq): (Option<String>, Option<u64>) =
            self.link.query(cmd("HMGET").arg(gate).arg("token").arg("seq")).await?;
        Ok(seq.filter(|_| stored.as_deref() == Some(token)))
    }

    pub async fn finish_rebuild(&self, sale: SaleId, token: &str) -> RedisResult<()> {
        self.link.run(self.on(sale, script!("finish_rebuild.lua")).arg(&*self.channel).arg(sale.0).arg(token)).await
    }

    /// Closes the gate. The outbox stays, so that its reservations are still settled.
    pub async fn discard(&self, sale: SaleId) -> RedisResult<()> {
        let [gate, _] = self.keys(sale);
        self.link.query(cmd("UNLINK").arg(gate)).await
    }

    /// A fault for the drill.
    pub async fn lose_outbox(&self, sale: SaleId) -> RedisResult<()> {
        self.link.query(cmd("UNLINK").arg(self.key(sale, "outbox"))).await
    }

    /// A fault for the drill.
    pub async fn lose_everything(&self) -> RedisResult<()> {
        self.link.query(&cmd("FLUSHALL")).await
    }

    /// Part of the outbox and the cursor for the rest. Both the first cursor and the last are 0.
    pub async fn unsettled(&self, sale: SaleId, cursor: u64) -> RedisResult<(u64, Vec<Batch>)> {
        let [_, outbox] = self.keys(sale);
        let (cursor, entries) = self.scan(outbox, cursor, 100).await?;
        Ok((cursor, entries.iter().map(|(_, entry)| codec::batch(entry)).collect::<RedisResult<_>>()?))
    }

    /// Every buyer. Not a snapshot: a buyer who changes meanwhile may show either state.
    pub async fn all_states(&self, sale: SaleId) -> RedisResult<HashMap<AccountId, BuyerState>> {
        let ([gate, _], mut states, mut cursor) = (self.keys(sale), HashMap::new(), 0);
        loop {
            let (next, fields) = self.scan(gate.clone(), cursor, 2000).await?;
            for (field, text) in fields {
                if let Ok(buyer) = field.parse() {
                    states.insert(AccountId(buyer), codec::state(&text)?);
                }
            }
            if next == 0 {
                return Ok(states);
            }
            cursor = next;
        }
    }

    async fn scan(&self, key: String, cursor: u64, count: u32) -> RedisResult<(u64, Vec<(String, String)>)> {
        self.link.query(cmd("HSCAN").arg(key).arg(cursor).arg("COUNT").arg(count)).await
    }
}
