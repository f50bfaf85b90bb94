//! RabbitMQ, with an Erlang port mapper of its own.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Process, Server, find_program,
    folder::{Folder, secret},
    free_port,
    port::Probe,
};

const PACKAGE: &str = "rabbitmq-server";
pub(crate) const USER: &str = "devstack";
const PACKAGED_SCRIPT: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

/// How to start one broker.
pub(crate) struct Node<'a> {
    pub name: &'a str,
    pub epmd_port: u16,
    pub password: &'a str,
    /// Whoever knows it can run code in the node, and the one that Erlang makes is guessable.
    pub cookie: &'a str,
    pub config: &'a str,
}

impl Server {
    /// RabbitMQ, with its data in `dir/rabbitmq`.
    pub fn rabbitmq(dir: &Path) -> anyhow::Result<Self> {
        Self::rabbitmq_with(dir, "")
    }

    /// As [`Server::rabbitmq`], with more lines for its configuration file.
    pub fn rabbitmq_with(dir: &Path, config: &str) -> anyhow::Result<Self> {
        find_script()?;
        let folder = Folder::claim(dir, "rabbitmq")?;
        let ((mapper, epmd_port), password) = (start_port_mapper(&folder)?, folder.password()?);
        Node { name: "devstack@localhost", epmd_port, password: &password, cookie: &secret(), config }
            .start(folder, Some(mapper))
    }

    /// Raises or clears a RabbitMQ server's memory alarm, under which it blocks publishers.
    pub fn set_memory_alarm(&self, raised: bool) -> anyhow::Result<()> {
        self.control_rabbitmq(&["set_vm_memory_high_watermark", if raised { "0" } else { "0.4" }]).map(drop)
    }

    pub(crate) fn control_rabbitmq(&self, words: &[&str]) -> anyhow::Result<String> {
        let mut control = node_command(&find_script()?.with_file_name("rabbitmqctl"), &self.folder)?;
        let output = control.env("LC_ALL", "C.UTF-8").args(words).output()?;
        anyhow::ensure!(output.status.success(), "rabbitmqctl: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Without one, Erlang starts a port mapper as a daemon that nobody would stop. Also returns its port.
pub(crate) fn start_port_mapper(folder: &Folder) -> anyhow::Result<(Process, u16)> {
    let (mut epmd, port) = (Command::new(find_program(&["epmd"], PACKAGE)?), free_port()?);
    epmd.args(["-address", "127.0.0.1", "-port", &port.to_string()]);
    Ok((folder.spawn("epmd", epmd, Some(Probe::accepts_connections(port)))?, port))
}

impl Node<'_> {
    pub fn start(&self, folder: Folder, mapper: Option<Process>) -> anyhow::Result<Server> {
        let (Self { name, epmd_port, password, cookie, config }, port) = (self, folder.port()?);
        let config = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n\
             default_user = {USER}\ndefault_pass = {password}\n{config}"
        );
        folder.write("rabbitmq.conf", &config)?;
        folder.write("node-name", name)?;
        folder.write("epmd-port", &epmd_port.to_string())?;
        folder.write("plugins", "[].\n")?;
        folder.write(".erlang.cookie", cookie)?;
        let command = node_command(&find_script()?, &folder)?;
        // The broker answers the protocol header with a method frame, whose type is 1.
        let probe = Probe { port, request: b"AMQP\0\0\x09\x01".to_vec(), skip_bytes: 0, reply: &[1] };
        let process = folder.spawn("server", command, Some(probe))?;
        Server::new(folder, process, mapper, port, format!("amqp://{USER}:{password}@127.0.0.1:{port}/%2f"))
    }
}

/// A distribution's `rabbitmq-server` on PATH is a wrapper that switches to the system's own account and data.
fn find_script() -> anyhow::Result<PathBuf> {
    let found = find_program(&["rabbitmq-server"], PACKAGE);
    let is_wrapper =
        |script: &PathBuf| ["/usr/sbin", "/usr/bin", "/sbin", "/bin"].iter().any(|folder| script.starts_with(folder));
    if Path::new(PACKAGED_SCRIPT).exists() && found.as_ref().ok().is_none_or(is_wrapper) {
        return Ok(PACKAGED_SCRIPT.into());
    }
    found
}

fn node_command(script: &Path, folder: &Folder) -> anyhow::Result<Command> {
    let mut command = Command::new(script);
    // Settings meant for another broker must not reach this one.
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RABBITMQ_")) {
        command.env_remove(name);
    }
    command
        .env("HOME", folder.path())
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        .env("ERL_EPMD_PORT", fs::read_to_string(folder.join("epmd-port"))?)
        // Also binds the short-lived helper nodes that the broker starts.
        .env("ERL_AFLAGS", "-kernel inet_dist_use_interface {127,0,0,1}")
        .env("RABBITMQ_NODENAME", fs::read_to_string(folder.join("node-name"))?)
        .env("RABBITMQ_DIST_PORT", free_port()?.to_string())
        .env("RABBITMQ_LOGS", "-")
        // The cores are shared with the other servers: no spinning, and no pinning to a core.
        .env("RABBITMQ_SCHEDULER_BUSY_WAIT_THRESHOLD", "none")
        .env("RABBITMQ_SCHEDULER_BIND_TYPE", "u");
    // Some of these never exist; naming them keeps the ones in /etc out.
    for (name, file) in [
        ("RABBITMQ_MNESIA_BASE", "data"),
        ("RABBITMQ_LOG_BASE", "log"),
        ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
        ("RABBITMQ_CONFIG_FILES", "conf.d"),
        ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
        ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
        ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
    ] {
        command.env(name, folder.join(file));
    }
    Ok(command)
}
