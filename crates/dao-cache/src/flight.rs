//! Lets concurrent misses on one key share one load.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Key, local::Stamp};

/// `Some(None)` says that the load failed. The channel closes without a word if the loader was dropped or panicked.
type Landing<V> = Option<Option<Vec<V>>>;

pub(crate) struct Flights<K, V>(Mutex<HashMap<K, Seat<V>>>);

/// One key's place in a load that is under way.
#[derive(Clone)]
pub(crate) struct Seat<V> {
    stamp: Stamp,
    flight: watch::Receiver<Landing<V>>,
    index: usize,
}

pub(crate) enum Arrival<V> {
    Value(V),
    Failed,
    Abandoned,
}

/// The duty to load some keys. However it ends, those who wait are woken.
pub(crate) struct Flight<'a, K: Key, V> {
    flights: &'a Flights<K, V>,
    keys: Vec<K>,
    landing: watch::Sender<Landing<V>>,
}

impl<K: Key, V: Clone> Flights<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Gives each key a seat in a load under way, or `None` if it falls to the returned flight.
    pub fn board<'k>(&self, keys: impl Iterator<Item = (&'k K, Stamp)>) -> (Flight<'_, K, V>, Vec<Option<Seat<V>>>) {
        let (landing, flight) = watch::channel(None);
        let mut own = Flight { flights: self, keys: Vec::new(), landing };
        let mut under_way = self.0.lock();
        let seats = keys.map(|(key, stamp)| match under_way.get(key) {
            // A load that began before an eviction may bring the old row.
            Some(seat) if seat.stamp == stamp => Some(seat.clone()),
            _ => {
                under_way.insert(key.clone(), Seat { stamp, flight: flight.clone(), index: own.keys.len() });
                own.keys.push(key.clone());
                None
            }
        });
        let seats = seats.collect();
        drop(under_way);
        (own, seats)
    }
}

impl<K: Key, V> Flight<'_, K, V> {
    /// `values` are in the order in which the keys boarded; `None` says that the load failed.
    pub fn land(self, values: Option<Vec<V>>) {
        self.landing.send_replace(Some(values));
    }
}

impl<K: Key, V> Drop for Flight<'_, K, V> {
    fn drop(&mut self) {
        let own = self.landing.subscribe();
        let mut under_way = self.flights.0.lock();
        for key in &self.keys {
            if under_way.get(key).is_some_and(|seat| seat.flight.same_channel(&own)) {
                under_way.remove(key);
            }
        }
    }
}

impl<V: Clone> Seat<V> {
    pub async fn arrival(mut self) -> Arrival<V> {
        match self.flight.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Some(values))) => Arrival::Value(values[self.index].clone()),
            Ok(_) => Arrival::Failed,
            Err(_) => Arrival::Abandoned,
        }
    }
}
