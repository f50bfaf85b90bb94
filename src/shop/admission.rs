//! What a sale may ask of a buyer before it gives a path, a place or an entry: an old enough account, and a proof of work.
//!
//! The proof is ALTCHA's, version 2. Its secrets are derived from sale, buyer and difficulty, which is what ties it to them.

use altcha::{Challenge, CreateChallengeOptions, Payload, VerifySolutionOptions};
use base64::{Engine, engine::general_purpose::STANDARD};
use time::OffsetDateTime;

use super::{Error, Result, batcher::Batcher, error::outage};
use crate::{
    domain::{AccountId, Refusal, Rules, SaleId},
    store::Store,
};

/// PBKDF2 rounds for each try. Making a challenge costs the server one try, and checking it two HMACs.
const COST: u32 = 1000;
const LIFETIME_S: i64 = 300;

pub struct Admission {
    key: [u8; 32],
    ages: Batcher<OffsetDateTime, AccountId, bool>,
}

impl Admission {
    pub fn new(store: Store, key: [u8; 32]) -> Self {
        let ages = Batcher::new("account_ages", store, async |store: Store, moment, buyers: Vec<AccountId>| {
            let old = store.accounts.made_before(&buyers, moment).await?;
            Ok(buyers.iter().map(|buyer| old.contains(buyer)).collect())
        });
        Self { key: blake3::derive_key("seckill challenge", &key), ages }
    }

    pub async fn admit(&self, sale: SaleId, rules: Rules, buyer: AccountId, proof: Option<&str>) -> Result<()> {
        self.check_age(rules, buyer).await?;
        let is_proven =
            rules.challenge == 0 || proof.is_some_and(|proof| self.verify(sale, rules, buyer, proof) == Some(true));
        is_proven.then_some(()).ok_or(Error::Refused(Refusal::ChallengeRequired))
    }

    async fn check_age(&self, rules: Rules, buyer: AccountId) -> Result<()> {
        match rules.accounts_before {
            Some(moment) if !Box::pin(self.ages.call(moment, buyer)).await? => {
                Err(Error::Refused(Refusal::AccountTooNew))
            }
            _ => Ok(()),
        }
    }

    pub async fn challenge(&self, sale: SaleId, rules: Rules, buyer: AccountId) -> Result<Challenge> {
        if rules.challenge == 0 {
            return Err(Error::NotFound);
        }
        self.check_age(rules, buyer).await?;
        let [secret, key_secret] = self.secrets(sale, rules, buyer);
        let options = CreateChallengeOptions {
            cost: COST,
            counter: Some(rand::random_range(0..rules.challenge)),
            expires_at: Some(OffsetDateTime::now_utc().unix_timestamp() + LIFETIME_S),
            hmac_signature_secret: Some(secret),
            hmac_key_signature_secret: Some(key_secret),
            ..CreateChallengeOptions::default()
        };
        altcha::create_challenge(options).map_err(outage)
    }

    fn verify(&self, sale: SaleId, rules: Rules, buyer: AccountId, proof: &str) -> Option<bool> {
        let Payload { challenge, solution } = serde_json::from_slice(&STANDARD.decode(proof).ok()?).ok()?;
        let [secret, key_secret] = self.secrets(sale, rules, buyer);
        let options = VerifySolutionOptions {
            hmac_key_signature_secret: Some(key_secret),
            ..VerifySolutionOptions::new(&challenge, &solution, secret)
        };
        Some(altcha::verify_solution(options).ok()?.verified)
    }

    fn secrets(&self, sale: SaleId, rules: Rules, buyer: AccountId) -> [String; 2] {
        ["challenge", "key"].map(|purpose| {
            blake3::keyed_hash(&self.key, format!("{purpose} {sale} {buyer} {}", rules.challenge).as_bytes())
                .to_string()
        })
    }
}
