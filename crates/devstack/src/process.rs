//! A supervised program with a log file.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, anyhow};
use rustix::process::Signal;

use crate::{
    group::{Group, poll},
    port::Probe,
};

/// Long enough for crash recovery on a busy machine.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(180);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_TAIL_BYTES: u64 = 2_000;

/// A program in a process group of its own, so that Ctrl-C reaches only its owner.
///
/// Dropping it stops the program. If the owner ends without that, the group is killed.
pub struct Process {
    command: Command,
    log: PathBuf,
    probe: Option<Probe>,
    pid_file: Option<PathBuf>,
    group: Option<Group>,
}

impl Process {
    /// Starts `command` with its output appended to `log`, and waits until `ready_port` accepts connections.
    pub fn spawn(command: Command, log: &Path, ready_port: Option<u16>) -> anyhow::Result<Self> {
        Self::start(command, log.to_owned(), ready_port.map(Probe::accepts_connections), None)
    }

    pub(crate) fn start(
        command: Command,
        log: PathBuf,
        probe: Option<Probe>,
        pid_file: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let mut process = Self { command, log, probe, pid_file, group: None };
        process.restart()?;
        Ok(process)
    }

    /// Runs the same command again, after stopping it if it still runs. Returns when it is ready.
    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.stop();
        let log = File::options().create(true).append(true).open(&self.log);
        let log = log.with_context(|| format!("cannot open {}", self.log.display()))?;
        let mut group = Group::spawn(self.command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log))?;
        if let Some(pid_file) = &self.pid_file {
            group.record(pid_file)?;
        }
        if let Some(probe) = &self.probe {
            let outcome = poll(START_TIMEOUT, || match group.child.try_wait() {
                Ok(Some(status)) => Some(Err(self.failure(&format!("ended while starting ({status})")))),
                _ => probe.succeeds().then_some(Ok(())),
            });
            outcome.unwrap_or_else(|| Err(self.failure(&format!("was not ready after {START_TIMEOUT:?}"))))?;
        }
        self.group = Some(group);
        Ok(())
    }

    /// Sends SIGKILL to the group and waits until it is gone.
    pub fn kill(&mut self) {
        self.group = None;
    }

    /// Sends SIGTERM and returns the exit status; `None` if it was stopped before, or had to be killed after 30 s.
    pub fn stop(&mut self) -> Option<ExitStatus> {
        self.signal(Signal::TERM);
        // A frozen program could not act on it.
        self.signal(Signal::CONT);
        let status = self.wait(STOP_TIMEOUT);
        self.kill();
        status
    }

    /// Waits for the program to end by itself; `None` if it still runs after `timeout`, or was stopped before.
    pub fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let child = &mut self.group.as_mut()?.child;
        poll(timeout, || child.try_wait().ok().flatten())
    }

    pub fn is_running(&mut self) -> bool {
        self.group.is_some() && self.wait(Duration::ZERO).is_none()
    }

    /// The program's process id, until it is stopped or killed.
    pub fn id(&self) -> Option<u32> {
        self.group.as_ref().map(|group| group.child.id())
    }

    /// Signals the whole group: `Signal::STOP` freezes it and `Signal::CONT` resumes it.
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = &self.group {
            group.signal(signal);
        }
    }

    /// User and system time of the group since its latest start. Zero except on Linux.
    pub fn cpu_seconds(&self) -> f64 {
        let ticks: u64 = self.group.iter().flat_map(Group::members).map(|stat| stat.cpu_ticks).sum();
        ticks as f64 / rustix::param::clock_ticks_per_second() as f64
    }

    /// The sum of the running members' peak resident sizes. Zero except on Linux.
    pub fn peak_memory_bytes(&self) -> u64 {
        self.group.iter().flat_map(Group::members).filter_map(|stat| stat.peak_memory_bytes()).sum()
    }

    pub(crate) fn failure(&self, what_happened: &str) -> anyhow::Error {
        let (program, log) = (self.command.get_program().display(), self.log.display());
        anyhow!("{program} {what_happened}. The end of {log}:\n{}", tail(&self.log).unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn tail(log: &Path) -> std::io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
