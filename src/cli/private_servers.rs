//! The servers of `seckill dev`: started unless their URL is given, and started again if they die.

use std::{
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, JoinHandle},
    time::Duration,
};

use devstack::Server;

const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const VARIABLES: [&str; 3] = ["DATABASE_URL", "REDIS_URL", "AMQP_URL"];

/// Dropping it stops the servers.
pub struct PrivateServers {
    /// MySQL's, Redis's and RabbitMQ's.
    pub urls: [String; 3],
    /// A shell script that exports the private servers' URLs. They hold passwords, so they are not printed.
    pub environment: PathBuf,
    watcher: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl PrivateServers {
    pub fn start(dir: &Path, given: [Option<String>; 3]) -> anyhow::Result<Self> {
        let environment = dir.join("env");
        // A shell that has sourced that file names these very servers.
        let own = fs::read_to_string(&environment).unwrap_or_default();
        let given = given.map(|url| url.filter(|url| !url.is_empty() && !own.contains(&format!("'{url}'"))));
        let started: Vec<Option<Server>> = thread::scope(|scope| {
            let starts = [Server::mysql, Server::redis, Server::rabbitmq].into_iter().zip(&given);
            let starts: Vec<_> =
                starts.map(|(start, url)| scope.spawn(move || url.is_none().then(|| start(dir)))).collect();
            starts
                .into_iter()
                .map(|start| start.join().expect("starting does not panic").transpose())
                .collect::<Result<_, _>>()
        })?;

        fs::create_dir_all(dir)?;
        let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&environment)?;
        let (mut urls, mut servers) = (given.map(Option::unwrap_or_default), Vec::new());
        for ((variable, url), server) in VARIABLES.into_iter().zip(&mut urls).zip(started) {
            let Some(server) = server else { continue };
            *url = server.url().into();
            writeln!(file, "export {variable}='{url}'")?;
            servers.push((variable, server));
        }
        let (running, stopped) = mpsc::channel();
        Ok(Self { urls, environment, watcher: Some((running, thread::spawn(move || watch(servers, &stopped)))) })
    }
}

fn watch(mut servers: Vec<(&str, Server)>, stopped: &mpsc::Receiver<()>) {
    while stopped.recv_timeout(WATCH_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        for (variable, server) in &mut servers {
            if !server.is_running() {
                tracing::warn!("the server at {variable} has died; starting it again");
                let _ = server.restart().inspect_err(|error| tracing::error!("{error:#}"));
            }
        }
    }
}

impl Drop for PrivateServers {
    fn drop(&mut self) {
        if let Some((running, watcher)) = self.watcher.take() {
            drop(running);
            let _ = watcher.join();
        }
    }
}
