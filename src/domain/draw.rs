//! A draw's ranking and its public record. `docs/fairness.md` defines both, for whoever wants to check one.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use time::OffsetDateTime;
use utoipa::ToSchema;

use super::{AccountId, SaleId, Units, words};

words!(
    /// A race stays at the first.
    DrawStage { Empty = "empty", Entering = "entering", Frozen = "frozen", Drawn = "drawn" }
);

/// It has no `Debug`, so that it cannot end up in a log.
pub struct DrawSecrets {
    pub seed: String,
    pub pseudonym_key: [u8; 32],
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DrawRecord {
    pub sale_id: SaleId,
    /// SHA-256 of the seed's text.
    pub commitment: String,
    #[serde(with = "time::serde::rfc3339")]
    pub closes_at: OffsetDateTime,
    pub stock: Units,
    /// Only after the draw, like the next two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries_hash: Option<String>,
    /// Pseudonyms, by rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<String>>,
}

impl DrawSecrets {
    pub fn random() -> Self {
        Self { seed: hex::encode(rand::random::<[u8; 32]>()), pseudonym_key: rand::random() }
    }

    pub fn commitment(&self) -> String {
        commitment(&self.seed)
    }

    /// It does not depend on when the buyer entered.
    pub fn pseudonym(&self, buyer: AccountId) -> String {
        blake3::keyed_hash(&self.pseudonym_key, &buyer.0.to_be_bytes()).to_hex()[..32].into()
    }

    pub fn ranked(&self, buyers: &[AccountId]) -> Vec<AccountId> {
        let entries: Vec<String> = buyers.iter().map(|&buyer| self.pseudonym(buyer)).collect();
        ranking(&self.seed, &entries_hash(&entries), &entries).into_iter().map(|index| buyers[index]).collect()
    }
}

fn commitment(seed: &str) -> String {
    hex::encode(Sha256::digest(seed))
}

fn entries_hash(entries: &[String]) -> String {
    let mut sorted: Vec<&str> = entries.iter().map(String::as_str).collect();
    sorted.sort_unstable();
    hex::encode(
        sorted.into_iter().fold(Sha256::new(), |hash, entry| hash.chain_update(entry).chain_update("\n")).finalize(),
    )
}

/// Indexes into `entries`, the first rank's first.
fn ranking(seed: &str, entries_hash: &str, entries: &[String]) -> Vec<usize> {
    let start = Sha256::new_with_prefix(format!("{seed}:{entries_hash}:"));
    let mut scores: Vec<([u8; 32], usize)> =
        entries.iter().map(|entry| start.clone().chain_update(entry).finalize().into()).zip(0..).collect();
    scores.sort_unstable();
    scores.into_iter().map(|(_, index)| index).collect()
}

impl DrawRecord {
    pub fn reveal(&mut self, secrets: DrawSecrets, ranked: &[AccountId]) {
        let entries: Vec<String> = ranked.iter().map(|&buyer| secrets.pseudonym(buyer)).collect();
        (self.entries_hash, self.seed, self.entries) =
            (Some(entries_hash(&entries)), Some(secrets.seed), Some(entries));
    }

    /// The entries, if they are in the order that the seed gives them.
    pub fn verify(&self) -> Result<&[String], String> {
        let (Some(seed), Some(hash), Some(entries)) = (&self.seed, &self.entries_hash, &self.entries) else {
            return Err("it has no seed or no entries; save it again after the draw".into());
        };
        let is_pseudonym =
            |entry: &String| entry.len() == 32 && entry.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let misplaced =
            || ranking(seed, hash, entries).into_iter().enumerate().position(|(place, index)| place != index);
        match () {
            () if commitment(seed) != self.commitment => Err("the seed is not the one that was committed to".into()),
            () if !entries.iter().all(is_pseudonym) => Err("an entry is not 32 hexadecimal digits".into()),
            () if entries_hash(entries) != *hash => Err("the entries are not the ones that were hashed".into()),
            () if entries.windows(2).any(|pair| pair[0] == pair[1]) => Err("an entry is there twice".into()),
            () => misplaced()
                .map_or(Ok(&entries[..]), |place| Err(format!("rank {} belongs to another entry", place + 1))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(number: u32) -> DrawSecrets {
        DrawSecrets { seed: format!("{number:064x}"), pseudonym_key: [7; 32] }
    }

    #[test]
    fn over_many_seeds_early_and_late_entrants_win_equally_often() {
        let buyers: Vec<AccountId> = (0..20).map(AccountId).collect();
        let mut wins = [0u32; 20];
        for number in 0..2000 {
            secrets(number).ranked(&buyers)[..5].iter().for_each(|winner| wins[winner.0 as usize] += 1);
        }
        // Each should win 500 times, give or take 19.
        assert!(wins.iter().all(|count| count.abs_diff(500) < 70), "{wins:?}");
        assert!(wins[..10].iter().sum::<u32>().abs_diff(5000) < 150, "{wins:?}");
        assert_eq!(secrets(1).ranked(&buyers), secrets(1).ranked(&buyers.iter().rev().copied().collect::<Vec<_>>()));
    }

    #[test]
    fn any_change_to_a_record_fails_verification() {
        let record = || {
            let (commitment, closes_at) = (secrets(1).commitment(), OffsetDateTime::UNIX_EPOCH);
            let mut record = DrawRecord {
                sale_id: SaleId(1),
                commitment,
                closes_at,
                stock: Units(1),
                seed: None,
                entries_hash: None,
                entries: None,
            };
            record.reveal(secrets(1), &secrets(1).ranked(&(0..30).map(AccountId).collect::<Vec<_>>()));
            record
        };
        assert!(record().verify().is_ok());
        let changes: [fn(&mut Vec<String>); 4] = [
            |entries| entries[7] = "0".repeat(32),
            |entries| entries.swap(0, 29),
            |entries| drop(entries.pop()),
            |entries| entries.insert(0, entries[0].clone()),
        ];
        for (change, hashed_again) in changes.into_iter().flat_map(|change| [(change, false), (change, true)]) {
            let mut record = record();
            change(record.entries.as_mut().unwrap());
            if hashed_again {
                record.entries_hash = record.entries.as_deref().map(entries_hash);
            }
            assert!(record.verify().is_err());
        }
        assert!(DrawRecord { seed: Some(secrets(2).seed), ..record() }.verify().is_err());
    }
}
