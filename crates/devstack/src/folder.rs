//! One server's folder: its lock, password, data and logs.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};

use crate::{Process, group, port::Probe};

/// Present from before the data is first made until the server has first been ready.
const UNFINISHED: &str = "unfinished";
const PID_EXTENSION: &str = "process";

pub(crate) struct Folder {
    path: PathBuf,
    lock: File,
    is_new: bool,
}

impl Folder {
    /// Takes `parent/name` for this process, and clears away what a killed owner left.
    pub fn claim(parent: &Path, name: &str) -> anyhow::Result<Self> {
        let path = parent.join(name);
        Self::open(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn open(path: &Path) -> anyhow::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        let path = path.canonicalize()?;
        let lock = File::create(path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!("it is in use by another process: stop that, or use another folder"),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        let is_new = path.join(UNFINISHED).exists() || !path.join("data").exists();
        let folder = Self { path, lock, is_new };
        for entry in fs::read_dir(&folder.path)? {
            let file = entry?.path();
            if file.extension().is_some_and(|extension| extension == PID_EXTENSION) {
                group::kill_orphan(&file)?;
            }
        }
        if is_new {
            folder.write(UNFINISHED, "")?;
            if folder.data().exists() {
                fs::remove_dir_all(folder.data())?;
            }
            fs::create_dir(folder.data())?;
            folder.write("password", &secret())?;
        }
        Ok(folder)
    }

    /// Whether the data folder is empty and waits to be initialised.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// From here on the data is kept.
    pub fn finish(&self) -> anyhow::Result<()> {
        if self.is_new {
            fs::remove_file(self.join(UNFINISHED))?;
            // Were the mark to come back after a power cut, the next start would wipe the data.
            File::open(&self.path)?.sync_all()?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn data(&self) -> PathBuf {
        self.join("data")
    }

    pub fn password(&self) -> anyhow::Result<String> {
        let file = self.join("password");
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(text.trim().to_owned())
    }

    /// The last start's port if it is free, so that a URL outlives a restart.
    pub fn port(&self) -> anyhow::Result<u16> {
        let last = fs::read_to_string(self.join("port")).ok().and_then(|text| text.parse().ok());
        let port = last.filter(|&port| crate::port::claim(port)).map_or_else(crate::free_port, Ok)?;
        self.write("port", &port.to_string())?;
        Ok(port)
    }

    /// Passwords reach servers in such files, since every local user can read a command line.
    pub fn write(&self, name: &str, text: &str) -> anyhow::Result<PathBuf> {
        let path = self.join(name);
        let write = || {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Starts a program in this folder, logging to `name.log`, and records it for the next owner.
    pub fn spawn(&self, name: &str, mut command: Command, probe: Option<Probe>) -> anyhow::Result<Process> {
        command.current_dir(&self.path);
        let base = self.join(name);
        Process::start(command, base.with_extension("log"), probe, Some(base.with_extension(PID_EXTENSION)))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child, between fork and exec, has a copy of the descriptor.
        let _ = self.lock.unlock();
    }
}

/// 128 random bits that need no quoting in a URL, SQL or a configuration file.
pub(crate) fn secret() -> String {
    format!("p{:032x}", rand::random::<u128>())
}
