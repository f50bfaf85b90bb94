//! `seckill dead-letters`.

use clap::Subcommand;

use super::{
    connect::{self, Patience},
    settings::Servers,
};

#[derive(Subcommand)]
pub enum DeadLetters {
    /// Print the messages that no worker could use, one a line, and leave them where they are
    List(Servers),
    /// Put them back in the queue. Those that are still of no use come back
    Replay(Servers),
}

impl DeadLetters {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Self::List(servers) | Self::Replay(servers)) = &self;
        let (backend, _) = connect::backend(servers, Patience::None).await?;
        let mut letters = backend.queue.dead_letters().await?;
        let mut count = 0;
        while let Some((body, receipt)) = letters.next().await? {
            count += 1;
            match self {
                // Escaped, since they can hold anything, and a terminal would act on some of it.
                Self::List(_) => println!("{}", body.escape_ascii().to_string().replace("\\\"", "\"")),
                Self::Replay(_) => {
                    backend.publisher.publish_bytes(&body).await?;
                    receipt.ack().await;
                }
            }
        }
        letters.close().await;
        eprintln!("{count} dead letters");
        Ok(())
    }
}
