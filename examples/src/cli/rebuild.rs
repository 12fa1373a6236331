//! The first `cargo run` leaves out TLS, the server, the PostgreSQL client and the search engine, which are
//! most of the build. A command that needs them is passed to a build that has them.

use std::env;
use std::process::{self, ExitCode};

use picoflow::Result;

use crate::{Arguments, Command, Task};

/// The feature that this build lacks, and what needs it.
pub fn need_of(arguments: &Arguments) -> Option<(&'static str, &'static str)> {
    let store = arguments.store.as_deref().unwrap_or_default();
    let need = match arguments.command {
        Some(Command::Eval(_)) => return Some(("eval", "An evaluation")),
        _ if cfg!(feature = "network") => return None,
        Some(Command::Clinic { .. }) => "The clinic",
        Some(Command::Task(Task::Serve(_))) => "Serving",
        _ if store.trim().starts_with("postgres") => "PostgreSQL",
        _ => arguments.provider.api().map(|_| "A real model")?,
    };
    Some(("network", need))
}

#[cfg(not(feature = "knowledge"))]
pub async fn is_for_support(
    engine: &picoflow::Engine,
    task: &Option<Task>,
    chat: &crate::chat::Options,
) -> Result<bool> {
    let flow = match (task, chat.session) {
        (Some(Task::Diagram { flow }), _) => Some(flow.clone()),
        (Some(_), _) => None,
        (None, Some(session)) => engine.session(session).await?.map(|it| it.flow().into()),
        (None, None) => chat.flow.clone(),
    };
    Ok(flow.is_some_and(|flow| flow.eq_ignore_ascii_case("support")))
}

pub fn run_with(feature: &str, need: &str) -> Result<ExitCode> {
    eprintln!("{need} needs more crates. Going on with `cargo run --features {feature}`.");
    let mut cargo = process::Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args(["run", "--features", feature, "--manifest-path"])
        .arg(env!("CARGO_MANIFEST_PATH"))
        .args(cfg!(not(debug_assertions)).then_some("--release"))
        .arg("--")
        .args(env::args_os().skip(1));
    hand_over(cargo)
}

/// The process keeps its id, so signals reach the new build.
#[cfg(unix)]
fn hand_over(mut cargo: process::Command) -> Result<ExitCode> {
    use std::os::unix::process::CommandExt;
    Err(format!("Cargo did not start: {}", cargo.exec()).into())
}

#[cfg(not(unix))]
fn hand_over(mut cargo: process::Command) -> Result<ExitCode> {
    process::exit(cargo.status()?.code().unwrap_or(1))
}
