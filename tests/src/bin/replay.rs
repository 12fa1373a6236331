//! Replays a folder of recorded exchanges through the built-in providers.
//!
//! Usage: `cargo run -p picoflow-tests --bin replay -- FOLDER [SEED]`

use std::process::ExitCode;

use picoflow::Result;
use picoflow_tests::replay;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run().await.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

async fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments
        .next()
        .ok_or("give the folder of recordings, and a seed if you like")?;
    let seed = arguments.next().map_or(Ok(0), |seed| {
        seed.parse().map_err(|_| "the seed must be a whole number")
    })?;
    let report = replay::run(folder.as_ref(), seed).await?;
    print!("{report}");
    Ok(if report.faults.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
