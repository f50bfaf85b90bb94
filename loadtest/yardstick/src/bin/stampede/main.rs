//! A lean load driver for the sale API. It prints one JSON object.

mod protocol;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    net::SocketAddr,
    num::NonZeroU32,
    path::PathBuf,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::ensure;
use clap::{Parser, Subcommand};
use serde_json::{Value, json};
use tokio::{
    task::{JoinSet, LocalSet},
    time::{sleep, sleep_until},
};
use yardstick::Client;

use crate::protocol::{Protocol, refusal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const POLL_PAUSE: Duration = Duration::from_millis(200);

#[derive(Parser)]
struct Args {
    /// Loopback servers; connections are spread over them.
    #[arg(long, required = true, value_delimiter = ',')]
    addr: Vec<SocketAddr>,
    /// Bearer tokens, one buyer a line.
    #[arg(long)]
    tokens: PathBuf,
    #[arg(long, default_value_t = 256)]
    connections: usize,
    /// The run stops after this long, finished or not.
    #[arg(long, default_value_t = 120)]
    seconds: u64,
    #[arg(long, global = true, default_value = "bearer")]
    protocol: Protocol,
    /// Buyers arrive this many a second, however slowly they are answered, and are timed from their arrival.
    #[arg(long, global = true)]
    rate: Option<NonZeroU32>,
    #[command(subcommand)]
    mode: Mode,
}

#[derive(Subcommand)]
enum Mode {
    /// Every buyer fetches a path and buys; then all who may have won poll for their result.
    Rush {
        sale: u64,
        /// Spreads the buyers over this many sales, whose ids follow the first.
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
        sales: u64,
    },
    /// Requests one target for the whole run, as each buyer in turn.
    Hammer {
        target: String,
        /// Ends early once each buyer has asked this often.
        #[arg(long)]
        rounds: Option<usize>,
        #[arg(long, default_value = "GET")]
        method: String,
    },
}

struct Run {
    args: Args,
    tokens: Vec<String>,
    began: Instant,
    deadline: Instant,
    next: Cell<usize>,
    tally: RefCell<Tally>,
}

#[derive(Default)]
struct Tally {
    answers: BTreeMap<String, u64>,
    micros: Vec<u32>,
    /// Buyers who may hold a unit, and whether the server told them so.
    hopeful: Vec<(usize, bool)>,
    results: BTreeMap<String, u64>,
    orders: HashSet<String>,
}

impl Run {
    fn take(&self, count: usize) -> Option<usize> {
        let index = self.next.replace(self.next.get() + 1);
        (index < count && Instant::now() < self.deadline).then_some(index)
    }

    fn record(&self, step: &str, status: u16, word: &str, since: Instant) {
        let code = if status >= 400 { word } else { "" };
        let mut tally = self.tally.borrow_mut();
        *tally.answers.entry(format!("{step} {status} {code}").trim_end().into()).or_default() += 1;
        tally.micros.push(since.elapsed().as_micros() as u32);
    }

    /// Runs `work` on every connection and returns the seconds until the last one ends.
    async fn phase(self: &Rc<Self>, work: impl AsyncFn(&Run, Client) + Copy + 'static) -> f64 {
        let start = Instant::now();
        self.next.set(0);
        let mut clients = JoinSet::new();
        for &addr in self.args.addr.iter().cycle().take(self.args.connections) {
            let run = self.clone();
            let client = self.args.protocol.client(addr);
            clients.spawn_local(async move { work(&run, client).await });
        }
        clients.join_all().await;
        start.elapsed().as_secs_f64()
    }

    /// In the past if every connection was busy then.
    async fn arrival(&self, buyer: usize) -> Instant {
        let Some(rate) = self.args.rate else { return Instant::now() };
        let due = self.began + Duration::from_secs(buyer as u64) / rate.get();
        sleep_until(due.into()).await;
        due
    }

    async fn buy(&self, mut client: Client, sale_of: impl Fn(usize) -> u64) {
        while let Some(buyer) = self.take(self.tokens.len()) {
            let (sale, token, start) = (sale_of(buyer), &self.tokens[buyer], self.arrival(buyer).await);
            let (status, path) = self.args.protocol.path(&mut client, sale, token).await;
            if status != 200 {
                self.record("path", status, &path, start);
                continue;
            }
            let (status, code) = self.args.protocol.buy(&mut client, sale, &path, token).await;
            self.record("buy", status, &code, start);
            if matches!(status, 0 | 202 | 500..) {
                self.tally.borrow_mut().hopeful.push((buyer, status == 202));
            }
        }
    }

    async fn poll(&self, mut client: Client, sale_of: impl Fn(usize) -> u64) {
        let count = self.tally.borrow().hopeful.len();
        while let Some(index) = self.take(count) {
            let (buyer, accepted) = self.tally.borrow().hopeful[index];
            while Instant::now() < self.deadline {
                let (status, word, order) =
                    self.args.protocol.result(&mut client, sale_of(buyer), &self.tokens[buyer]).await;
                let result = if status == 401 { "signed_out" } else { &word };
                if matches!(status, 200 | 401) && result != "queued" {
                    let mut tally = self.tally.borrow_mut();
                    if result == "ordered" {
                        tally.orders.insert(order);
                    }
                    let told = if accepted { "accepted" } else { "unanswered" };
                    *tally.results.entry(format!("{told} {result}")).or_default() += 1;
                    break;
                }
                sleep(POLL_PAUSE).await;
            }
        }
    }

    async fn hammer(&self, mut client: Client) {
        let Mode::Hammer { target, rounds, method } = &self.args.mode else { return };
        let count = rounds.map_or(usize::MAX, |rounds| rounds.saturating_mul(self.tokens.len()));
        while let Some(index) = self.take(count) {
            let start = Instant::now();
            let answer = client.call(method, target, &self.tokens[index % self.tokens.len()]).await;
            self.record("get", answer.0, &refusal(answer), start);
        }
    }

    async fn report(self: Rc<Self>) -> Value {
        let (seconds, poll_seconds) = match self.args.mode {
            Mode::Rush { sale, sales } => {
                let sale_of = move |buyer: usize| sale + buyer as u64 % sales;
                let buying = self.phase(async move |run, client| run.buy(client, sale_of).await).await;
                (buying, self.phase(async move |run, client| run.poll(client, sale_of).await).await)
            }
            Mode::Hammer { .. } => (self.phase(async |run, client| run.hammer(client).await).await, 0.0),
        };
        let mut tally = self.tally.take();
        tally.micros.sort_unstable();
        let millis = |share: f64| {
            let index = (tally.micros.len() as f64 * share) as usize;
            tally.micros.get(index).map(|&micros| f64::from(micros) / 1e3)
        };
        json!({
            "accepted_per_s": (*tally.answers.get("buy 202").unwrap_or(&0) as f64 / seconds).round(),
            "answers": tally.answers,
            "answered_per_s": (tally.micros.len() as f64 / seconds).round(),
            "p50_ms": millis(0.5),
            "p99_ms": millis(0.99),
            "results": tally.results,
            "unsettled": tally.hopeful.len() as u64 - tally.results.values().sum::<u64>(),
            "orders": tally.orders.len(),
            "orders_per_s": (tally.orders.len() as f64 / (seconds + poll_seconds)).round(),
            "seconds": seconds + poll_seconds,
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    ensure!(args.addr.iter().all(|addr| addr.ip().is_loopback()), "only loopback servers are driven");
    let tokens: Vec<String> = std::fs::read_to_string(&args.tokens)?.lines().map(String::from).collect();
    ensure!(!tokens.is_empty(), "{} holds no token", args.tokens.display());
    let began = Instant::now();
    let deadline = began + Duration::from_secs(args.seconds);
    let run = Rc::new(Run { args, tokens, began, deadline, next: Cell::new(0), tally: RefCell::default() });
    println!("{}", LocalSet::new().run_until(run.report()).await);
    Ok(())
}
