//! What can go wrong, and putting it right again.

use std::time::Duration;

use clap::ValueEnum;
use devstack::{Process, Proxy, RedisGroup, Server, Signal, Wire};
use tokio::time::sleep;

use super::{client::Client, judge::Allowances, rig::Rig};
use crate::domain::SaleId;

const OUTAGE: Duration = Duration::from_secs(2);
/// Longer than the timeouts of requests to the servers, so that those fire.
const SILENCE: Duration = Duration::from_secs(6);
/// Twenty redeliveries at the worker's pace would be over in a quarter of this.
const LONG_OUTAGE: Duration = Duration::from_secs(20);
const BACKLOG_TIME: Duration = Duration::from_secs(1);
const DRAIN_TIME: Duration = Duration::from_millis(300);

/// In the order of running. The last three leave the shop on other servers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    KillWeb,
    KillWorker,
    KillRedis,
    KillRabbitmq,
    KillMysql,
    KillAll,
    FreezeWeb,
    FreezeWorker,
    FreezeRedis,
    FreezeRabbitmq,
    FreezeMysql,
    CutRedis,
    CutRabbitmq,
    CutMysql,
    StallRedis,
    StallRabbitmq,
    StallMysql,
    ForgetRedis,
    ForgetRabbitmq,
    ForgetMysql,
    EmptyRedis,
    RewindRedis,
    LoseGate,
    LoseOutbox,
    PurgeQueue,
    DeleteQueue,
    MemoryAlarm,
    LongMysqlOutage,
    RollingRestart,
    SentinelFailover,
    ClusterFailover,
    LoseQueueLeader,
}

impl Fault {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn allowances(self) -> Allowances {
        let loses_data = [
            Self::KillRedis,
            Self::KillAll,
            Self::EmptyRedis,
            Self::RewindRedis,
            Self::LoseGate,
            Self::LoseOutbox,
            Self::SentinelFailover,
            Self::ClusterFailover,
        ];
        Allowances { rejections: loses_data.contains(&self), unanswered_requests: self != Self::RollingRestart }
    }

    /// Moves the shop to the kind of servers that the fault is about.
    pub fn prepare(self, rig: &mut Rig) -> anyhow::Result<()> {
        match self {
            Self::SentinelFailover => rig.move_to_redis(RedisGroup::with_sentinels),
            Self::ClusterFailover => rig.move_to_redis(|dir| RedisGroup::cluster(dir, 1)),
            Self::LoseQueueLeader => rig.move_to_rabbitmq_cluster(),
            _ => Ok(()),
        }
    }

    /// Returns when everything is back; or, where another server is to take over, as soon as the first is gone.
    pub async fn inject_and_heal(self, rig: &mut Rig, client: &Client, sale: u64) -> anyhow::Result<()> {
        let Rig { stack, webs, workers, proxies: [to_mysql, to_redis, to_rabbitmq], .. } = rig;
        match self {
            Self::KillWeb => kill(&mut [], &mut [&mut webs[0]], OUTAGE).await,
            // Both, since either may be the one that has the queue.
            Self::KillWorker => kill(&mut [], &mut workers.each_mut(), OUTAGE).await,
            Self::KillRedis => kill(&mut [&mut stack.redis], &mut [], OUTAGE).await,
            Self::KillRabbitmq => kill(&mut [&mut stack.rabbitmq], &mut [], OUTAGE).await,
            Self::KillMysql => kill(&mut [&mut stack.mysql], &mut [], OUTAGE).await,
            Self::LongMysqlOutage => kill(&mut [&mut stack.mysql], &mut [], LONG_OUTAGE).await,
            Self::KillAll => {
                let mut ours: Vec<&mut Process> = webs.iter_mut().chain(workers).collect();
                kill(&mut [&mut stack.mysql, &mut stack.redis, &mut stack.rabbitmq], &mut ours, OUTAGE).await
            }
            Self::FreezeWeb => freeze(|signal| webs[0].signal(signal)).await,
            Self::FreezeWorker => freeze(|signal| workers.iter().for_each(|worker| worker.signal(signal))).await,
            Self::FreezeRedis => freeze(|signal| stack.redis.signal(signal)).await,
            Self::FreezeRabbitmq => freeze(|signal| stack.rabbitmq.signal(signal)).await,
            Self::FreezeMysql => freeze(|signal| stack.mysql.signal(signal)).await,
            Self::CutRedis => spoil(to_redis, Wire::Cut).await,
            Self::CutRabbitmq => spoil(to_rabbitmq, Wire::Cut).await,
            Self::CutMysql => spoil(to_mysql, Wire::Cut).await,
            Self::StallRedis => spoil(to_redis, Wire::Stalled).await,
            Self::StallRabbitmq => spoil(to_rabbitmq, Wire::Stalled).await,
            Self::StallMysql => spoil(to_mysql, Wire::Stalled).await,
            Self::ForgetRedis => spoil(to_redis, Wire::Forgotten).await,
            Self::ForgetRabbitmq => spoil(to_rabbitmq, Wire::Forgotten).await,
            Self::ForgetMysql => spoil(to_mysql, Wire::Forgotten).await,
            Self::SentinelFailover | Self::ClusterFailover => rig.redis_primary(SaleId(sale)).map(Process::kill),
            Self::LoseQueueLeader => rig.kill_queue_leader(),
            Self::MemoryAlarm => {
                stack.rabbitmq.set_memory_alarm(true)?;
                sleep(SILENCE).await;
                stack.rabbitmq.set_memory_alarm(false)
            }
            Self::RollingRestart => {
                for (index, web) in webs.iter_mut().enumerate() {
                    client.drain(Some(index));
                    sleep(DRAIN_TIME).await;
                    web.restart()?;
                }
                client.drain(None);
                workers.iter_mut().try_for_each(Process::restart)
            }
            _ => self.lose_data(rig, SaleId(sale)).await,
        }
    }

    /// With a backlog in the queue.
    async fn lose_data(self, rig: &mut Rig, sale: SaleId) -> anyhow::Result<()> {
        // An earlier fault may have broken the drill's own connection, which is replaced only once that shows.
        let _ = rig.backend.gate.ping().await;
        let old_redis = (self == Self::RewindRedis).then(|| rig.copy_redis()).transpose()?;
        sleep(BACKLOG_TIME / 2).await;
        rig.workers.iter_mut().for_each(Process::kill);
        sleep(BACKLOG_TIME).await;
        match self {
            Self::LoseGate => rig.backend.gate.discard(sale).await?,
            Self::LoseOutbox => rig.backend.gate.lose_outbox(sale).await?,
            Self::PurgeQueue | Self::DeleteQueue => rig.backend.queue.lose_messages(self == Self::DeleteQueue).await?,
            _ => match old_redis {
                Some(copy) => rig.restore_redis(&copy)?,
                None => rig.backend.gate.lose_everything().await?,
            },
        }
        sleep(BACKLOG_TIME / 2).await;
        rig.workers.iter_mut().try_for_each(Process::restart)
    }
}

async fn kill(servers: &mut [&mut Server], ours: &mut [&mut Process], outage: Duration) -> anyhow::Result<()> {
    ours.iter_mut().for_each(|process| process.kill());
    servers.iter_mut().for_each(|server| server.kill());
    sleep(outage).await;
    servers.iter_mut().try_for_each(|server| server.restart())?;
    ours.iter_mut().try_for_each(|process| process.restart())
}

async fn freeze(signal: impl Fn(Signal)) -> anyhow::Result<()> {
    signal(Signal::STOP);
    let _thaw = Thaw(&signal);
    sleep(SILENCE).await;
    Ok(())
}

/// Also when the drill is interrupted: a frozen process would not hear that it should stop.
struct Thaw<'a>(&'a dyn Fn(Signal));

impl Drop for Thaw<'_> {
    fn drop(&mut self) {
        self.0(Signal::CONT);
    }
}

async fn spoil(proxy: &Proxy, wire: Wire) -> anyhow::Result<()> {
    proxy.set(wire);
    sleep(if wire == Wire::Stalled { SILENCE } else { OUTAGE }).await;
    proxy.set(Wire::Whole);
    Ok(())
}
