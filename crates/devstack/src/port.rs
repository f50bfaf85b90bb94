//! Loopback ports: finding a free one, and asking one whether its server is ready.

use std::{
    collections::VecDeque,
    fs,
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket},
    ops::RangeInclusive,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use anyhow::bail;

const CANDIDATES: RangeInclusive<u16> = 10_000..=65_535;
const ATTEMPTS: usize = 2_000;
/// Each claim holds a file descriptor, and the usual limit is 1,024.
const MAX_CLAIMS: usize = 256;
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

static CLAIMS: Mutex<VecDeque<UdpSocket>> = Mutex::new(VecDeque::new());

/// A loopback TCP port that stays free until the caller's server binds it, and while that server restarts.
///
/// It lies outside the range that the kernel gives to outgoing connections. Other callers, in any process, skip
/// it because this process keeps the UDP port of the same number, for its latest 256 ports.
pub fn free_port() -> anyhow::Result<u16> {
    let ephemeral = ephemeral_range().unwrap_or(32_768..=65_535);
    for attempt in 0..ATTEMPTS {
        let port = rand::random_range(CANDIDATES);
        // Some hosts make every port ephemeral, so the later attempts take any.
        if ephemeral.contains(&port) && attempt < ATTEMPTS / 2 {
            continue;
        }
        if claim(port) {
            return Ok(port);
        }
    }
    bail!("found no free port on 127.0.0.1")
}

pub(crate) fn claim(port: u16) -> bool {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    let Ok(claim) = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)) else { return false };
    let is_free = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    if is_free {
        if claims.len() == MAX_CLAIMS {
            claims.pop_front();
        }
        claims.push_back(claim);
    }
    is_free
}

fn ephemeral_range() -> Option<RangeInclusive<u16>> {
    let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut bounds = text.split_whitespace();
    Some(bounds.next()?.parse().ok()?..=bounds.next()?.parse().ok()?)
}

/// An exchange that succeeds only once a server is ready. MySQL and Redis open their ports before that.
pub(crate) struct Probe {
    pub port: u16,
    pub request: Vec<u8>,
    pub skip_bytes: usize,
    pub reply: &'static [u8],
}

impl Probe {
    pub fn accepts_connections(port: u16) -> Self {
        Self { port, request: Vec::new(), skip_bytes: 0, reply: b"" }
    }

    pub fn succeeds(&self) -> bool {
        self.exchange().is_ok_and(|reply| reply.ends_with(self.reply))
    }

    fn exchange(&self) -> std::io::Result<Vec<u8>> {
        let mut socket = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, self.port).into(), PROBE_TIMEOUT)?;
        socket.set_read_timeout(Some(PROBE_TIMEOUT))?;
        socket.write_all(&self.request)?;
        let mut reply = vec![0; self.skip_bytes + self.reply.len()];
        socket.read_exact(&mut reply)?;
        Ok(reply)
    }
}
