//! Follows a sale for those who have its page open: one read a tick, however many watch.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use time::OffsetDateTime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Result, board::Board};
use crate::{
    domain::{SaleId, SaleState, Terms, Units},
    store::Store,
};

const TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    pub terms: Terms,
    pub state: SaleState,
    pub available: Units,
    /// Whether it is sold out with some units unpaid.
    pub may_return: bool,
    pub next_deadline: Option<OffsetDateTime>,
}

#[derive(Clone)]
pub struct Live {
    store: Store,
    board: Board,
    watched: Arc<Mutex<HashMap<SaleId, watch::Sender<Option<Standing>>>>>,
    stopping: CancellationToken,
}

impl Live {
    pub(super) fn new(store: Store, board: Board, stopping: CancellationToken) -> Self {
        Self { store, board, watched: Arc::default(), stopping }
    }

    /// It holds `None` until the first read, and closes when the node stops.
    pub async fn watch(&self, sale: SaleId) -> Result<watch::Receiver<Option<Standing>>> {
        self.board.view(sale).await?;
        let mut watched = self.watched.lock();
        let sender = watched.entry(sale).or_insert_with(|| {
            let sender = watch::Sender::default();
            tokio::spawn(self.clone().follow(sale, sender.clone()));
            sender
        });
        Ok(sender.subscribe())
    }

    async fn follow(self, sale: SaleId, sender: watch::Sender<Option<Standing>>) {
        loop {
            if let Ok(standing) = self.read(sale).await {
                sender.send_if_modified(|last| last.replace(standing) != Some(standing));
            }
            let stopped = self.stopping.run_until_cancelled(tokio::time::sleep(TICK)).await.is_none();
            let mut watched = self.watched.lock();
            if stopped || sender.is_closed() {
                watched.remove(&sale);
                return;
            }
        }
    }

    async fn read(&self, sale: SaleId) -> Result<Standing> {
        let view = self.board.view(sale).await?;
        let unpaid = match view.state() {
            SaleState::SoldOut => self.store.figures.first_unpaid(sale).await.ok().flatten(),
            _ => None,
        };
        let (terms, state, available) = (view.terms, view.state(), view.available);
        Ok(Standing { terms, state, available, may_return: unpaid.is_some(), next_deadline: unpaid.flatten() })
    }
}
