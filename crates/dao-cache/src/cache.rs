//! One node's cache: its Redis, its data sources, and the two tasks that keep it right.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use redis_link::{Event, Link};
use serde::{Deserialize, Serialize};
use sqlx::{MySql, MySqlPool, pool::PoolConnection};
use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
    task::JoinSet,
    time::timeout,
};

use crate::{Table, TableSpec, Tx, changes, local::Trust, table::Shared};

const SUBSCRIBE_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no data source is named `{0}`: add it with `Builder::source`")]
    UnknownSource(String),
    #[error("no DAO caches a table named `{0}`")]
    UnknownTable(String),
    #[error("two DAOs claim the table or prefix `{0}`: a write through one would not evict the other's queries")]
    Clash(String),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
}

/// Make one for the process. Its tasks end when it and every DAO made from it are dropped.
#[derive(Clone)]
pub struct Cache {
    pub(crate) node: Arc<Node>,
    _tasks: Arc<JoinSet<()>>,
}

pub(crate) struct Node {
    pub id: u64,
    pub link: Link,
    pub namespace: String,
    pub channel: String,
    pub trust: Trust,
    pub sources: HashMap<String, Arc<Source>>,
    pub tables: RwLock<Vec<Arc<Shared>>>,
}

pub(crate) struct Source {
    pub pool: MySqlPool,
    loads: Semaphore,
    /// Rows of the change table whose evictions are done, waiting to be deleted together.
    pub applied_changes: Mutex<Vec<u64>>,
}

/// What a node publishes when it evicts. `stripes` is `None` for a whole table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Notice {
    pub node: u64,
    pub prefix: String,
    pub stripes: Option<Vec<u16>>,
}

pub struct Builder {
    link: Link,
    namespace: String,
    sources: HashMap<String, Arc<Source>>,
}

impl Builder {
    /// Adds a database. DAOs use the one named `default` unless they name another.
    pub fn source(mut self, name: &str, pool: MySqlPool) -> Self {
        // Half of the pool, so that misses cannot starve writes while Redis is away.
        let loads = Semaphore::new(pool.options().get_max_connections().div_ceil(2) as usize);
        self.sources.insert(name.into(), Arc::new(Source { pool, loads, applied_changes: Mutex::default() }));
        self
    }

    /// Starts the cache, and gives its subscription a moment to begin. It works without Redis until that is back.
    pub async fn start(self) -> Cache {
        let Self { link, namespace, sources } = self;
        let channel = format!("{namespace}:evictions");
        let (id, trust, tables) = (rand::random(), Trust::default(), RwLock::default());
        let node = Arc::new(Node { id, link, namespace, channel, trust, sources, tables });
        let (tried, mut first_try) = watch::channel(());
        let mut tasks = JoinSet::new();
        tasks.spawn(node.clone().listen(tried));
        for source in node.sources.values() {
            tasks.spawn(changes::relay(node.clone(), source.clone()));
        }
        let _ = timeout(SUBSCRIBE_WAIT, first_try.changed()).await;
        Cache { node, _tasks: Arc::new(tasks) }
    }
}

impl Cache {
    /// `namespace` begins every Redis key. Nodes that share databases must share it.
    pub fn builder(link: Link, namespace: &str) -> Builder {
        Builder { link, namespace: namespace.into(), sources: HashMap::new() }
    }

    /// Begins a transaction on the default source.
    pub async fn begin(&self) -> sqlx::Result<Tx> {
        self.begin_on("default").await
    }

    pub async fn begin_on(&self, source: &str) -> sqlx::Result<Tx> {
        Tx::begin(self.source(source).map_err(|error| sqlx::Error::Configuration(error.into()))?).await
    }

    /// Refreshes what is cached of rows that were changed from outside; with no keys, of the whole table.
    pub async fn evict(&self, table: &str, keys: &[String]) -> Result<(), Error> {
        let known = self.node.tables.read().iter().find(|known| known.spec.name == table).cloned();
        let shared = known.ok_or_else(|| Error::UnknownTable(table.into()))?;
        let groups = shared.groups_of_outside_write(keys);
        Ok(Table::new(self.clone(), shared).evict_durably(groups).await?)
    }

    /// The names of the tables that have a DAO.
    pub fn tables(&self) -> Vec<&'static str> {
        self.node.tables.read().iter().map(|table| table.spec.name).collect()
    }

    /// Used by generated constructors.
    pub fn table(&self, spec: &'static TableSpec) -> Result<Table, Error> {
        let source = self.source(spec.source)?;
        let mut tables = self.node.tables.write();
        let overlaps =
            |other: &TableSpec| other.prefix == spec.prefix || (other.source, other.name) == (spec.source, spec.name);
        let shared = match tables.iter().find(|other| overlaps(other.spec)) {
            Some(same) if same.spec == spec => same.clone(),
            Some(other) => return Err(Error::Clash(other.spec.name.into())),
            None => tables.push_mut(Arc::new(Shared::new(&self.node, spec, source))).clone(),
        };
        Ok(Table::new(self.clone(), shared))
    }

    fn source(&self, name: &str) -> Result<Arc<Source>, Error> {
        self.node.sources.get(name).cloned().ok_or_else(|| Error::UnknownSource(name.into()))
    }
}

impl Node {
    async fn listen(self: Arc<Self>, tried: watch::Sender<()>) {
        let hear = |event: Event<'_>| {
            match event {
                Event::Subscribed => return self.tables.read().iter().for_each(|table| table.versions.evict(None)),
                Event::Message(notice) => return self.hear_notice(notice),
                Event::CaughtUp(moment) => self.trust.renew(moment),
                Event::Lost => self.trust.withdraw(),
            }
            tried.send_replace(());
        };
        self.link.listen(&self.channel, hear).await;
    }

    fn hear_notice(&self, notice: &[u8]) {
        let Ok(notice) = serde_json::from_slice::<Notice>(notice) else { return };
        let tables = self.tables.read();
        if let Some(table) = tables.iter().find(|table| notice.node != self.id && table.spec.prefix == notice.prefix) {
            tracing::debug!(table = table.spec.name, "evicted locally on another node's notice");
            metrics::counter!("dao_cache_evictions_total", "table" => table.spec.name, "cause" => "notice")
                .increment(1);
            table.versions.evict(notice.stripes.as_deref());
        }
    }
}

impl Source {
    /// A connection for one load. The wait for a turn is bounded like the pool's own.
    pub async fn for_load(&self) -> sqlx::Result<(SemaphorePermit<'_>, PoolConnection<MySql>)> {
        match timeout(self.pool.options().get_acquire_timeout(), self.loads.acquire()).await {
            Ok(Ok(turn)) => Ok((turn, self.pool.acquire().await?)),
            _ => Err(sqlx::Error::PoolTimedOut),
        }
    }
}
