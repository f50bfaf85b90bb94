//! Redis or Valkey.

use std::{path::Path, process::Command};

use crate::{Server, find_program, folder::Folder, port::Probe};

impl Server {
    /// Redis or Valkey, with its data in `dir/redis`, in an append-only file that is synced every second.
    pub fn redis(dir: &Path) -> anyhow::Result<Self> {
        let program = find_program(&["redis-server", "valkey-server"], "redis-server (or valkey-server)")?;
        let folder = Folder::claim(dir, "redis")?;
        let (port, password) = (folder.port()?, folder.password()?);
        let config = format!(
            "bind 127.0.0.1\nport {port}\nrequirepass {password}\n\
             dir ./data\nappendonly yes\nappendfsync everysec\nsave \"\"\n"
        );
        folder.write("redis.conf", &config)?;
        let mut command = Command::new(program);
        // Newer versions refuse to start under a locale that is not installed.
        command.arg("./redis.conf").env("LC_ALL", "C");
        // PING is answered with an error for as long as the data is being loaded.
        let request = format!("AUTH {password}\r\nPING\r\n").into_bytes();
        let probe = Probe { port, request, skip_bytes: 0, reply: b"+OK\r\n+PONG\r\n" };
        let process = folder.spawn("server", command, Some(probe))?;
        Self::new(folder, process, None, port, format!("redis://:{password}@127.0.0.1:{port}"))
    }
}
