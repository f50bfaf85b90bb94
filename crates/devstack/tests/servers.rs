//! The real servers, through the clients that an application uses.

use std::{
    fs,
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

use deadpool_redis::redis::{self, Commands};
use devstack::{Server, Stack};
use lapin::{BasicProperties, ConnectionProperties, options::QueueDeclareOptions};
use sqlx::{Connection, MySqlConnection};

fn redis_client(url: &str) -> redis::RedisResult<redis::Connection> {
    redis::Client::open(url)?.get_connection()
}

async fn channel(url: &str) -> lapin::Result<(lapin::Connection, lapin::Channel)> {
    let connection = lapin::Connection::connect(url, ConnectionProperties::default()).await?;
    let channel = connection.create_channel().await?;
    Ok((connection, channel))
}

async fn write_to_each(stack: &Stack) -> anyhow::Result<()> {
    let mut db = MySqlConnection::connect(stack.mysql.url()).await?;
    sqlx::raw_sql("CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('秒杀 ⚡')").execute(&mut db).await?;
    redis_client(stack.redis.url())?.set::<_, _, ()>("note", "kept")?;
    let (_connection, channel) = channel(stack.rabbitmq.url()).await?;
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare("notes".into(), durable, Default::default()).await?;
    // RabbitMQ 3.10 may answer two seconds before the declaration's commit record is on disk.
    tokio::time::sleep(std::time::Duration::from_millis(2200)).await;
    channel.confirm_select(Default::default()).await?;
    let persistent = BasicProperties::default().with_delivery_mode(2);
    let confirm = channel.basic_publish("".into(), "notes".into(), Default::default(), b"kept", persistent).await?;
    assert!(confirm.await?.is_ack());
    Ok(())
}

async fn assert_each_has_it(stack: &Stack) -> anyhow::Result<()> {
    let mut db = MySqlConnection::connect(stack.mysql.url()).await?;
    assert_eq!(sqlx::query_scalar::<_, String>("SELECT text FROM notes").fetch_one(&mut db).await?, "秒杀 ⚡");
    assert_eq!(redis_client(stack.redis.url())?.get::<_, String>("note")?, "kept");
    let (connection, channel) = channel(stack.rabbitmq.url()).await?;
    // Left unacknowledged, so it is there for the next check too.
    let message = channel.basic_get("notes".into(), Default::default()).await?.expect("the message is gone");
    assert_eq!(message.delivery.data, b"kept");
    Ok(connection.close(200, "done".into()).await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn data_survives_a_kill_and_a_new_owner_in_an_awkward_folder() -> anyhow::Result<()> {
    let temp = tempfile::tempdir()?;
    let dir = temp.path().join("with spaces 和汉字").join("long".repeat(30));
    let mut stack = Stack::start(&dir)?;
    write_to_each(&stack).await?;

    for server in [&mut stack.mysql, &mut stack.redis, &mut stack.rabbitmq] {
        server.kill();
        assert!(TcpStream::connect(("127.0.0.1", server.port())).is_err());
        server.restart()?;
    }
    assert_each_has_it(&stack).await?;

    drop(stack);
    assert_each_has_it(&Stack::start(&dir)?).await
}

#[tokio::test]
async fn other_local_users_cannot_get_in() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let (mysql, redis) = (Server::mysql(dir.path())?, Server::redis(dir.path())?);
    for user in ["root", "devstack", "anybody"] {
        let refusal =
            MySqlConnection::connect(&format!("mysql://{user}@127.0.0.1:{}", mysql.port())).await.unwrap_err();
        assert!(refusal.to_string().contains("Access denied"), "{user}: {refusal}");
    }
    let without_password = redis_client(&format!("redis://127.0.0.1:{}", redis.port()));
    let refusal = without_password.and_then(|mut client| client.exists::<_, bool>("note")).unwrap_err();
    assert_eq!(refusal.code(), Some("NOAUTH"));
    for name in ["mysql", "redis"] {
        assert_eq!(fs::metadata(dir.path().join(name))?.permissions().mode() & 0o777, 0o700);
    }
    Ok(())
}

#[test]
fn a_folder_has_one_owner_at_a_time() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let first = Server::redis(dir.path())?;
    let refusal = Server::redis(dir.path()).err().expect("two servers share a folder");
    assert!(format!("{refusal:#}").contains("in use by another process"), "{refusal:#}");
    redis_client(first.url())?.set::<_, _, ()>("note", "undisturbed")?;

    drop(first);
    let second = Server::redis(dir.path())?;
    assert_eq!(redis_client(second.url())?.get::<_, String>("note")?, "undisturbed");
    Ok(())
}

#[tokio::test]
async fn a_failed_first_start_is_redone() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let failure = Server::mysql_with(dir.path(), &["--no-such-option"]).err().expect("the option was accepted");
    assert!(failure.to_string().contains("no-such-option"), "the error should quote the log: {failure}");
    fs::write(dir.path().join("mysql/data/ibdata1"), "cut short")?;

    let mysql = Server::mysql(dir.path())?;
    Ok(MySqlConnection::connect(mysql.url()).await?.ping().await?)
}

#[test]
fn the_command_gets_the_urls_and_sets_the_exit_status() -> anyhow::Result<()> {
    let temp = tempfile::tempdir()?;
    let script = "echo $TEST_DATABASE_URL $TEST_REDIS_URL $TEST_AMQP_URL; exit 7";
    let Output { status, stdout, stderr } =
        Command::new(env!("CARGO_BIN_EXE_devstack")).args(["sh", "-c", script]).env("TMPDIR", temp.path()).output()?;
    assert_eq!(status.code(), Some(7), "{}", String::from_utf8_lossy(&stderr));
    let urls = String::from_utf8(stdout)?;
    let schemes: Vec<&str> = urls.split(' ').filter_map(|url| url.split(':').next()).collect();
    assert_eq!(schemes, ["mysql", "redis", "amqp"]);
    assert_eq!(fs::read_dir(temp.path())?.count(), 0, "the data was left behind");
    Ok(())
}
