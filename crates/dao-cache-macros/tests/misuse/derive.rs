use dao_cache_macros::Dao;

#[derive(Dao)]
struct NoTable {
    #[column(key)]
    id: u64,
}

#[derive(Dao)]
#[table(name = "books")]
struct NoKey {
    id: u64,
}

#[derive(Dao)]
#[table(name = "books")]
struct UnknownWord {
    #[column(primary)]
    id: u64,
}

#[derive(Dao)]
#[table(name = "books")]
struct Unnamed(u64);

fn main() {}
