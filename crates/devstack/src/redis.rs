//! Redis or Valkey.

use std::{path::Path, process::Command};

use crate::{Server, find_program, folder::Folder, port::Probe};

impl Server {
    /// Redis or Valkey, with its data in `dir/redis`, in an append-only file that is synced every second.
    pub fn redis(dir: &Path) -> anyhow::Result<Self> {
        Self::redis_with(dir, "")
    }

    /// As [`Server::redis`], with more lines for its configuration file.
    pub fn redis_with(dir: &Path, config: &str) -> anyhow::Result<Self> {
        let command = server_command()?;
        let folder = Folder::claim(dir, "redis")?;
        let (port, password) = (folder.port()?, folder.password()?);
        let config = format!(
            "bind 127.0.0.1\nport {port}\nrequirepass {password}\n\
             dir ./data\nappendonly yes\nappendfsync everysec\nsave \"\"\n{config}"
        );
        folder.write("redis.conf", &config)?;
        // PING is answered with an error for as long as the data is being loaded.
        let request = format!("AUTH {password}\r\nPING\r\n").into_bytes();
        let probe = Probe { port, request, skip_bytes: 0, reply: b"+OK\r\n+PONG\r\n" };
        let process = folder.spawn("server", command, Some(probe))?;
        Self::new(folder, process, None, port, format!("redis://:{password}@127.0.0.1:{port}"))
    }
}

/// Reads `redis.conf` in the folder that it runs in.
pub(crate) fn server_command() -> anyhow::Result<Command> {
    let mut command =
        Command::new(find_program(&["redis-server", "valkey-server"], "redis-server (or valkey-server)")?);
    // Newer versions refuse to start under a locale that is not installed.
    command.arg("./redis.conf").env("LC_ALL", "C");
    Ok(command)
}
