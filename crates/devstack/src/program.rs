//! Finding installed programs.

use std::{env, path::PathBuf};

use anyhow::Context;

/// Where packages put servers. An ordinary user's PATH often lacks them.
const SERVER_FOLDERS: [&str; 5] = ["/usr/local/sbin", "/usr/sbin", "/usr/libexec", "/opt/homebrew/sbin", "/sbin"];

/// The first of `names` in the first folder that has any, so PATH decides between MariaDB and MySQL.
///
/// `package` says what to install if there is none.
pub fn find_program(names: &[&str], package: &str) -> anyhow::Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .chain(SERVER_FOLDERS.map(PathBuf::from))
        .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
        .find(|program| program.is_file() && rustix::fs::access(program, rustix::fs::Access::EXEC_OK).is_ok())
        .with_context(|| format!("{} was not found on PATH: install {package}", names.join(" or ")))?;
    // Servers start in their own folders, where a relative PATH entry means something else.
    Ok(std::path::absolute(found)?)
}
