//! A running server, and the three together.

use std::{panic::resume_unwind, path::Path, thread};

use rustix::process::Signal;

use crate::{Process, folder::Folder};

/// A private server. Dropping it stops it: SIGTERM, then SIGKILL after 30 s.
pub struct Server {
    // Fields drop in this order, so the folder stays locked until its processes are gone.
    process: Process,
    companion: Option<Process>,
    pub(crate) folder: Folder,
    port: u16,
    url: String,
}

impl Server {
    pub(crate) fn new(
        folder: Folder,
        process: Process,
        companion: Option<Process>,
        port: u16,
        url: String,
    ) -> anyhow::Result<Self> {
        folder.finish()?;
        tracing::debug!(folder = %folder.path().display(), port, "private server is ready");
        Ok(Self { process, companion, folder, port, url })
    }

    /// Includes the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    /// Sends SIGKILL and waits until the server is gone.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Starts again on the same port and data, after stopping if it still runs. Returns when it is ready.
    pub fn restart(&mut self) -> anyhow::Result<()> {
        if let Some(companion) = &mut self.companion
            && !companion.is_running()
        {
            companion.restart()?;
        }
        self.process.restart()
    }

    /// `Signal::STOP` freezes the server and `Signal::CONT` resumes it.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Zero except on Linux.
    pub fn peak_memory_bytes(&self) -> u64 {
        self.process.peak_memory_bytes()
    }

    /// User and system time since the latest start. Zero except on Linux.
    pub fn cpu_seconds(&self) -> f64 {
        self.process.cpu_seconds() + self.companion.as_ref().map_or(0.0, Process::cpu_seconds)
    }
}

pub struct Stack {
    pub mysql: Server,
    pub redis: Server,
    pub rabbitmq: Server,
}

impl Stack {
    /// Starts the three servers side by side, each with a folder of its own in `dir`.
    pub fn start(dir: &Path) -> anyhow::Result<Self> {
        thread::scope(|scope| {
            let starts = [Server::mysql, Server::redis, Server::rabbitmq].map(|start| scope.spawn(move || start(dir)));
            let [mysql, redis, rabbitmq] =
                starts.map(|start| start.join().unwrap_or_else(|panic| resume_unwind(panic)));
            Ok(Self { mysql: mysql?, redis: redis?, rabbitmq: rabbitmq? })
        })
    }
}
