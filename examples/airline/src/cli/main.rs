mod provider;
mod run;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use picoflow::Result;
use picoflow_airline::benchmark::{Agreement, Audit, Benchmark, Grade};
use picoflow_airline::policy::Reason;

/// The airline domain of Sierra's τ-bench, on picoflow
#[derive(Parser)]
enum Command {
    /// Send the recorded conversations through the engine, score them, and compare the scores
    Replay {
        /// The benchmark's data
        folder: PathBuf,
        /// Save the report in this folder
        #[arg(long, value_name = "FOLDER")]
        reports: Option<PathBuf>,
    },
    /// Count the recorded writes that the policy's rules refuse
    Rules {
        /// The benchmark's data
        folder: PathBuf,
        /// The reason to assume for each cancellation. The default refuses the fewest
        #[arg(long, default_value = "health")]
        reason: Reason,
    },
    /// Run the benchmark with live models
    Run(run::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Replay { folder, reports } => replay(&folder, reports).await,
        Command::Rules { folder, reason } => rules(&folder, reason),
        Command::Run(options) => run::run(options).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn replay(folder: &Path, reports: Option<PathBuf>) -> Result<()> {
    let benchmark = Benchmark::load(folder)?;
    let replayed = benchmark.replay().await?;
    println!("{}", replayed.report);
    if let Some(reports) = reports {
        replayed.report.save(reports)?;
    }

    // Only now are the rewards and the recorded results read.
    let agreement = Agreement::of(&benchmark, &replayed, &Grade::load(folder)?);
    print!("{agreement}");
    if !agreement.other_verdicts.is_empty() {
        return Err("a verdict differs from its recorded reward".into());
    }
    Ok(())
}

fn rules(folder: &Path, reason: Reason) -> Result<()> {
    let benchmark = Benchmark::load(folder)?;
    print!("{}", Audit::of(&benchmark, &Grade::load(folder)?, reason));
    Ok(())
}
