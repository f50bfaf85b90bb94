//! Seeded random reads and writes on two nodes, against what the database says.

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::fixture::*;

const IDS: u64 = 8;
const CODES: [&str; 8] = ["a", "A", "b", "é", "E ", "c", "d", "茶"];
const SHELVES: [Option<u32>; 3] = [None, Some(1), Some(2)];

fn pick<T: Copy>(rng: &mut StdRng, from: &[T]) -> T {
    from[rng.random_range(0..from.len())]
}

/// Duplicate keys and deadlocks fail, and must then leave no trace.
async fn write(node: &Books, rng: &mut StdRng) -> sqlx::Result<()> {
    let mut tx = node.table().begin().await?;
    for _ in 0..rng.random_range(1..3) {
        let (id, code, shelf) = (rng.random_range(0..IDS), pick(rng, &CODES), pick(rng, &SHELVES));
        let book = Book { id, code: code.into(), shelf, title: rng.random::<u16>().to_string() };
        match rng.random_range(0..8) {
            0..3 => node.add_in(&mut tx, &[book]).await?,
            3..6 => node.save_in(&mut tx, &book).await?,
            6 => node.move_shelf_in(&mut tx, shelf, pick(rng, &SHELVES)).await?,
            _ => node.remove_in(&mut tx, code).await?,
        }
    }
    if rng.random_ratio(1, 6) { tx.rollback().await } else { tx.commit().await }
}

const QUERIES: usize = 33;

/// The cached answer to one of the queries, and the database's.
async fn read(node: &Books, query: usize) -> (String, String) {
    let tx = &mut node.table().begin().await.unwrap();
    macro_rules! both {
        ($cached:ident, $direct:ident $(, $argument:expr)*) => {
            (format!("{:?}", node.$cached($($argument),*).await.unwrap()), format!("{:?}", node.$direct(tx, $($argument),*).await.unwrap()))
        };
    }
    let (n, id) = (query % 8, query as u64 % IDS);
    match query / 8 {
        0 => both!(get, get_in, id),
        1 => both!(by_code, by_code_in, CODES[n]),
        2 => both!(titles, titles_in, SHELVES[n % 3], n as u32 / 3, 2),
        3 if n < 4 => both!(many, many_in, &[id, id + 2, id + 4]),
        3 => both!(local_only, local_only_in, id),
        _ => both!(count, count_in),
    }
}

async fn agrees(node: &Books, query: usize) -> bool {
    let (cached, stored) = read(node, query).await;
    cached == stored
}

#[tokio::test]
async fn the_writer_agrees_with_the_database_at_once_and_the_other_node_soon() {
    let (_world, a, b) = World::with(&[]).await;
    for seed in 0..4 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (writer, other) = if seed % 2 == 0 { (&a, &b) } else { (&b, &a) };
        for step in 0..60 {
            let _ = write(writer, rng).await;
            for query in (0..QUERIES).filter(|_| rng.random_ratio(1, 2)) {
                let (cached, stored) = read(writer, query).await;
                assert_eq!(cached, stored, "seed {seed}, step {step}, query {query}");
                within(1.0, &format!("seed {seed}, step {step}"), async || agrees(other, query).await).await;
            }
        }
        // The other node writes next, so it must have heard of everything.
        for query in 0..QUERIES {
            within(1.0, "all queries", async || agrees(other, query).await).await;
        }
    }
}

#[tokio::test]
async fn after_concurrent_reads_and_writes_both_nodes_agree_with_the_database() {
    let (_world, a, b) = World::with(&[]).await;
    for seed in 0..15 {
        let actor = async |number: u64| {
            let (node, rng) = ([&a, &b][number as usize % 2], &mut StdRng::seed_from_u64(seed * 100 + number));
            for _ in 0..12 {
                if number < 3 {
                    let _ = write(node, rng).await;
                } else {
                    for _ in 0..3 {
                        read(node, rng.random_range(0..QUERIES)).await;
                    }
                }
            }
        };
        join_all((0..8).map(actor)).await;
        for (node, query) in [&a, &b].into_iter().flat_map(|node| (0..QUERIES).map(move |query| (node, query))) {
            within(1.0, &format!("seed {seed}, query {query}"), async || agrees(node, query).await).await;
        }
    }
}
