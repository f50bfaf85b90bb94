use std::collections::{HashMap, HashSet};

use dao_cache::{Group, dao};
use sqlx::{AssertSqlSafe, MySqlConnection};

use crate::fixture::*;

#[dao(table = "books")]
impl Echo {
    #[select]
    pub async fn echo(_: &mut MySqlConnection, numbers: &[u32], a: Option<&str>, b: &str) -> sqlx::Result<String> {
        loaded(Ok(format!("{numbers:?} {a:?} {b:?}"))).await
    }
}

#[tokio::test]
async fn different_arguments_never_share_an_entry() {
    let world = World::new().await;
    let calls: [(&[u32], _, _); 8] = [
        (&[1, 23], None, ""),
        (&[12, 3], None, ""),
        (&[], None, ""),
        (&[], Some("null"), ""),
        (&[], Some("None"), ""),
        (&[], Some(""), ""),
        (&[], Some("a\"),\""), "b"),
        (&[], Some("a"), "\"),\"b"),
    ];
    for expected_loads in [calls.len(), 0] {
        let dao = Echo::new(&world.cache().await).unwrap();
        for (numbers, a, b) in calls {
            assert_eq!(dao.echo(numbers, a, b).await.unwrap(), format!("{numbers:?} {a:?} {b:?}"));
        }
        assert_eq!(loads(), expected_loads);
    }
}

#[tokio::test]
async fn spellings_that_the_collation_takes_as_equal_are_evicted_together() {
    let (_world, a, _) = World::with(&[]).await;
    let spellings = ["Straße-é", "STRASSE-E", "strasse-e  ", "ｓｔｒａｓｓｅ-e\u{301}"].map(String::from);
    let titles = async || {
        let mut titles: Vec<String> =
            a.many_by_code(&spellings[..2]).await.unwrap().into_iter().map(|b| b.title).collect();
        for code in &spellings {
            titles.extend(a.by_code(code).await.unwrap().map(|book| book.title));
        }
        titles
    };
    assert!(titles().await.is_empty());
    a.add(&[Book { code: "straße-É".into(), ..book(1, 1, "Old") }]).await.unwrap();
    assert_eq!(titles().await, ["Old"; 6]);
    a.save(&Book { code: "Strasse-e".into(), ..book(1, 1, "New") }).await.unwrap();
    assert_eq!(titles().await, ["New"; 6]);
    // In the same group, but not equal.
    assert_eq!(a.many_by_code(&["strassee".into(), "strasse-E".into()]).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_rare_character_that_equals_a_common_one_is_never_left_stale() {
    let (_world, a, _) = World::with(&[]).await;
    let spellings = ["风", "\u{2edb}"].map(String::from);
    for stored in &spellings {
        assert_eq!(a.many_by_code(&spellings).await.unwrap().len(), 0);
        a.add(&[Book { code: stored.clone(), ..book(1, 1, "Wind") }]).await.unwrap();
        assert_eq!(a.many_by_code(&spellings).await.unwrap().len(), 2);
        a.remove(stored).await.unwrap();
    }
}

#[tokio::test]
async fn characters_that_the_server_takes_as_equal_share_a_group() {
    let world = World::new().await;
    let letters: Vec<String> = ('\u{1}'..='\u{ffff}').chain('😀'..='😏').map(String::from).collect();
    world.sql("CREATE TABLE letters (letter VARCHAR(4) NOT NULL)").await;
    let pairs = ('a'..='z').flat_map(|first| ('a'..='z').map(move |second| format!("{first}{second}")));
    for chunk in letters.into_iter().chain(pairs).chain([String::new()]).collect::<Vec<_>>().chunks(20_000) {
        let mut insert = sqlx::QueryBuilder::new("INSERT INTO letters ");
        insert
            .push_values(chunk, |mut row, letter| _ = row.push_bind(letter))
            .build()
            .execute(&world.db)
            .await
            .unwrap();
    }
    let mut split = Vec::new();
    for collation in ["utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci"] {
        let select = format!("SELECT letter, HEX(WEIGHT_STRING(letter COLLATE {collation})) FROM letters");
        let mut classes = HashMap::<String, Vec<String>>::new();
        for (letter, weight) in
            sqlx::query_as::<_, (String, String)>(AssertSqlSafe(select)).fetch_all(&world.db).await.unwrap()
        {
            classes.entry(weight).or_default().push(letter);
        }
        for class in classes.values() {
            let groups: HashMap<Group, &String> = class.iter().map(|text| (Group::of("c", text), text)).collect();
            if groups.keys().filter(|group| **group != Group::unsure()).count() > 1 {
                split.push(format!("{collation} {groups:?}"));
            }
        }
    }
    assert!(split.is_empty(), "{} classes are split: {}", split.len(), split.join("\n"));
}

#[tokio::test]
async fn lifetimes_are_spread_and_a_local_copy_never_outlives_the_redis_one() {
    let (world, a, b) = World::with(&[book(1, 1, "Emma")]).await;
    a.many(&(1..=20).collect::<Vec<_>>()).await.unwrap();
    let mut lifetimes_s = HashSet::new();
    for id in 1..=20 {
        lifetimes_s.insert(world.ask::<u32>(&["TTL", &format!("test:{{books}}:id={id}")]).await);
    }
    assert!(lifetimes_s.len() > 5 && lifetimes_s.iter().all(|s| (530..=600).contains(s)), "{lifetimes_s:?}");

    a.brief(1).await.unwrap();
    b.brief(1).await.unwrap();
    assert!(a.brief_entry(1).peek().is_some() && b.brief_entry(1).peek().is_some());
    within(1.0, "both expire", async || a.brief_entry(1).peek().or(b.brief_entry(1).peek()).is_none()).await;
    within(1.0, "Redis's expires", async || (loads(), world.node().await.brief(1).await.is_ok(), loads()).2 == 1).await;
}

#[tokio::test]
async fn nothing_in_redis_grows_for_ever() {
    let (world, a, _) = World::with(&[book(1, 1, "Emma")]).await;
    for skip in 0..1200 {
        a.titles(Some(1), skip, 1).await.unwrap();
    }
    a.redis_only(9).await.unwrap();
    assert!(world.ask::<u32>(&["HLEN", "test:{books}:shelf=1"]).await <= 1025);
    assert!(!world.ask::<String>(&["INFO", "commandstats"]).await.contains("cmdstat_keys"));
    for key in world.ask::<Vec<String>>(&["KEYS", "*"]).await {
        assert!(key == "test:{books}" || world.ask::<i64>(&["TTL", &key]).await > 0, "{key} never expires");
    }
}
