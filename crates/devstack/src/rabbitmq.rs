//! RabbitMQ, with an Erlang port mapper of its own.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Server, find_program,
    folder::{Folder, secret},
    free_port,
    port::Probe,
};

const PACKAGE: &str = "rabbitmq-server";
const USER: &str = "devstack";
const PACKAGED_SCRIPT: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

impl Server {
    /// RabbitMQ, with its data in `dir/rabbitmq`.
    pub fn rabbitmq(dir: &Path) -> anyhow::Result<Self> {
        let (script, mut epmd) = (find_script()?, Command::new(find_program(&["epmd"], PACKAGE)?));
        let folder = Folder::claim(dir, "rabbitmq")?;
        let (port, epmd_port, password) = (folder.port()?, free_port()?, folder.password()?);

        // Without one, Erlang starts a port mapper as a daemon that nobody would stop.
        epmd.args(["-address", "127.0.0.1", "-port", &epmd_port.to_string()]);
        let epmd = folder.spawn("epmd", epmd, Some(Probe::accepts_connections(epmd_port)))?;

        let config = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n\
             default_user = {USER}\ndefault_pass = {password}\n"
        );
        folder.write("rabbitmq.conf", &config)?;
        folder.write("epmd-port", &epmd_port.to_string())?;
        folder.write("plugins", "[].\n")?;
        // Whoever knows the cookie can run code in the node, and the one that Erlang makes is guessable.
        folder.write(".erlang.cookie", &secret())?;
        let command = node_command(&script, &folder, epmd_port)?;
        // The broker answers the protocol header with a method frame, whose type is 1.
        let probe = Probe { port, request: b"AMQP\0\0\x09\x01".to_vec(), skip_bytes: 0, reply: &[1] };
        let process = folder.spawn("server", command, Some(probe))?;
        Self::new(folder, process, Some(epmd), port, format!("amqp://{USER}:{password}@127.0.0.1:{port}/%2f"))
    }

    /// Raises or clears a RabbitMQ server's memory alarm, under which it blocks publishers.
    pub fn set_memory_alarm(&self, raised: bool) -> anyhow::Result<()> {
        let epmd_port = std::fs::read_to_string(self.folder.join("epmd-port"))?.parse()?;
        let mut control = node_command(&find_script()?.with_file_name("rabbitmqctl"), &self.folder, epmd_port)?;
        control.env("LC_ALL", "C.UTF-8").args(["set_vm_memory_high_watermark", if raised { "0" } else { "0.4" }]);
        let output = control.output()?;
        anyhow::ensure!(output.status.success(), "rabbitmqctl: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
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

fn node_command(script: &Path, folder: &Folder, epmd_port: u16) -> anyhow::Result<Command> {
    let mut command = Command::new(script);
    // Settings meant for another broker must not reach this one.
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RABBITMQ_")) {
        command.env_remove(name);
    }
    command
        .env("HOME", folder.path())
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        .env("ERL_EPMD_PORT", epmd_port.to_string())
        // Also binds the short-lived helper nodes that the broker starts.
        .env("ERL_AFLAGS", "-kernel inet_dist_use_interface {127,0,0,1}")
        .env("RABBITMQ_NODENAME", "devstack@localhost")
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
