use dao_cache_macros::dao;

#[dao()]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books", ttl = "1m")]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = books)]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "my books")]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select(local_ttl = "soon")]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = shelf)]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = "id")]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = id, by = id)]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select]
    #[update(by = id)]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select]
    fn f(db: &mut MySqlConnection) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select]
    async fn f(&self, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection) -> Book {}
}

#[dao(table = "books")]
impl Books {
    #[update]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[insert]
    async fn f(db: &mut MySqlConnection, id: u64) -> sqlx::Result<()> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = id)]
    async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {}
    #[select_many]
    async fn f(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = id)]
    async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {}
    #[select_many(of = find)]
    async fn f(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {}
}

#[dao(table = "books")]
impl Books {
    #[select(by = id)]
    async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {}
    #[select_many(of = get, on_partial_hit = some)]
    async fn f(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {}
}

#[dao(table = "books")]
impl Books {
    #[select]
    async fn f(db: &mut MySqlConnection, codes: &[&str]) -> sqlx::Result<()> {}
}

fn main() {}
