//! MariaDB, or MySQL 8 and later.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;

use crate::{Server, find_program, folder::Folder, port::Probe, process::START_TIMEOUT};

const PACKAGE: &str = "mariadb-server (or mysql-server 8 or later)";
const DATABASE: &str = "seckill";
const USER: &str = "devstack";

const COMMON_OPTIONS: [&str; 6] = [
    "--bind-address=127.0.0.1",
    // No Unix socket: its path may not exceed about 100 bytes, which a deep folder would.
    "--socket=",
    "--character-set-server=utf8mb4",
    "--innodb-flush-log-at-trx-commit=1",
    "--max-connections=1000",
    "--skip-log-bin",
];

impl Server {
    /// MariaDB or MySQL, with its data in `dir/mysql`. Every commit is flushed to disk.
    ///
    /// The URL names an existing utf8mb4 database and a user with all privileges.
    pub fn mysql(dir: &Path) -> anyhow::Result<Self> {
        Self::mysql_with(dir, &[])
    }

    /// As [`Server::mysql`], with more options for the server, such as `--innodb-buffer-pool-size=1G`.
    pub fn mysql_with(dir: &Path, options: &[&str]) -> anyhow::Result<Self> {
        let engine = Engine::find()?;
        let folder = Folder::claim(dir, "mysql")?;
        // A starting server deletes the temporary tables it finds, so servers must not share that folder.
        fs::create_dir_all(folder.join("tmp"))?;
        if folder.is_new() {
            engine.initialise(&folder)?;
        }
        let (port, password) = (folder.port()?, folder.password()?);
        let setup = format!(
            "CREATE DATABASE IF NOT EXISTS {DATABASE} CHARACTER SET utf8mb4;\n\
             CREATE USER IF NOT EXISTS '{USER}'@'%' IDENTIFIED BY '{password}';\n\
             GRANT ALL ON *.* TO '{USER}'@'%' WITH GRANT OPTION;\n"
        );
        let mut command = engine.server(&folder);
        command.arg(path_option("--init-file", &folder.write("setup.sql", &setup)?));
        command.arg(format!("--port={port}")).args(COMMON_OPTIONS).args(options);
        // The greeting, whose fifth byte is the protocol version, comes only after the setup has run.
        let probe = Probe { port, request: Vec::new(), skip_bytes: 4, reply: &[10] };
        let process = folder.spawn("server", command, Some(probe))?;
        Self::new(folder, process, None, port, format!("mysql://{USER}:{password}@127.0.0.1:{port}/{DATABASE}"))
    }
}

struct Engine {
    program: PathBuf,
    is_mariadb: bool,
}

impl Engine {
    fn find() -> anyhow::Result<Self> {
        let program = find_program(&["mariadbd", "mysqld"], PACKAGE)?;
        let version = Command::new(&program).args(["--no-defaults", "--version"]).output();
        let version = version.with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self { program, is_mariadb: String::from_utf8_lossy(&version.stdout).contains("MariaDB") })
    }

    fn server(&self, folder: &Folder) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--no-defaults").arg(path_option("--datadir", &folder.data())).env("TMPDIR", folder.join("tmp"));
        if rustix::process::geteuid().is_root() {
            command.arg("--user=root");
        }
        if !self.is_mariadb {
            // The X protocol would open a second, fixed port.
            command.args(["--loose-mysqlx=OFF", "--secure-file-priv=NULL"]);
        }
        command
    }

    /// Both ways leave the built-in root account without a password that anybody else could know.
    fn initialise(&self, folder: &Folder) -> anyhow::Result<()> {
        let command = if self.is_mariadb {
            let mut script = Command::new(find_program(&["mariadb-install-db", "mysql_install_db"], PACKAGE)?);
            // The script splits paths at spaces, so it gets a relative one.
            script.args(["--no-defaults", "--datadir=./data", "--skip-test-db", "--skip-name-resolve"]);
            script.env("TMPDIR", folder.join("tmp"));
            script
        } else {
            let mut server = self.server(folder);
            server.arg("--initialize");
            server
        };
        let mut process = folder.spawn("install", command, None)?;
        match process.wait(START_TIMEOUT) {
            Some(status) if status.success() => Ok(()),
            _ => Err(process.failure("could not make the data folder")),
        }
    }
}

fn path_option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("{name}="));
    option.push(path);
    option
}
