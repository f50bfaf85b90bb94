//! The buy path: a MAC over sale, buyer and expiry, so it needs no storage.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use time::OffsetDateTime;

use crate::domain::{AccountId, SaleId};

const LIFETIME_S: i64 = 60;
const EXPIRY_BYTES: usize = 4;
const PATH_BYTES: usize = EXPIRY_BYTES + blake3::OUT_LEN;

pub struct Paths {
    key: [u8; 32],
}

impl Paths {
    pub fn new(key: [u8; 32]) -> Self {
        Self { key }
    }

    pub fn issue(&self, sale: SaleId, buyer: AccountId, now: OffsetDateTime) -> String {
        let expiry = ((now.unix_timestamp() + LIFETIME_S) as u32).to_be_bytes();
        URL_SAFE_NO_PAD.encode([&expiry[..], self.mac(sale, buyer, expiry).as_bytes()].concat())
    }

    pub fn is_valid(&self, path: &str, sale: SaleId, buyer: AccountId, now: OffsetDateTime) -> bool {
        let mut bytes = [0; PATH_BYTES];
        let (Ok(PATH_BYTES), Some((expiry, mac))) =
            (URL_SAFE_NO_PAD.decode_slice(path, &mut bytes), bytes.split_first_chunk())
        else {
            return false;
        };
        // A `blake3::Hash` compares in constant time.
        now.unix_timestamp() <= u32::from_be_bytes(*expiry).into() && self.mac(sale, buyer, *expiry) == *mac
    }

    fn mac(&self, sale: SaleId, buyer: AccountId, expiry: [u8; EXPIRY_BYTES]) -> blake3::Hash {
        let mut message = [0; 16 + EXPIRY_BYTES];
        message[..8].copy_from_slice(&sale.0.to_be_bytes());
        message[8..16].copy_from_slice(&buyer.0.to_be_bytes());
        message[16..].copy_from_slice(&expiry);
        blake3::keyed_hash(&self.key, &message)
    }
}

#[cfg(test)]
mod tests {
    use time::{Duration, macros::datetime};

    use super::*;

    #[test]
    fn a_path_serves_one_buyer_in_one_sale_for_a_minute() {
        let (paths, now) = (Paths::new([1; 32]), datetime!(2030-01-01 0:00 UTC));
        let (sale, buyer) = (SaleId(1), AccountId(2));
        let path = paths.issue(sale, buyer, now);
        assert!(paths.is_valid(&path, sale, buyer, now + Duration::seconds(60)));
        assert!(!paths.is_valid(&path, sale, buyer, now + Duration::seconds(61)));
        assert!(!paths.is_valid(&path, SaleId(2), AccountId(1), now));
        assert!(!Paths::new([2; 32]).is_valid(&path, sale, buyer, now));
        for index in 0..path.len() {
            let mut altered = path.clone();
            altered.replace_range(index..=index, if &path[index..=index] == "A" { "B" } else { "A" });
            assert!(!paths.is_valid(&altered, sale, buyer, now));
            assert!(!paths.is_valid(&path[..index], sale, buyer, now));
        }
        assert!(!paths.is_valid(&format!("{path}AAAA"), sale, buyer, now));
    }
}
