//! Processes and ports: nothing is left running, and nothing else is touched.

use std::{
    collections::HashSet,
    env, fs,
    net::TcpStream,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use deadpool_redis::redis::{self, Commands};
use devstack::{Process, Server, Signal, find_program, free_port};

const OWNER_DIR: &str = "DEVSTACK_TEST_OWNER_DIR";

fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// In the copy of this program that `start_owner` runs: holds a Redis with one key until its input closes.
fn act_as_owner() -> anyhow::Result<bool> {
    let Some(dir) = env::var_os(OWNER_DIR) else { return Ok(false) };
    let server = Server::redis(dir.as_ref())?;
    redis::Client::open(server.url())?.set::<_, _, ()>("note", "kept")?;
    fs::write(Path::new(&dir).join("port"), server.port().to_string())?;
    std::io::read_to_string(std::io::stdin())?;
    Ok(true)
}

fn start_owner(dir: &Path) -> anyhow::Result<(Child, u16)> {
    let owner = Command::new(env::current_exe()?)
        .args(["--exact", "servers_end_with_a_killed_owner_and_keep_their_data"])
        .env(OWNER_DIR, dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    Ok((owner, wait_for("the owner's server", || fs::read_to_string(dir.join("port")).ok()?.parse().ok())))
}

fn note_in(server: &Server) -> redis::RedisResult<String> {
    redis::Client::open(server.url())?.get("note")
}

#[test]
fn servers_end_with_a_killed_owner_and_keep_their_data() -> anyhow::Result<()> {
    if act_as_owner()? {
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    let (mut owner, port) = start_owner(dir.path())?;
    owner.kill()?;
    owner.wait()?;
    wait_for("the server to end", || (!listens(port)).then_some(()));
    assert_eq!(note_in(&Server::redis(dir.path())?)?, "kept");
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn the_next_owner_ends_a_server_that_outlived_its_guard() -> anyhow::Result<()> {
    use rustix::process::{Pid, getpgid, kill_process};

    let dir = tempfile::tempdir()?;
    let (mut owner, port) = start_owner(dir.path())?;
    let record = fs::read_to_string(dir.path().join("redis/server.process"))?;
    let server = Pid::from_raw(record.split(' ').next().unwrap().parse()?);
    // The guard leads the server's group.
    kill_process(getpgid(server)?, Signal::KILL)?;
    owner.kill()?;
    owner.wait()?;
    assert!(listens(port));

    let successor = Server::redis(dir.path())?;
    assert!(!listens(port) || successor.port() == port);
    assert_eq!(note_in(&successor)?, "kept");
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_inherited_a_recorded_id_is_left_alone() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    drop(Server::redis(dir.path())?);
    let mut bystander = Process::spawn(shell("sleep 60"), &dir.path().join("log"), None)?;
    let pid_file = dir.path().join("redis/server.process");
    let record = fs::read_to_string(&pid_file)?;
    fs::write(&pid_file, format!("{} {}", bystander.id().unwrap(), record.split_once(' ').unwrap().1))?;

    let _server = Server::redis(dir.path())?;
    assert!(bystander.is_running());
    Ok(())
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn a_frozen_process_is_stopped_gracefully() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let mut process = Process::spawn(shell("exec sleep 60"), &dir.path().join("log"), None)?;
    process.signal(Signal::STOP);
    assert_eq!(process.stop().and_then(|status| status.signal()), Some(Signal::TERM.as_raw()));
    assert_eq!(process.stop(), None);
    Ok(())
}

#[test]
fn errors_say_what_went_wrong() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let early_exit = Process::spawn(shell("echo no luck; exit 3"), &dir.path().join("log"), Some(free_port()?));
    let message = early_exit.err().expect("it never listened").to_string();
    assert!(message.contains("exit status: 3") && message.ends_with("no luck"), "{message}");
    let missing = find_program(&["no-such-server"], "its-package").unwrap_err().to_string();
    assert!(missing.ends_with("install its-package"), "{missing}");
    Ok(())
}

#[test]
fn parallel_callers_get_different_ports() {
    let callers = [(); 8].map(|()| thread::spawn(|| [(); 25].map(|()| free_port().unwrap())));
    let ports: HashSet<u16> = callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect();
    assert_eq!(ports.len(), 200);
}
