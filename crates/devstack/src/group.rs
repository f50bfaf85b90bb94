//! A process group that does not outlive its owner.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::procfs::{self, Stat};

/// Its input closes when the owner ends, however that happens; then it kills its own group.
const GUARD_SCRIPT: &str = "trap '' HUP INT QUIT TERM USR1 USR2; read -r _; kill -s KILL 0";
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_PAUSE: Duration = Duration::from_millis(20);

/// Dropping it kills every member.
pub(crate) struct Group {
    /// Leads the group and is reaped last, so the group's id cannot pass to a stranger while we may signal it.
    guard: Child,
    pub child: Child,
}

impl Group {
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        let mut guard = Command::new("/bin/sh")
            .args(["-c", GUARD_SCRIPT])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run /bin/sh")?;
        match command.process_group(Pid::from_child(&guard).as_raw_nonzero().get()).spawn() {
            Ok(child) => Ok(Self { guard, child }),
            Err(error) => {
                // Waiting closes the guard's input, which ends it.
                let _ = guard.wait();
                Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only when no member is left.
        let _ = kill_process_group(self.id(), signal);
    }

    /// The child and its descendants.
    pub fn members(&self) -> impl Iterator<Item = Stat> {
        let guard = self.id();
        procfs::members(guard).filter(move |stat| stat.pid != guard)
    }

    /// Leaves what [`kill_orphan`] needs to find this group.
    pub fn record(&self, pid_file: &Path) -> anyhow::Result<()> {
        let Some(stat) = Stat::of(Pid::from_child(&self.child)) else { return Ok(()) };
        fs::write(pid_file, stat.identity()).with_context(|| format!("cannot write {}", pid_file.display()))
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.guard)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_and_wait(self.id());
        // Reaches a child that has left the group.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.guard.wait();
    }
}

/// Kills a recorded group that is still there: its guard was killed or frozen, or has not acted yet.
pub(crate) fn kill_orphan(pid_file: &Path) -> anyhow::Result<()> {
    let recorded = fs::read_to_string(pid_file).unwrap_or_default();
    if let Some(orphan) = Stat::with_identity(&recorded) {
        let pid = orphan.pid.as_raw_nonzero();
        tracing::debug!(pid, "ending a server that its owner left behind");
        ensure!(kill_and_wait(orphan.group), "process {pid}, recorded in {}, does not end", pid_file.display());
    }
    Ok(())
}

fn kill_and_wait(group: Pid) -> bool {
    let _ = kill_process_group(group, Signal::KILL);
    poll(KILL_TIMEOUT, || procfs::members(group).all(|stat| !stat.alive).then_some(())).is_some()
}

/// Asks until there is an answer or the time is up.
pub(crate) fn poll<T>(timeout: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    loop {
        let answer = ask();
        if answer.is_some() || Instant::now() >= deadline {
            return answer;
        }
        sleep(POLL_PAUSE);
    }
}
