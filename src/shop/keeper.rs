//! Watches every live sale and mends what a crash left undone. Any number of workers may do so at once.

use std::time::{Duration, Instant};

use super::{Ledger, Result, rounds::for_each_sale};
use crate::{
    domain::{Book, unix_ms},
    gate::Head,
    queue::{Message, Publisher},
};

const INTERVAL: Duration = Duration::from_millis(400);
/// A batch that is still in the outbox after this long is settled without the queue.
const RELAY_AFTER: Duration = Duration::from_secs(4);
/// While the sale is getting orders, the batch is more likely waiting its turn than lost.
const RELAY_AFTER_IN_A_BACKLOG: Duration = Duration::from_secs(8);
/// A rebuild that has not finished after this long is asked for again.
const REBUILD_PATIENCE: Duration = Duration::from_secs(2);
const RETIRE_AFTER: Duration = Duration::from_secs(3600);

/// The last look at a sale. A difference counts only if it lasts, since a merge may be on its way.
type Look = Option<Seen>;

struct Seen {
    book: Book,
    head: Head,
    /// When the number of orders was last seen to rise.
    progress: Option<Instant>,
}

pub async fn keep(ledger: Ledger, publisher: Publisher) {
    let round = |book: Book, last: Look| {
        let (ledger, publisher) = (ledger.clone(), publisher.clone());
        async move { tend(&ledger, &publisher, book, last).await }
    };
    for_each_sale(INTERVAL, || ledger.store.sales.live_books(), |book| book.sale.id, round).await;
}

async fn tend(ledger: &Ledger, publisher: &Publisher, book: Book, last: Look) -> Result<Look> {
    let sale = book.sale.id;
    let Some(head) = ledger.gate.head(sale).await? else {
        if let Some(token) = ledger.gate.begin_rebuild(sale, REBUILD_PATIENCE).await? {
            publisher.publish(&[Message::Rebuild { sale, token }]).await?;
        }
        return Ok(None);
    };
    let progress =
        last.as_ref().and_then(|last| (last.book.orders != book.orders).then(Instant::now).or(last.progress));
    if let Some(Seen { book: last_book, head: last_head, .. }) = last {
        let terms_differ = |book: &Book, head: &Head| head.lowering || head.terms != book.sale.terms;
        if last_head.seq > book.seq {
            tracing::warn!(%sale, "the ledger is older than the gate; rebuilding it");
            ledger.gate.discard(sale).await?;
            return Ok(None);
        } else if head.seq < last_book.seq {
            tracing::info!(%sale, from = head.seq, to = book.seq, "the gate is behind the ledger; replaying");
            ledger.replay(sale, head.seq).await?;
        } else if terms_differ(&last_book, &last_head) && terms_differ(&book, &head) {
            ledger.restate(sale).await?;
            return Ok(None);
        }
    }
    let has_ended = head.now >= book.sale.terms.ends_at;
    if head.batches > 0 {
        let is_busy = progress.is_some_and(|at| at.elapsed() < RELAY_AFTER);
        ledger
            .settle_outbox(sale, unix_ms(head.now - if is_busy { RELAY_AFTER_IN_A_BACKLOG } else { RELAY_AFTER }))
            .await?;
    } else if book.awaits_draw() {
        // Its winners would have ranks and no orders, and look like losers.
        if has_ended && !book.sale.terms.paused {
            ledger.hold_draw(sale).await?;
        }
    } else if book.has_line() {
        ledger.tend_line(&book, has_ended).await?;
    } else if book.sale.terms.ends_at < head.now - RETIRE_AFTER {
        ledger.retire(sale, head.now - RETIRE_AFTER).await?;
    }
    Ok(Some(Seen { book, head, progress }))
}
