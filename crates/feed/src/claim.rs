//! A run's hold on the databases that it writes to.
//!
//! The hold is a named lock, so it ends with its connection. Tables are swapped and updated on that same connection: a
//! run that has lost its hold can change nothing.

use sqlx::{Connection, MySqlConnection};

use crate::{
    Error, Result, Stage,
    config::Config,
    database::{are_one, execute},
    error::refuse,
    read, staging,
};

/// A killed run's last statement may take this long to end.
const LOCK_WAIT_S: u32 = 3;
const LOCK: &str = "CONCAT('feed:', SHA2(DATABASE(), 224))";

pub(crate) struct Claims {
    /// Each connection, with the stages whose database it is.
    held: Vec<(Vec<Stage>, MySqlConnection)>,
}

impl Claims {
    pub async fn take(config: &Config, stages: &[Stage]) -> Result<Self> {
        let mut claims = Self { held: Vec::new() };
        // `update` reads what `load` writes.
        let is_needed =
            |stage: &&Stage| stages.contains(stage) || (**stage == Stage::Load && stages.contains(&Stage::Update));
        for &stage in Stage::ALL.iter().filter(is_needed) {
            let database = config.target(stage)?;
            let mut db = database.writer().await?;
            match claims.position_of(&mut db).await? {
                Some(index) => claims.held[index].0.push(stage),
                None if read::number(&mut db, &format!("SELECT GET_LOCK({LOCK}, {LOCK_WAIT_S}) <=> 1"), &[])
                    .await?
                    == 1 =>
                {
                    staging::drop_leftovers(&mut db).await?;
                    claims.held.push((vec![stage], db));
                }
                None => return Err(Error::Busy(database.name().into())),
            }
        }
        claims.keep_apart_from_live(config).await?;
        Ok(claims)
    }

    async fn position_of(&mut self, other: &mut MySqlConnection) -> Result<Option<usize>> {
        for (index, (_, db)) in self.held.iter_mut().enumerate() {
            if are_one(db, other).await? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// The other stages replace whole tables, which must never happen to a live one.
    async fn keep_apart_from_live(&mut self, config: &Config) -> Result<()> {
        let Ok(live) = config.target(Stage::Update) else { return Ok(()) };
        // A stage that does not need the live database runs while that is away.
        let Ok(mut live) = live.writer().await else { return Ok(()) };
        if self.position_of(&mut live).await?.is_some_and(|index| self.held[index].0 != [Stage::Update]) {
            refuse!(
                "db.update_db is also the sync or load database, whose tables a run replaces; give those their own"
            );
        }
        Ok(live.close().await?)
    }

    pub fn of(&mut self, stage: Stage) -> &mut MySqlConnection {
        &mut self.held.iter_mut().find(|(stages, _)| stages.contains(&stage)).expect("claimed at the start").1
    }

    /// The next run can begin when this returns.
    pub async fn release(self) {
        for (_, mut db) in self.held {
            let _ = execute(&mut db, "ROLLBACK").await;
            let _ = staging::drop_leftovers(&mut db).await;
            let _ = execute(&mut db, format!("DO RELEASE_LOCK({LOCK})")).await;
            let _ = db.close().await;
        }
    }
}
