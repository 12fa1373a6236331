//! Builds the peers, runs everything in rounds, and prints the medians as Markdown.

use std::process::{Command, Stdio};

use picoflow::Result;
use serde_json::Value;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

const SETUP: [&str; 3] = [
    "cargo build --release --locked --target-dir target",
    "python3 -m venv langgraph/.venv",
    "langgraph/.venv/bin/pip install -q -r langgraph/requirements.txt",
];

/// Each column's heading, and its key in a program's JSON line.
type Columns = &'static [(&'static str, &'static str)];

const INTAKE: (Columns, &[&str]) = (
    &[
        ("µs a turn", "wall_us_per_turn"),
        ("Bytes a session", "stored_bytes_per_session"),
    ],
    &[
        "target/release/intake-floor 5000",
        "SELF 5000",
        "SELF 5000 --variant wide",
        "target/release/intake-graph-flow 5000 --json",
        "target/release/intake-rig 1000",
        "langgraph/.venv/bin/python langgraph/bench.py 100 --saver memory",
        "SELF sqlite 5000",
        "langgraph/.venv/bin/python langgraph/bench.py 100 --saver sqlite",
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
        "langgraph/.venv/bin/python langgraph/bench.py 1 --saver sqlite --long",
    ],
);

pub fn run(rounds: u16) -> Result<()> {
    for command in SETUP {
        output(command)?;
    }
    for (columns, commands) in [INTAKE, LONG] {
        let mut runs = vec![Vec::<Value>::new(); commands.len()];
        for _ in 0..rounds {
            for (command, runs) in commands.iter().zip(&mut runs) {
                runs.push(serde_json::from_slice(&output(command)?)?);
            }
        }
        let headings: Vec<_> = columns.iter().map(|(heading, _)| *heading).collect();
        println!(
            "| Program | {} |\n|---|{}",
            headings.join(" | "),
            "--:|".repeat(columns.len())
        );
        for runs in &runs {
            let cells: Vec<_> = columns.iter().map(|(_, key)| median(runs, key)).collect();
            println!(
                "| {} | {} |",
                runs[0]["peer"].as_str().unwrap_or_default(),
                cells.join(" | ")
            );
        }
        println!();
    }
    Ok(())
}

fn output(command: &str) -> Result<Vec<u8>> {
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    let program = match program {
        "SELF" => std::env::current_exe()?,
        local if local.contains('/') => [PEERS, local].iter().collect(),
        installed => installed.into(),
    };
    let output = Command::new(program)
        .args(arguments.split(' '))
        .current_dir(PEERS)
        .stderr(Stdio::inherit())
        .output()?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(format!("`{command}` failed").into())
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
