//! What Linux's `/proc` says of processes. On other systems it finds none.

use std::fs;

use rustix::process::Pid;

pub(crate) struct Stat {
    pub pid: Pid,
    pub group: Pid,
    /// False for a zombie, which holds no port and no file.
    pub alive: bool,
    /// Includes children that have ended, such as the ones Redis forks to rewrite its log.
    pub cpu_ticks: u64,
    start_ticks: u64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        // The second field is the program's name, which may hold spaces and brackets.
        let fields: Vec<&str> = text.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            pid,
            group: Pid::from_raw(field(5)?.try_into().ok()?)?,
            // The main thread turns zombie before the others have ended.
            alive: *fields.first()? != "Z" || field(20)? > 1,
            cpu_ticks: (14..=17).map(field).sum::<Option<u64>>()?,
            start_ticks: field(22)?,
        })
    }

    /// Tells this process from any other that had or will have its id.
    pub fn identity(&self) -> String {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        format!("{} {} {}", self.pid.as_raw_nonzero(), self.start_ticks, boot.trim())
    }

    pub fn with_identity(identity: &str) -> Option<Self> {
        let pid = parse_pid(identity.split(' ').next()?)?;
        Self::of(pid).filter(|stat| stat.identity() == identity)
    }

    pub fn peak_memory_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid.as_raw_nonzero())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    }
}

pub(crate) fn members(group: Pid) -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Stat::of(parse_pid(entry.file_name().to_str()?)?))
        .filter(move |stat| stat.group == group)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&pid| pid > 0)?)
}
