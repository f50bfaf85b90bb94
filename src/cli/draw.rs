//! `seckill draw`.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::Subcommand;

use crate::domain::DrawRecord;

#[derive(Subcommand)]
pub enum Draw {
    /// Check a record saved from /api/sales/ID/draw. It needs no server
    Verify {
        file: PathBuf,
        /// Your entry, to see that it is in the draw and at which rank
        #[arg(long)]
        entry: Option<String>,
        /// The commitment that you saved before the draw closed
        #[arg(long)]
        commitment: Option<String>,
    },
}

impl Draw {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Verify { file, entry, commitment } = self;
        let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let record: DrawRecord =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).context("it is not a draw's record")?;
        let entries = record.verify().map_err(|why| anyhow!("the record does not verify: {why}"))?;
        let is_same = |given: &str, found: &str| given.trim().eq_ignore_ascii_case(found);
        ensure!(
            commitment.is_none_or(|saved| is_same(&saved, &record.commitment)),
            "the record has another commitment than yours"
        );
        let rank = entry
            .map(|own| entries.iter().position(|entry| is_same(&own, entry)).context("your entry is not in the record"))
            .transpose()?;
        println!("sale {}: {} entries are ranked as the seed says", record.sale_id, entries.len());
        println!("commitment {}", record.commitment);
        rank.inspect(|index| println!("your rank is {}", index + 1));
        Ok(())
    }
}
