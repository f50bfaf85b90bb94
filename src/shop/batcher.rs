//! Turns many concurrent calls into few. A batch is whatever arrived while the last one was in flight, so a lone
//! caller waits for no timer.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::timeout,
};

use super::{Error, Result, error::outage};
use crate::domain::Batch;

const MAX_WAITING: usize = 100_000;
/// A batch that takes longer than this no longer holds up the next.
const PATIENCE: Duration = Duration::from_millis(50);
const MAX_IN_FLIGHT: usize = 32;

type Call<K, I, O> = (K, I, oneshot::Sender<Result<O>>);

/// Calls with the same key `K` are handled together.
pub struct Batcher<K, I, O>(mpsc::Sender<Call<K, I, O>>);

impl<K, I, O> Clone for Batcher<K, I, O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Hash + Eq + Send + 'static, I: Send + 'static, O: Send + 'static> Batcher<K, I, O> {
    /// `handle` gives one output for each input, in their order. Its error goes to all of them.
    pub fn new<Handling>(handle: impl Fn(K, Vec<I>) -> Handling + Send + 'static) -> Self
    where
        Handling: Future<Output = Result<Vec<O>>> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel::<Call<K, I, O>>(MAX_WAITING);
        tokio::spawn(async move {
            let (mut calls, flights) = (Vec::new(), Arc::new(Semaphore::new(MAX_IN_FLIGHT)));
            while let Ok(flight) = flights.clone().acquire_owned().await
                && receiver.recv_many(&mut calls, Batch::MAX_BUYERS).await > 0
            {
                let mut groups: HashMap<K, (Vec<I>, Vec<_>)> = HashMap::new();
                for (key, input, reply) in calls.drain(..) {
                    groups.entry(key).or_default().extend([(input, reply)]);
                }
                let groups = groups.into_iter().map(|(key, (inputs, replies))| answer(handle(key, inputs), replies));
                let all = join_all(groups);
                let task = tokio::spawn(async move { (all.await, drop(flight)) });
                let _ = timeout(PATIENCE, task).await;
            }
        });
        Self(sender)
    }

    /// The input is handled even if the caller stops waiting.
    pub async fn call(&self, key: K, input: I) -> Result<O> {
        self.submit(key, input)?.await.unwrap_or(Err(Error::Unavailable))
    }

    pub fn submit(&self, key: K, input: I) -> Result<oneshot::Receiver<Result<O>>> {
        let (reply, answer) = oneshot::channel();
        self.0.try_send((key, input, reply)).map_err(|_| outage("too many requests are waiting"))?;
        Ok(answer)
    }
}

async fn answer<O>(handling: impl Future<Output = Result<Vec<O>>>, replies: Vec<oneshot::Sender<Result<O>>>) {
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
        let batcher = Batcher::new(async |key: u32, inputs: Vec<u32>| match key {
            0 => Err(Error::NotFound),
            _ => Ok(inputs.iter().map(|input| (key * input, inputs.len())).collect()),
        });
        let answers = join_all((0..30).map(|n| batcher.call(n % 3, n))).await;
        for (n, answer) in (0..).zip(answers) {
            assert_eq!(answer, if n % 3 == 0 { Err(Error::NotFound) } else { Ok((n % 3 * n, 10)) });
        }
    }

    #[tokio::test]
    async fn a_stuck_batch_does_not_hold_up_later_ones() {
        let batcher = Batcher::new(async |stuck: bool, inputs: Vec<u8>| {
            if stuck {
                std::future::pending::<()>().await;
            }
            Ok(inputs)
        });
        assert!(timeout(Duration::from_millis(5), batcher.call(true, 1)).await.is_err());
        assert_eq!(timeout(Duration::from_secs(5), batcher.call(false, 2)).await, Ok(Ok(2)));
    }
}
