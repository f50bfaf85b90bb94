//! Turns many concurrent calls into few. A batch is whatever arrived while the last one was in flight, so a lone
//! caller waits for no timer.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use futures_util::future::join_all;
use metrics::{Counter, counter, histogram};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{Error, Result, error::outage};
use crate::domain::Batch;

const MAX_WAITING: usize = 100_000;
/// A batch that takes longer than this no longer holds up the next.
const PATIENCE: Duration = Duration::from_millis(50);
/// With this many of one key under way, its server is over a second behind, and more calls are refused at once.
const MAX_IN_FLIGHT_PER_KEY: usize = 32;
const BATCH_TIMEOUT: Duration = Duration::from_secs(12);

type Call<K, I, O> = (K, I, oneshot::Sender<Result<O>>);

/// Calls with the same key `K` are handled together.
pub struct Batcher<K, I, O> {
    calls: mpsc::Sender<Call<K, I, O>>,
    shed: Counter,
}

impl<K, I, O> Clone for Batcher<K, I, O> {
    fn clone(&self) -> Self {
        Self { calls: self.calls.clone(), shed: self.shed.clone() }
    }
}

impl<K: Hash + Eq + Copy + Send + 'static, I: Send + 'static, O: Send + 'static> Batcher<K, I, O> {
    /// `handle` gets a copy of `tools`, and gives one output for each input, in their order. Its error goes to all of them.
    pub fn new<Tools: Clone + Send + 'static, Handling>(
        name: &'static str,
        tools: Tools,
        handle: impl Fn(Tools, K, Vec<I>) -> Handling + Send + 'static,
    ) -> Self
    where
        Handling: Future<Output = Result<Vec<O>>> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel::<Call<K, I, O>>(MAX_WAITING);
        let (sizes, shed) =
            (histogram!("seckill_batch_size", "of" => name), counter!("seckill_shed_total", "at" => name));
        let batcher = Self { calls: sender, shed: shed.clone() };
        tokio::spawn(async move {
            // Each batch under way holds a reference to its key's entry.
            let (mut calls, mut flights) = (Vec::new(), HashMap::<K, Arc<()>>::new());
            while receiver.recv_many(&mut calls, Batch::MAX_BUYERS).await > 0 {
                let mut groups: HashMap<K, (Vec<I>, Vec<_>)> = HashMap::new();
                for (key, input, reply) in calls.drain(..) {
                    groups.entry(key).or_default().extend([(input, reply)]);
                }
                flights.retain(|_, flight| Arc::strong_count(flight) > 1);
                let mut batches = Vec::new();
                for (key, (inputs, replies)) in groups {
                    let flight = flights.entry(key).or_default();
                    if Arc::strong_count(flight) > MAX_IN_FLIGHT_PER_KEY {
                        // Dropping a reply tells its caller.
                        refuse(&shed, replies.len());
                        continue;
                    }
                    sizes.record(inputs.len() as f64);
                    batches.push(answer(handle(tools.clone(), key, inputs), replies, flight.clone()));
                }
                let _ = timeout(PATIENCE, tokio::spawn(timeout(BATCH_TIMEOUT, join_all(batches)))).await;
            }
        });
        batcher
    }

    /// The input is handled even if the caller stops waiting.
    pub async fn call(&self, key: K, input: I) -> Result<O> {
        self.submit(key, input)?.await.unwrap_or(Err(Error::Unavailable))
    }

    pub fn submit(&self, key: K, input: I) -> Result<oneshot::Receiver<Result<O>>> {
        let (reply, answer) = oneshot::channel();
        self.calls.try_send((key, input, reply)).map_err(|_| refuse(&self.shed, 1))?;
        Ok(answer)
    }
}

fn refuse(shed: &Counter, calls: usize) -> Error {
    shed.increment(calls as u64);
    outage("too many requests are waiting")
}

async fn answer<O>(
    handling: impl Future<Output = Result<Vec<O>>>,
    replies: Vec<oneshot::Sender<Result<O>>>,
    _flight: Arc<()>,
) {
    match handling.await {
        Ok(outputs) => replies.into_iter().zip(outputs).for_each(|(reply, output)| drop(reply.send(Ok(output)))),
        Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn concurrent_calls_share_batches_by_key_and_get_their_own_answers() {
        let batcher = Batcher::new("test", (), async |(), key: u32, inputs: Vec<u32>| match key {
            0 => Err(Error::NotFound),
            _ => Ok(inputs.iter().map(|input| (key * input, inputs.len())).collect()),
        });
        let answers = join_all((0..30).map(|n| batcher.call(n % 3, n))).await;
        for (n, answer) in (0..).zip(answers) {
            assert_eq!(answer, if n % 3 == 0 { Err(Error::NotFound) } else { Ok((n % 3 * n, 10)) });
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_key_is_soon_refused_at_once_holds_up_no_other_and_recovers() {
        let batcher = Batcher::new("test", (), async |(), stuck: bool, inputs: Vec<u8>| {
            if stuck {
                std::future::pending::<()>().await;
            }
            Ok(inputs)
        });
        for _ in 0..MAX_IN_FLIGHT_PER_KEY {
            assert!(timeout(2 * PATIENCE, batcher.call(true, 1)).await.is_err());
        }
        assert_eq!(timeout(PATIENCE, batcher.call(true, 1)).await, Ok(Err(Error::Unavailable)));
        assert_eq!(timeout(PATIENCE, batcher.call(false, 2)).await, Ok(Ok(2)));
        tokio::time::sleep(BATCH_TIMEOUT).await;
        assert!(timeout(2 * PATIENCE, batcher.call(true, 1)).await.is_err());
    }
}
