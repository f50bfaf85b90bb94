//! Reading the dead letters. One that is not acknowledged stays.

use lapin::options::QueueDeclareOptions;

use super::{Error, Queue, Receipt, Session};

pub struct DeadLetters {
    session: Session,
    name: String,
    /// Counted at the start, so that letters which come back meanwhile are not read again.
    left: u32,
}

impl Queue {
    pub(super) fn dead_letter_queue(&self) -> String {
        format!("{}.dead", self.name)
    }

    pub async fn dead_letters(&self) -> Result<DeadLetters, Error> {
        let (session, name) = (self.open("dead letters").await?, self.dead_letter_queue());
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let left =
            session.channel.queue_declare(name.as_str().into(), passive, Default::default()).await?.message_count();
        Ok(DeadLetters { session, name, left })
    }
}

impl DeadLetters {
    pub async fn next(&mut self) -> Result<Option<(Vec<u8>, Receipt)>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let found = self.session.channel.basic_get(self.name.as_str().into(), Default::default()).await?;
        Ok(found.map(|found| (found.delivery.data, Receipt::for_parts(found.delivery.acker, 1))))
    }

    pub async fn close(self) {
        self.session.close().await;
    }
}
