//! Measures `seckill feed` beside the usual tools, between two MariaDB servers. `docs/performance.md` has the method.

use std::{
    collections::BTreeMap,
    env, fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Parser;
use devstack::{Process, Server};
use yardstick::median;

const COLUMNS: &str = "(id BIGINT UNSIGNED PRIMARY KEY, sku VARCHAR(32) NOT NULL UNIQUE, name VARCHAR(100) NOT NULL, \
    price DECIMAL(10, 2) NOT NULL, stock INT NOT NULL, updated DATETIME NOT NULL, note VARCHAR(200))";
/// The SKUs are in no order.
const ROW: &str = "seq, CONCAT('SKU-', LPAD(seq * 7919 % 100000007, 9, '0')), CONCAT('Article ', seq, ', 商品'), \
    seq % 99991 / 100, seq % 500, '2024-01-01' + INTERVAL seq SECOND, IF(seq % 4, SHA1(seq), NULL)";
/// One row in a hundred: eight in ten of those changed, one missing and one too many.
const SPOIL: &str = "UPDATE live.items SET price = price + 1 WHERE id % 1000 IN (1, 101, 201, 301, 401, 501, 601, 701); \
    UPDATE live.items SET id = id + 1000000000, sku = CONCAT('OLD-', id) WHERE id % 1000 = 801";
/// Each job of the feed's, and its peers.
const JOBS: [(&str, &[&str]); 3] = [
    ("sync", &["mariadb-dump | mariadb", "mydumper, myloader"]),
    ("update", &["pt-table-sync"]),
    ("load", &["LOAD DATA INFILE"]),
];

#[derive(Parser)]
#[command(name = "scripts/bench feed", bin_name = "scripts/bench feed")]
struct Args {
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1000..=50_000_000))]
    rows: u64,
    #[arg(long, default_value_t = 3)]
    runs: u32,
    #[arg(long)]
    without_peers: bool,
}

struct Bench<'a> {
    dir: &'a Path,
    checksum: String,
    /// Seconds and peak megabytes of each run.
    samples: BTreeMap<&'static str, (Vec<f64>, u64)>,
}

fn main() -> anyhow::Result<()> {
    let (args, folder) = (Args::parse(), tempfile::Builder::new().prefix("seckill-bench-").tempdir()?);
    let dir = folder.path();
    let start = |name: &str| {
        let server = Server::mysql_with(&dir.join(name), &["--innodb-buffer-pool-size=1G"])?;
        let password = server.url().split([':', '@']).nth(2).context("no password")?;
        // The server's folder is for this user alone.
        fs::write(
            dir.join(name).join("mysql/client.cnf"),
            format!("[client]\nhost=127.0.0.1\nport={}\nuser=devstack\npassword={password}\n", server.port()),
        )?;
        anyhow::Ok(server)
    };
    let (mut source, mut target) = (start("source")?, start("target")?);
    let (from, to) = (source.url(), target.url().trim_end_matches("seckill"));
    let update =
        format!("db.load_db: \"{from}\"\ndb.update_db: \"{to}live\"\nupdate.tables: [{{name: items, key: sku}}]");
    let copies = format!(
        "db.syn_db: \"{to}copy\"\ndb.load_db: \"{to}copy\"\nsyn.fromDB: [{{db: \"{from}\", tables: items}}]\n\
         load.files: [{{table: items, path: ../../items.csv}}]"
    );
    fs::write(dir.join("target/mysql/update.conf"), update)?;
    fs::write(dir.join("target/mysql/copy.conf"), copies)?;

    let mut bench = Bench { dir, checksum: String::new(), samples: BTreeMap::new() };
    bench.sql(
        "source",
        &format!(
            "USE seckill; CREATE TABLE items {COLUMNS}; INSERT INTO items SELECT {ROW} FROM seq_1_to_{}",
            args.rows
        ),
    )?;
    let csv = format!(
        "'{}/items.csv' CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'",
        dir.display()
    );
    bench.sql("source", &format!("SELECT * FROM seckill.items INTO OUTFILE {csv}"))?;
    bench.checksum = bench.checksum("source", "seckill")?;
    for run in 1..=args.runs {
        eprintln!("Run {run} of {}", args.runs);
        bench.run(&csv, !args.without_peers)?;
    }
    bench.print(&args);
    source.kill();
    target.kill();
    Ok(())
}

impl Bench<'_> {
    fn run(&mut self, csv: &str, with_peers: bool) -> anyhow::Result<()> {
        let [from, to] = ["source", "target"].map(|server| format!("{}/{server}/mysql/client.cnf", self.dir.display()));
        let seckill = env::current_exe()?.with_file_name("seckill");
        let feed =
            |stage: &str, config: &str| format!("exec '{}' feed {stage} target/mysql/{config}.conf", seckill.display());
        let client = format!("mariadb --defaults-file='{to}' --default-character-set=utf8mb4 copy");
        let empty = "DROP DATABASE IF EXISTS copy; CREATE DATABASE copy CHARACTER SET utf8mb4".to_owned();
        let with_table = format!("{empty}; CREATE TABLE copy.items {COLUMNS}");
        let spoilt = format!(
            "DROP DATABASE IF EXISTS live; CREATE DATABASE live CHARACTER SET utf8mb4; CREATE TABLE live.items {COLUMNS}; \
            SET unique_checks = 0, foreign_key_checks = 0; INSERT INTO live.items SELECT * FROM copy.items; {SPOIL}"
        );
        let dump = format!("mariadb-dump --defaults-file='{from}' --single-transaction seckill items | {client}");
        let mydumper = format!(
            "mydumper --defaults-file='{from}' -B seckill -o dump --rows 100000 && myloader --defaults-file='{to}' -B copy -d dump"
        );
        let percona = format!(
            "pt-table-sync --execute --no-bin-log --no-version-check --charset utf8mb4 F='{from}',D=seckill,t=items F='{to}',D=live,t=items || [ $? = 2 ]"
        );
        fs::write(
            self.dir.join("load.sql"),
            format!("LOAD DATA INFILE {}", csv.replacen(" CHARACTER", " INTO TABLE items CHARACTER", 1)),
        )?;
        for (name, setup, command, database) in [
            ("mariadb-dump | mariadb", &empty, dump, "copy"),
            ("mydumper, myloader", &empty, mydumper, "copy"),
            ("sync", &empty, feed("sync", "copy"), "copy"),
            ("LOAD DATA INFILE", &with_table, format!("{client} < load.sql"), "copy"),
            ("load", &with_table, feed("load", "copy"), "copy"),
            ("pt-table-sync", &spoilt, percona, "live"),
            ("update", &spoilt, feed("update", "update"), "live"),
        ] {
            if with_peers || JOBS.iter().any(|(job, _)| *job == name) {
                let _ = fs::remove_dir_all(self.dir.join("dump"));
                self.sql("target", setup)?;
                self.time(name, &command)?;
                ensure!(
                    self.checksum("target", database)? == self.checksum,
                    "after {name} the table differs from its source"
                );
            }
        }
        Ok(())
    }

    fn time(&mut self, name: &'static str, line: &str) -> anyhow::Result<()> {
        let (mut command, log) = (Command::new("bash"), self.dir.join("job.log"));
        command.current_dir(self.dir).args(["-o", "pipefail", "-c", line]);
        let (began, mut peak) = (Instant::now(), 0);
        let mut job = Process::spawn(command, &log, None)?;
        let status = loop {
            peak = peak.max(job.peak_memory_bytes());
            if let Some(status) = job.wait(Duration::from_millis(200)) {
                break status;
            }
        };
        let (seconds, (times, megabytes)) = (began.elapsed().as_secs_f64(), self.samples.entry(name).or_default());
        ensure!(status.success(), "{name} failed:\n{}", fs::read_to_string(log)?);
        eprintln!("  {name}: {seconds:.1} s");
        times.push(seconds);
        *megabytes = (*megabytes).max(peak / 1_000_000);
        Ok(())
    }

    fn checksum(&self, server: &str, database: &str) -> anyhow::Result<String> {
        let row = "CONCAT_WS('|', id, sku, name, price, stock, updated, note IS NULL, note)";
        self.sql(server, &format!("SELECT COUNT(*), SUM(CRC32({row})) FROM {database}.items"))
    }

    fn sql(&self, server: &str, sql: &str) -> anyhow::Result<String> {
        let options = format!("--defaults-file={}/{server}/mysql/client.cnf", self.dir.display());
        let output =
            Command::new("mariadb").args([&options, "--default-character-set=utf8mb4", "-Ne", sql]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn print(&self, args: &Args) {
        println!("\nRows: {}. Runs: {}. Each time is a median.\n", args.rows, args.runs);
        println!(
            "| Job | Seconds | Peak memory, MB | Peer | Its seconds | Peer / feed |\n|---|---:|---:|---|---:|---:|"
        );
        let seconds = |name: &str| median(&self.samples.get(name)?.0);
        for (job, peer) in JOBS.iter().flat_map(|(job, peers)| peers.iter().map(move |peer| (job, peer))) {
            let Some(own) = seconds(job) else { continue };
            let other = seconds(peer).map_or("| |".into(), |other| {
                format!("{} | {other:.1} | {:.2}", peer.replace('|', "\\|"), other / own)
            });
            println!("| `{job}` | {own:.1} | {} | {other} |", self.samples[job].1);
        }
    }
}
