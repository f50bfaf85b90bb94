//! Takes messages off the queue. Each sale has a lane: its messages in order, as many a transaction as are waiting.

use std::{
    collections::{HashMap, VecDeque},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures_util::future::{OptionFuture, join_all};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Error, Ledger};
use crate::{
    domain::{Batch, SaleId},
    queue::{self, Consumer, Message, Queue, RECONNECT_PAUSE, Receipt, Received},
};

const MAX_BUYERS_PER_TRANSACTION: usize = 5000;
/// Few, so that many sales at once leave connections for the web, and their waiting messages share transactions.
const LANES_AT_ONCE: usize = 4;
/// A lane that takes longer, as for a locked row, no longer counts among those.
const TURN: Duration = Duration::from_millis(100);
/// A transaction costs as much as a hundred orders, so a busy lane rests after one and the next is fuller. The rest
/// grows with its own buyers and with the other busy lanes: a lone buyer's is none.
const BUYERS_PER_MS_OF_REST: usize = 4;
const MAX_OWN_REST_MS: usize = 20;
const REST_MS_PER_OTHER_LANE: usize = 2;
const MAX_REST_MS: usize = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

type Lane = VecDeque<(Message, Receipt)>;

pub async fn consume(ledger: Ledger, queue: Queue, stopping: &CancellationToken) {
    let mut failing = false;
    while let Some(connected) = stopping.run_until_cancelled(queue.consumer()).await {
        let outcome = match connected {
            Ok(consumer) => {
                failing = false;
                run_lanes(&ledger, consumer, stopping).await
            }
            Err(error) => Err(error),
        };
        let Err(error) = outcome else { return };
        if !std::mem::replace(&mut failing, true) {
            tracing::warn!(%error, "cannot consume; reconnecting");
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn run_lanes(ledger: &Ledger, mut consumer: Consumer, stopping: &CancellationToken) -> Result<(), queue::Error> {
    // A sale is in the map exactly while it is in line or a task of its own is running.
    let (mut lanes, mut line, mut tasks) = (HashMap::<SaleId, Lane>::new(), VecDeque::new(), JoinSet::new());
    let turns = Arc::new(Semaphore::new(LANES_AT_ONCE));
    loop {
        tokio::select! {
            biased;
            () = stopping.cancelled() => break,
            delivery = consumer.next() => match delivery? {
                Received::Messages(messages) => for (message, receipt) in messages {
                    line.extend(Some(message.sale()).filter(|sale| !lanes.contains_key(sale)));
                    lanes.entry(message.sale()).or_default().push_back((message, receipt));
                },
                Received::Malformed(receipt) => {
                    tracing::error!("a malformed message goes to the dead letters");
                    receipt.dead_letter().await;
                }
            },
            Some(done) = tasks.join_next() => {
                let sale = done.map_err(|_| queue::Error::Unusable("a lane panicked"))?;
                if lanes[&sale].is_empty() { drop(lanes.remove(&sale)) } else { line.push_back(sale) }
            }
            Ok(turn) = turns.clone().acquire_owned(), if !line.is_empty() => {
                if let Some(sale) = line.pop_front()
                    && let Some((job, receipts)) = lanes.get_mut(&sale).and_then(next_job)
                {
                    let (rest, work) = (job.rest(lanes.len() - 1), in_turn(turn, run(ledger.clone(), sale, job, receipts)));
                    tasks.spawn(async move {
                        work.await;
                        OptionFuture::from(rest.map(sleep)).await;
                        sale
                    });
                }
            }
        }
    }
    let _ = timeout(STOP_TIMEOUT, async { while tasks.join_next().await.is_some() {} }).await;
    consumer.close().await;
    Ok(())
}

async fn in_turn<T>(turn: OwnedSemaphorePermit, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let early = timeout(TURN, &mut work).await;
    drop(turn);
    if let Ok(done) = early { done } else { work.await }
}

enum Job {
    Settle(Vec<Batch>),
    Rebuild { token: String },
}

impl Job {
    /// None after a full transaction either, since a backlog is waiting.
    fn rest(&self, other_lanes: usize) -> Option<Duration> {
        let Self::Settle(batches) = self else { return None };
        let buyers: usize = batches.iter().map(|batch| batch.buyers.len()).sum();
        let own_ms = (buyers / BUYERS_PER_MS_OF_REST).min(MAX_OWN_REST_MS);
        let rest_ms = (own_ms + other_lanes * REST_MS_PER_OTHER_LANE).min(MAX_REST_MS);
        (rest_ms > 0 && buyers < MAX_BUYERS_PER_TRANSACTION).then(|| Duration::from_millis(rest_ms as u64))
    }
}

fn next_job(lane: &mut Lane) -> Option<(Job, Vec<Receipt>)> {
    let (mut batches, mut receipts, mut buyers) = (Vec::new(), Vec::new(), 0);
    while buyers < MAX_BUYERS_PER_TRANSACTION
        && let Some((message, receipt)) =
            lane.pop_front_if(|(message, _)| batches.is_empty() || matches!(message, Message::Reserved(_)))
    {
        receipts.push(receipt);
        match message {
            Message::Rebuild { token, .. } => return Some((Job::Rebuild { token }, receipts)),
            Message::Reserved(batch) => buyers += batches.push_mut(batch).buyers.len(),
        }
    }
    (!batches.is_empty()).then_some((Job::Settle(batches), receipts))
}

/// Holds its messages for as long as a server is away: sending them round the queue would only use up deliveries.
async fn run(ledger: Ledger, sale: SaleId, job: Job, receipts: Vec<Receipt>) {
    loop {
        let outcome = match &job {
            Job::Settle(batches) => ledger.settle(sale, batches).await,
            Job::Rebuild { token } => ledger.rebuild(sale, token).await,
        };
        match outcome {
            Ok(()) => {
                join_all(receipts.into_iter().map(Receipt::ack)).await;
                return;
            }
            Err(Error::NotFound) => {
                tracing::error!(%sale, "messages for an unknown sale go to the dead letters");
                join_all(receipts.into_iter().map(Receipt::dead_letter)).await;
                return;
            }
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}
