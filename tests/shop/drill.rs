use std::process::Command;

/// The exit status, and the output with its columns one space apart.
fn drill(arguments: &[&str]) -> (bool, String) {
    let logs = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_seckill"))
        .arg("drill")
        .args(arguments)
        .env("TMPDIR", logs.path())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (
        output.status.success(),
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect(),
    )
}

/// Lost, oversold and stranded.
fn figures(output: &str, fault: &str) -> Vec<u32> {
    let line = output.lines().find(|line| line.starts_with(fault)).unwrap_or_else(|| panic!("{output}"));
    line.split(' ').skip(2).take(3).map(|figure| figure.parse().unwrap()).collect()
}

#[test]
fn every_promise_holds_in_the_short_drill() {
    let (held, output) = drill(&["--short", "--seed", "6"]);
    assert!(held && output.ends_with("every promise held\n"), "{output}");
}

#[test]
fn the_judge_fails_a_tampered_ledger_and_a_removed_reservation() {
    let (held, output) = drill(&["--sabotage", "tamper", "rolling-restart"]);
    assert!(!held && figures(&output, "rolling-restart")[1] > 0, "{output}");
    let (held, output) = drill(&["--sabotage", "remove", "rolling-restart"]);
    assert!(!held && figures(&output, "rolling-restart")[0] == 1, "{output}");
}

#[test]
fn every_promise_holds_when_a_cluster_loses_its_leader() {
    let (held, output) = drill(&["sentinel-failover", "cluster-failover", "lose-queue-leader"]);
    assert!(held && output.ends_with("every promise held\n"), "{output}");
}

#[test]
fn turns_are_kept_on_a_waitlist_and_in_a_draw_under_faults() {
    for kind in ["waitlist", "draw"] {
        let (held, output) = drill(&["--sale", kind, "kill-worker", "empty-redis"]);
        assert!(held && output.ends_with("every promise held\n"), "{output}");
    }
}
