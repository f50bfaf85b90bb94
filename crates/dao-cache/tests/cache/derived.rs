use dao_cache::Dao;
use serde::{Deserialize, Serialize};

use crate::fixture::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, sqlx::FromRow, Dao)]
#[table(name = "group", local_ttl = "30s")]
pub struct Reader {
    #[column(key, auto)]
    id: u32,
    #[column(unique)]
    email: String,
    #[column(index)]
    r#type: Option<String>,
    #[column(unique)]
    r#ref: Option<i8>,
    #[column(index)]
    active: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, sqlx::FromRow, Dao)]
#[table(name = "words")]
pub struct Word {
    #[column(key)]
    word: String,
    uses: u32,
}

#[tokio::test]
async fn a_derived_dao_caches_its_reads_and_its_writes_refresh_them() {
    let world = World::new().await;
    world.sql("CREATE TABLE `group` (id INT(6) ZEROFILL AUTO_INCREMENT PRIMARY KEY, email VARCHAR(50) UNIQUE, type TEXT, ref TINYINT, active BIT(1))").await;
    let dao = ReaderDao::new(&world.cache().await).unwrap();
    let look = async || {
        let ids = |readers: Vec<Reader>| readers.iter().map(|reader| reader.id).collect::<Vec<_>>();
        let counts = [dao.count().await, dao.count_by_type("child").await, dao.count_by_active(true).await];
        let ada = dao.get_by_email("ada@example.com").await.unwrap().map(|reader| reader.id);
        (counts.map(Result::unwrap), ids(dao.list_by_type("child", None, 5).await.unwrap()), ada)
    };
    assert_eq!(look().await, ([0, 0, 0], vec![], None));

    let mut ada =
        Reader { id: 0, email: "Ada@example.com".into(), r#type: Some("child".into()), r#ref: None, active: true };
    ada.id = dao.insert(&ada).await.unwrap();
    dao.insert(&Reader { email: "bo@example.com".into(), ..ada.clone() }).await.unwrap();
    assert_eq!(look().await, ([2, 2, 2], vec![2, 1], Some(1)));
    assert_eq!(dao.list(Some(2), 5).await.unwrap(), dao.get_many(&[1, 9]).await.unwrap());

    assert!(dao.update(&Reader { r#type: None, active: false, ..ada }).await.unwrap());
    assert_eq!(look().await, ([2, 1, 1], vec![2], Some(1)));
    assert!(dao.delete(1).await.unwrap() && !dao.delete(1).await.unwrap());
    assert_eq!((look().await, dao.get(1).await.unwrap()), (([1, 1, 1], vec![2], None), None));

    world.sql("RENAME TABLE `group` TO out_of_reach").await;
    assert_eq!(look().await, ([1, 1, 1], vec![2], None));
}

#[tokio::test]
async fn a_key_can_be_text_and_an_outside_write_to_it_evicts_only_that_row() {
    let world = World::new().await;
    world.sql("CREATE TABLE words (word VARCHAR(20) PRIMARY KEY, uses INT UNSIGNED NOT NULL)").await;
    let cache = world.cache().await;
    let dao = WordDao::new(&cache).unwrap();
    let uses = async |word: &str| dao.get(word).await.unwrap().unwrap().uses;
    for word in ["tea", "pot"] {
        assert_eq!(dao.insert(&Word { word: word.into(), uses: 1 }).await.unwrap(), word);
        uses(word).await;
    }
    world.sql("UPDATE words SET uses = 2").await;
    cache.evict("words", &["TEA".into()]).await.unwrap();
    assert_eq!([uses("tea").await, uses("pot").await], [2, 1]);
    assert!(cache.evict("nothing", &[]).await.is_err());
}
