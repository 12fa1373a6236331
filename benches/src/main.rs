//! Each command checks its results, and prints one JSON line. `compare` and `airline` print tables.

mod airline;
mod calls;
mod compare;
mod http;
mod intake;
mod load;
mod peer;
mod retrieval;
mod storage;
mod worker;

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use picoflow::Result;

#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Runs the intake workload this many times, in memory, one turn at a time
    #[arg(required = true)]
    sessions: Option<std::num::NonZeroUsize>,
    /// Runs text-only sessions of 1,004 turns instead
    #[arg(long)]
    long: bool,
    #[arg(long, value_enum, default_value_t = Variant::Plain)]
    variant: Variant,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Variant {
    Plain,
    /// Has no cache, as when turns alternate between replicas
    Uncached,
    /// Journals a transcript
    Transcript,
    /// Journals a trace
    Trace,
    /// Has metrics, list prices, reports, a variant and a fallback
    Watched,
    /// Keeps a window of 40 messages
    Window,
    /// Summarises after 40 messages, and keeps 10
    Summary,
    /// Has 200 steps
    Wide,
}

#[derive(Subcommand)]
enum Command {
    /// Runs picoflow and its peers, interleaved, and prints the medians
    Compare {
        #[arg(default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
        rounds: u16,
    },
    /// Runs τ-bench's recorded airline conversations on picoflow and LangGraph, and prints the medians
    Airline {
        /// The benchmark's data
        folder: PathBuf,
        /// `sqlite`, or the URL of a PostgreSQL server on this machine, with no database
        server: String,
        #[arg(default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
        rounds: u16,
        /// Leaves LangGraph out
        #[arg(long)]
        alone: bool,
    },
    /// Runs sessions through a fully synced SQLite file
    Sqlite {
        sessions: usize,
        #[arg(long, default_value_t = load::CONCURRENT_SESSIONS)]
        at_once: usize,
    },
    /// Has this many turns in flight at once, on a model that takes 1 s
    InFlight { turns: usize },
    /// Runs sessions through HTTP, 64 at a time, against replicas that share a store
    Http {
        store: String,
        replicas: usize,
        sessions: usize,
    },
    /// Holds this many phone calls at once through Twilio's WebSocket, and times the first words of each reply
    Calls { store: String, calls: usize },
    /// Measures what long sessions and large tables cost, in a database that it makes and drops
    Storage {
        /// `sqlite`, or the URL of a PostgreSQL server with no database
        server: String,
        #[arg(value_enum)]
        measure: storage::Measure,
    },
    /// Scores the search on a folder in BEIR's layout
    Retrieval(retrieval::Options),
    /// Times loading and searching so many passages, made of the sentences of a folder in BEIR's layout, beside SQLite's FTS5
    Search {
        folder: PathBuf,
        passages: usize,
        /// Also searches made-up vectors of this length, which cost no time to embed
        #[arg(long)]
        dimensions: Option<usize>,
    },
    /// Measures timers, in a database that it makes and drops
    Worker {
        /// `sqlite`, or the URL of a PostgreSQL server with no database
        server: String,
        #[arg(value_enum)]
        measure: worker::Measure,
    },
    #[command(hide = true)]
    Replica { store: String },
    #[command(hide = true)]
    AirlineAgent {
        folder: PathBuf,
        model: String,
        store: String,
        #[arg(long)]
        watched: bool,
    },
}

/// As the peers have.
fn one_thread() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let Some(command) = arguments.command else {
        return one_thread()?.block_on(peer::run(arguments.variant));
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let row = match command {
        Command::Compare { rounds } => return compare::run(rounds),
        Command::Replica { store } => return runtime.block_on(http::serve(&store)),
        Command::Airline {
            folder,
            server,
            rounds,
            alone,
        } => return runtime.block_on(airline::run(&folder, &server, rounds, alone)),
        Command::AirlineAgent {
            folder,
            model,
            store,
            watched,
        } => one_thread()?.block_on(airline::agent::run(&folder, &model, &store, watched))?,
        Command::Sqlite { sessions, at_once } => {
            runtime.block_on(load::sqlite(sessions, at_once))?
        }
        Command::Storage { server, measure } => runtime.block_on(storage::run(&server, measure))?,
        Command::Worker { server, measure } => runtime.block_on(worker::run(&server, measure))?,
        Command::Retrieval(options) => runtime.block_on(retrieval::quality(options))?,
        Command::Search {
            folder,
            passages,
            dimensions,
        } => runtime.block_on(retrieval::speed(&folder, passages, dimensions))?,
        Command::Calls { store, calls } => runtime.block_on(calls::run(&store, calls))?,
        Command::InFlight { turns } => runtime.block_on(load::in_flight(turns))?,
        Command::Http {
            store,
            replicas,
            sessions,
        } => runtime.block_on(http::run(&store, replicas, sessions))?,
    };
    println!("{row}");
    Ok(())
}
