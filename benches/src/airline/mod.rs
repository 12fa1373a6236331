//! The CPU time of τ-bench's recorded airline conversations, over HTTP to a loopback model.

pub mod agent;
mod model;
mod script;

use std::path::Path;
use std::process::Command;

use picoflow::Result;
use serde_json::Value;

use crate::compare::{Columns, PYTHON, print_table, run_line, set_up_python};
use crate::storage::Database;
use model::Model;

const COLUMNS: Columns = &[
    ("CPU µs a turn", "cpu_us_per_turn"),
    ("PostgreSQL's CPU µs", "server_us_per_turn"),
    ("Transactions a turn", "transactions_per_turn"),
    ("Syncs a turn", "syncs_per_turn"),
    ("Elapsed µs", "wall_us_per_turn"),
];

#[derive(Clone, Copy)]
enum Contender {
    Picoflow { is_watched: bool },
    LangGraph(&'static str),
}

/// picoflow is first, since the others are given the tools that it offered.
const CONTENDERS: [Contender; 5] = [
    Contender::Picoflow { is_watched: false },
    Contender::Picoflow { is_watched: true },
    Contender::LangGraph("usual"),
    Contender::LangGraph("lean"),
    Contender::LangGraph("lean-delta"),
];

pub async fn run(folder: &Path, server: &str, rounds: u16, is_alone: bool) -> Result<()> {
    let is_picoflow = |it: &Contender| matches!(it, Contender::Picoflow { .. });
    let contenders = Vec::from_iter(
        CONTENDERS
            .into_iter()
            .filter(|it| !is_alone || is_picoflow(it)),
    );
    if !is_alone {
        set_up_python()?;
    }
    let folder = folder.canonicalize()?;
    let model = Model::start(&folder).await?;
    let mut runs = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for (contender, runs) in contenders.iter().zip(&mut runs) {
            let database = Database::create(server).await?;
            let figures = measure(*contender, &folder, &model, &database).await;
            database.remove().await?;
            runs.push(figures?);
        }
    }
    print_table(COLUMNS, &runs);
    Ok(())
}

async fn measure(
    contender: Contender,
    folder: &Path,
    model: &Model,
    database: &Database,
) -> Result<Value> {
    let mut command;
    match contender {
        Contender::Picoflow { is_watched } => {
            command = Command::new(std::env::current_exe()?);
            command
                .arg("airline-agent")
                .args(is_watched.then_some("--watched"))
                .arg(folder);
        }
        Contender::LangGraph(style) => {
            command = Command::new(PYTHON);
            command.args(["langgraph/airline.py", style]);
        }
    }
    command.args([&model.url, database.url()]);

    let before = database.server_work().await?;
    let mut figures = tokio::task::spawn_blocking(move || run_line(&mut command)).await??;
    model.check_played_out()?;
    if let Some((before, after)) = before.zip(database.server_work().await?) {
        let turns = figures["turns"].as_f64().ok_or("it counted no turns")?;
        let transactions = after.transactions - before.transactions;
        figures["server_us_per_turn"] =
            ((after.cpu - before.cpu).as_micros() as f64 / turns).into();
        figures["transactions_per_turn"] = (transactions as f64 / turns).into();
        figures["syncs_per_turn"] = ((after.syncs - before.syncs) as f64 / turns).into();
    }
    Ok(figures)
}
