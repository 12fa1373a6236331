//! Builds the peers, runs everything in rounds, and prints the medians as Markdown.

use std::process::{Command, Stdio};

use picoflow::Result;
use serde_json::Value;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

pub const PYTHON: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/peers/langgraph/.venv/bin/python"
);

/// Each column's heading, and its key in a program's JSON line.
pub type Columns = &'static [(&'static str, &'static str)];

const INTAKE: (Columns, &[&str]) = (
    &[
        ("µs a turn", "wall_us_per_turn"),
        ("Bytes a session", "stored_bytes_per_session"),
    ],
    &[
        "target/release/intake-floor 5000",
        "SELF 5000",
        "SELF 5000 --variant wide",
        "SELF 5000 --variant uncached",
        "SELF 5000 --variant transcript",
        "SELF 5000 --variant trace",
        "target/release/intake-graph-flow 5000 --json",
        "target/release/intake-rig 1000",
        "PYTHON langgraph/bench.py 100 --saver memory",
        "SELF sqlite 100 --at-once 1",
        "PYTHON langgraph/bench.py 100 --saver sqlite",
    ],
);

const LONG: (Columns, &[&str]) = (
    &[
        ("µs at turn 100", "wall_us_turn_100"),
        ("µs at turn 1,000", "wall_us_turn_1000"),
        ("Bytes stored", "stored_bytes_per_session"),
    ],
    &[
        "target/release/intake-floor 3 --long",
        "SELF 3 --long",
        "SELF 3 --long --variant window",
        "SELF 3 --long --variant summary",
        "target/release/intake-graph-flow 3 --json --long",
        "target/release/intake-rig 1 --long",
        "PYTHON langgraph/bench.py 1 --saver sqlite --long",
        "PYTHON langgraph/bench.py 1 --saver sqlite --long --delta",
    ],
);

pub fn run(rounds: u16) -> Result<()> {
    output(&mut parse(
        "cargo build --release --locked --target-dir target",
    )?)?;
    set_up_python()?;
    for (columns, commands) in [INTAKE, LONG] {
        let mut runs = vec![Vec::new(); commands.len()];
        for _ in 0..rounds {
            for (command, runs) in commands.iter().zip(&mut runs) {
                runs.push(run_line(&mut parse(command)?)?);
            }
        }
        print_table(columns, &runs);
    }
    Ok(())
}

pub fn set_up_python() -> Result<()> {
    output(&mut parse("python3 -m venv langgraph/.venv")?)?;
    output(&mut parse(
        "PYTHON -m pip install -q -r langgraph/requirements.txt",
    )?)
    .map(drop)
}

/// A row for each program, with the medians of its runs.
pub fn print_table(columns: Columns, programs: &[Vec<Value>]) {
    let headings: Vec<_> = columns.iter().map(|(heading, _)| *heading).collect();
    println!("| Program | {} |", headings.join(" | "));
    println!("|---|{}", "--:|".repeat(columns.len()));
    for runs in programs {
        let name = runs[0]["peer"].as_str().unwrap_or_default();
        let cells: Vec<_> = columns.iter().map(|(_, key)| median(runs, key)).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
    println!();
}

/// The JSON line that a program prints.
pub fn run_line(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_slice(&output(command)?)?)
}

fn parse(line: &str) -> Result<Command> {
    let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = Command::new(match program {
        "SELF" => std::env::current_exe()?,
        "PYTHON" => PYTHON.into(),
        local if local.contains('/') => [PEERS, local].iter().collect(),
        installed => installed.into(),
    });
    command.args(arguments.split(' '));
    Ok(command)
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .current_dir(PEERS)
        .stderr(Stdio::inherit())
        .output()?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(format!("{command:?} failed").into())
    }
}

fn median(runs: &[Value], key: &str) -> String {
    let mut figures: Vec<_> = runs.iter().filter_map(|run| run[key].as_f64()).collect();
    figures.sort_by(f64::total_cmp);
    figures
        .get(figures.len() / 2)
        .map_or(String::new(), |median| {
            format!("{median:.*}", usize::from(*median < 100.0))
        })
}
