//! The workload, scripted model and stopwatch shared by the Rust peers.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Deserialize)]
pub struct Workload {
    pub greeting: String,
    pub chatter: String,
    pub accepted: String,
    pub done: String,
    pub stages: Vec<StageText>,
}

#[derive(Deserialize)]
pub struct StageText {
    pub id: String,
    pub prompt: String,
    pub tool: String,
    pub description: String,
    pub invalid: Answer,
    pub valid: Answer,
    pub feedback: String,
    pub ask: String,
    pub retry: String,
}

#[derive(Deserialize)]
pub struct Answer {
    pub user: String,
    pub value: String,
}

pub static W: LazyLock<Workload> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../workload.json")).unwrap());
pub static MODEL_CALLS: AtomicUsize = AtomicUsize::new(0);
pub static TOOL_CALLS: AtomicUsize = AtomicUsize::new(0);

/// The seven (user text, expected reply) pairs of one session.
pub fn script() -> Vec<(&'static str, &'static str)> {
    let mut turns = vec![(&*W.greeting, &*W.stages[0].ask)];
    for (i, s) in W.stages.iter().enumerate() {
        turns.push((&s.invalid.user, &s.retry));
        turns.push((
            &s.valid.user,
            W.stages.get(i + 1).map_or(&W.done, |next| &next.ask),
        ));
    }
    turns
}

// Validators. Each call counts as one tool call.

pub fn valid_name(v: &str) -> bool {
    TOOL_CALLS.fetch_add(1, Relaxed);
    v.split_whitespace().count() >= 2
}

pub fn valid_dob(v: &str) -> bool {
    TOOL_CALLS.fetch_add(1, Relaxed);
    let mut parts = v.split('-').map(|p| p.parse::<u32>().ok());
    matches!(
        (parts.next(), parts.next(), parts.next()),
        (
            Some(Some(1900..=2100)),
            Some(Some(1..=12)),
            Some(Some(1..=31))
        )
    )
}

pub fn valid_address(v: &str) -> bool {
    TOOL_CALLS.fetch_add(1, Relaxed);
    v.starts_with(|c: char| c.is_ascii_digit()) && v.contains(',')
}

pub enum Reply {
    Text(&'static str),
    Call {
        id: String,
        name: &'static str,
        args: Value,
    },
}

/// The scripted model: answers from the offered tool and the text of the last message.
pub fn model(system: &str, tool: &str, last: &str) -> Reply {
    let n = MODEL_CALLS.fetch_add(1, Relaxed);
    let s = W
        .stages
        .iter()
        .find(|s| s.tool == tool)
        .expect("a known tool");
    assert_eq!(
        system, s.prompt,
        "the prompt belongs to the offered tool's stage"
    );
    match [&s.invalid, &s.valid].into_iter().find(|a| a.user == last) {
        Some(a) => Reply::Call {
            id: format!("call_{n:08}"),
            name: &s.tool,
            args: json!({"value": a.value}),
        },
        None if last == s.feedback => Reply::Text(&s.retry),
        None => Reply::Text(&s.ask),
    }
}

#[allow(async_fn_in_trait)]
pub trait Peer {
    /// Loads the session, runs one user turn, saves the session and returns the reply.
    async fn turn(&self, session: &str, text: &str) -> String;
    /// The stored name, date of birth and address.
    async fn values(&self, session: &str) -> [String; 3];
    async fn stored_bytes(&self, session: &str) -> usize;
}

fn cpu_us() -> (f64, f64) {
    let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
    (
        usage.user_time().num_microseconds() as f64,
        usage.system_time().num_microseconds() as f64,
    )
}

/// Of all of this process's threads, in user and system mode.
pub fn cpu_time() -> Duration {
    let (user, system) = cpu_us();
    Duration::from_secs_f64((user + system) / 1e6)
}

pub fn peak_rss_kb() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|l| l.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn round(x: f64) -> f64 {
    (x * 100.0).round() / 100.0
}

async fn session(peer: &impl Peer, id: &str, script: &[(&str, &str)]) {
    let before = (MODEL_CALLS.load(Relaxed), TOOL_CALLS.load(Relaxed));
    for (text, reply) in script {
        assert_eq!(peer.turn(id, text).await, *reply);
    }
    let made = (
        MODEL_CALLS.load(Relaxed) - before.0,
        TOOL_CALLS.load(Relaxed) - before.1,
    );
    assert_eq!(made, (12, 6), "model and tool calls");
}

async fn intake(peer: &impl Peer, sessions: usize) -> Value {
    let script = script();
    for i in 0..5 {
        session(peer, &format!("warm-{i}"), &script).await;
    }
    let ids: Vec<_> = (0..sessions).map(|i| format!("s-{i:08}")).collect();
    let (start, cpu) = (Instant::now(), cpu_us());
    for id in &ids {
        session(peer, id, &script).await;
    }
    let (wall, end) = (start.elapsed().as_secs_f64() * 1e6, cpu_us());
    let rss = peak_rss_kb();
    for id in &ids {
        assert!(
            peer.values(id)
                .await
                .iter()
                .eq(W.stages.iter().map(|s| &s.valid.value))
        );
    }
    let turns = (sessions * script.len()) as f64;
    json!({
        "sessions": sessions,
        "wall_us_per_turn": round(wall / turns),
        "user_us_per_turn": round((end.0 - cpu.0) / turns),
        "sys_us_per_turn": round((end.1 - cpu.1) / turns),
        "stored_bytes_per_session": peer.stored_bytes(&ids[0]).await,
        "peak_rss_kb": rss,
    })
}

/// Text-only sessions; each figure is the median of the nine turns centred on it, over all sessions.
async fn long(peer: &impl Peer, sessions: usize) -> Value {
    let mut windows = [(10usize, vec![]), (100, vec![]), (1000, vec![])];
    for i in 0..sessions {
        let id = format!("long-{i}");
        for turn in 1..=1004usize {
            let start = Instant::now();
            let reply = peer.turn(&id, &W.chatter).await;
            let us = start.elapsed().as_secs_f64() * 1e6;
            assert_eq!(reply, W.stages[0].ask);
            if let Some((_, w)) = windows.iter_mut().find(|(at, _)| at.abs_diff(turn) <= 4) {
                w.push(us);
            }
        }
    }
    let mut out = json!({"sessions": sessions, "peak_rss_kb": peak_rss_kb()});
    out["stored_bytes_per_session"] = peer.stored_bytes("long-0").await.into();
    for (at, mut w) in windows {
        w.sort_by(f64::total_cmp);
        out[format!("wall_us_turn_{at}")] = round(w[w.len() / 2]).into();
    }
    out
}

pub fn flag(name: &str) -> bool {
    std::env::args().any(|a| a == name)
}

/// `PROGRAM SESSIONS [--long]`: prints one JSON line.
pub async fn run(name: &str, peer: impl Peer) {
    let sessions = std::env::args()
        .skip(1)
        .find_map(|n| n.parse().ok())
        .filter(|&n| n > 0);
    let sessions = sessions.expect("usage: PROGRAM SESSIONS [--long]");
    let mut out = if flag("--long") {
        long(&peer, sessions).await
    } else {
        intake(&peer, sessions).await
    };
    out["peer"] = name.into();
    println!("{out}");
}
