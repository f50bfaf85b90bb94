//! Uploaded pictures, kept where every node can read them.

use sqlx::MySqlPool;

#[derive(Clone)]
pub struct Pictures(pub(super) MySqlPool);

impl Pictures {
    pub async fn insert(&self, name: &str, bytes: &[u8]) -> sqlx::Result<()> {
        let insert =
            sqlx::query("INSERT INTO pictures (name, bytes) VALUES (?, ?) ON DUPLICATE KEY UPDATE name = name");
        insert.bind(name).bind(bytes).execute(&self.0).await.map(drop)
    }

    pub async fn get(&self, name: &str) -> sqlx::Result<Option<Vec<u8>>> {
        sqlx::query_scalar("SELECT bytes FROM pictures WHERE name = ?").bind(name).fetch_optional(&self.0).await
    }
}
