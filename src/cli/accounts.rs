//! `seckill admin` and `seckill buyers`.

use std::io::{BufWriter, IsTerminal, Write, stdin, stdout};

use clap::Subcommand;
use futures_util::{StreamExt, stream};

use super::{
    connect::{self, Patience},
    settings,
};
use crate::{
    domain::{Login, Password, Role},
    shop::Accounts,
};

const BUYERS_PER_STEP: u32 = 2000;
/// MySQL, Redis and this process each get something to do.
const STEPS_AT_ONCE: usize = 3;

#[derive(Subcommand)]
pub enum Admin {
    /// Make an operator's account; the password is the first line of standard input
    Create {
        login: String,
        #[command(flatten)]
        settings: Settings,
    },
}

#[derive(Subcommand)]
pub enum Buyers {
    /// Make accounts without passwords, and print a Bearer token for each
    Create {
        #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
        count: u32,
        #[command(flatten)]
        settings: Settings,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    stores: settings::Stores,
    #[command(flatten)]
    accounts: settings::Accounts,
}

impl Settings {
    async fn open(&self) -> anyhow::Result<Accounts> {
        let (store, gate, _) = connect::stores(&self.stores, Patience::None).await?;
        Ok(Accounts::new(store, &gate, &self.accounts.options()))
    }
}

impl Admin {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Create { login, settings } = self;
        let (login, accounts) = (Login::new(&login)?, settings.open().await?);
        let line = if stdin().is_terminal() {
            rpassword::prompt_password("Password: ")?
        } else {
            stdin().lines().next().transpose()?.unwrap_or_default()
        };
        accounts.register(&login, &Password::new(&line), Role::Admin).await?;
        println!("created the admin {}", login.as_str());
        Ok(())
    }
}

impl Buyers {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Create { count, settings } = self;
        let accounts = settings.open().await?;
        let steps = (0..count).step_by(BUYERS_PER_STEP as usize).map(|done| (count - done).min(BUYERS_PER_STEP));
        let steps = steps.map(|step| accounts.create_load_test_buyers(step as usize));
        let (mut steps, mut output) = (stream::iter(steps).buffered(STEPS_AT_ONCE), BufWriter::new(stdout()));
        while let Some(tokens) = steps.next().await {
            tokens?.iter().try_for_each(|token| writeln!(output, "{token}"))?;
        }
        Ok(output.flush()?)
    }
}
