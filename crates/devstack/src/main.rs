//! Runs a command beside throwaway servers.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::Context;
use devstack::{Signal, Stack};
use rustix::process::{Pid, kill_process};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
    time::timeout,
};

const USAGE: &str = "Usage: devstack COMMAND [ARGS...]

Starts MySQL, Redis and RabbitMQ in a temporary folder and runs COMMAND with TEST_DATABASE_URL,
TEST_REDIS_URL and TEST_AMQP_URL set. Then removes them, and exits with COMMAND's status.";
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    let Some((program, args)) = words.split_first() else {
        eprintln!("{USAGE}");
        return Ok(ExitCode::from(2));
    };
    if program == "-h" || program == "--help" {
        println!("{USAGE}");
        return Ok(ExitCode::SUCCESS);
    }
    let status = run(program, args).await?;
    // As a shell reports it.
    let code = status.code().or(status.signal().map(|number| 128 + number));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

async fn run(program: &OsStr, args: &[OsString]) -> anyhow::Result<ExitStatus> {
    // Caught from the start, so that the folder is removed however early the signal comes.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut stop_signal = async || {
        tokio::select! {
            _ = interrupt.recv() => Signal::INT,
            _ = terminate.recv() => Signal::TERM,
        }
    };
    let dir = tempfile::Builder::new().prefix("devstack-").tempdir()?;
    let path = dir.path().to_owned();
    let mut starting = spawn_blocking(move || Stack::start(&path));
    let stack = tokio::select! {
        stack = &mut starting => Throwaway(stack??),
        signal = stop_signal() => {
            drop(starting.await?.map(Throwaway));
            return Ok(ExitStatus::from_raw(signal.as_raw()));
        }
    };
    let mut child = Command::new(program)
        .args(args)
        .env("TEST_DATABASE_URL", stack.0.mysql.url())
        .env("TEST_REDIS_URL", stack.0.redis.url())
        .env("TEST_AMQP_URL", stack.0.rabbitmq.url())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let signal = tokio::select! {
        status = child.wait() => return Ok(status?),
        signal = stop_signal() => signal,
    };
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        kill_process(pid, signal)?;
    }
    Ok(timeout(STOP_TIMEOUT, child.wait()).await.unwrap_or(Ok(ExitStatus::from_raw(signal.as_raw())))?)
}

/// Servers whose data is about to be deleted, so that an orderly shutdown would only cost time.
struct Throwaway(Stack);

impl Drop for Throwaway {
    fn drop(&mut self) {
        self.0.mysql.kill();
        self.0.redis.kill();
        self.0.rabbitmq.kill();
    }
}
