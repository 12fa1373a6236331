//! The first `cargo run` leaves out TLS, the server and the PostgreSQL client, which are more than
//! half of the build. A command that needs them is passed to a build that has them.

use std::env;
use std::process::{self, ExitCode};

use picoflow::Result;

use crate::{Arguments, Command};

pub fn need_of(arguments: &Arguments) -> Option<&'static str> {
    if matches!(arguments.command, Some(Command::Serve(_))) {
        Some("Serving")
    } else if arguments.store.trim().starts_with("postgres") {
        Some("PostgreSQL")
    } else {
        arguments.provider.api().map(|_| "A real model")
    }
}

pub fn run_with_network(need: &str) -> Result<ExitCode> {
    eprintln!("{need} needs more crates. Going on with `cargo run --features network`.");
    let mut cargo = process::Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args(["run", "--features", "network", "--manifest-path"])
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
