//! Chats with the example flows in a terminal, serves them, and shows their sessions.

mod chat;
#[cfg(feature = "network")]
mod clinic;
#[cfg(feature = "eval")]
mod eval;
mod inspect;
#[cfg(feature = "network")]
mod metrics;
mod provider;
#[cfg(not(feature = "eval"))]
mod rebuild;
#[cfg(feature = "network")]
mod serve;
mod terminal;
#[cfg(feature = "network")]
mod vendor;
mod world;

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use picoflow::journal::Level;
use picoflow::{Engine, EngineBuilder, Limits, Result, SessionId};
use picoflow_examples::add_examples;

/// Chat with an example flow. With OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY set, or the
/// matching BASE_URL, a real model answers.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    chat: chat::Options,
    /// Where sessions are kept: sqlite:PATH, postgres://… or memory: [default: sqlite:picoflow.db, and for the clinic sqlite:clinic.db]
    #[arg(long, global = true, env = "PICOFLOW_STORE", hide_env_values = true)]
    store: Option<String>,
    /// For how many seconds a model may be silent. A slow local one needs more
    #[arg(long, global = true, env = "PICOFLOW_PATIENCE", default_value_t = 30)]
    patience: u64,
    #[command(flatten)]
    provider: provider::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Chat with a dental chain's assistant, or serve it. It has an encrypted store of its own
    Clinic {
        #[command(flatten)]
        options: ClinicOptions,
        #[command(subcommand)]
        task: Option<Task>,
    },
    /// Play a flow's scenarios, and print how many pass
    Eval(EvalOptions),
    #[command(flatten)]
    Task(Task),
}

#[derive(Subcommand)]
enum Task {
    /// Serve the HTTP API and metrics and, but for the clinic, MCP and the playground. With TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN, also texts and calls
    Serve(ServeOptions),
    /// List stored sessions, newest first
    Sessions,
    /// Print a stored session as JSON
    Show { session: SessionId },
    /// Print what was said in a stored session
    Transcript {
        session: SessionId,
        /// Also print model calls, tools, transitions and changes of state
        #[arg(long)]
        trace: bool,
    },
    /// Print a flow's diagram as Mermaid
    Diagram { flow: String },
}

#[derive(clap::Args)]
struct ClinicOptions {
    /// The clinic to chat with
    #[arg(long, default_value = "austin", value_parser = ["austin", "miami"])]
    at: String,
    /// The file with the store's key, of 32 bytes. For the default store, clinic.key is made
    #[arg(long, global = true, env = "CLINIC_KEY_FILE")]
    key_file: Option<PathBuf>,
    /// The address to serve on
    #[arg(long, global = true, default_value = "127.0.0.1")]
    host: IpAddr,
}

#[derive(clap::Args)]
struct EvalOptions {
    #[arg(value_parser = ["clinic", "hotel", "intake", "invoice", "support"], ignore_case = true)]
    flow: String,
    /// How often each scenario is played
    #[arg(long, default_value_t = 1)]
    trials: usize,
    /// How many are played at once. A local model may need 1
    #[arg(long, default_value_t = 4)]
    concurrency: usize,
    /// Plays only the scenarios that have this in their name
    #[arg(long, default_value = "")]
    only: String,
    /// Where the reports are saved, with the transcripts
    #[arg(long, default_value = "target/eval")]
    reports: PathBuf,
}

#[derive(clap::Args)]
struct ServeOptions {
    /// With 0, any free port
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// Also serve /staff, to requests with `Authorization: Bearer TOKEN`. For the clinic, give austin=TOKEN,miami=TOKEN
    #[arg(long, env = "PICOFLOW_STAFF_TOKEN", hide_env_values = true)]
    staff_token: Option<String>,
}

#[cfg_attr(feature = "network", tokio::main)]
#[cfg_attr(not(feature = "network"), tokio::main(flavor = "current_thread"))]
async fn main() -> ExitCode {
    run(Arguments::parse()).await.unwrap_or_else(|error| {
        let error = error.into_inner();
        // The reader has left, as `head` does.
        if error
            .downcast_ref()
            .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

async fn run(arguments: Arguments) -> Result<ExitCode> {
    #[cfg(not(feature = "eval"))]
    if let Some((feature, need)) = rebuild::need_of(&arguments) {
        return rebuild::run_with(feature, need);
    }
    let clock = world::Clock::default();
    let set_up = || -> Result<(EngineBuilder, String)> {
        let limits = Limits::default().model_silence(Duration::from_secs(arguments.patience));
        provider::add(Engine::builder().limits(limits), &arguments.provider)
    };
    let (builder, banner) = set_up()?;
    let builder = clock.give_to(builder).reports();
    #[cfg(feature = "network")]
    let (recorder, builder) = (
        metrics::install()?,
        builder.observe(picoflow::metrics::observer()),
    );

    let (engine, task, chat) = match arguments.command {
        #[cfg(feature = "eval")]
        Some(Command::Eval(options)) => {
            println!("{banner}");
            return eval::run(options, || set_up().expect("it has worked once").0).await;
        }
        #[cfg(feature = "network")]
        Some(Command::Clinic { options, task }) => {
            let engine = clinic::engine(builder, arguments.store.as_deref(), &options).await?;
            if let Some(Task::Serve(serving)) = &task {
                let app = clinic::app(&engine, serving)?.with_metrics(recorder);
                return app.serve(options.host, serving.port, &banner).await;
            }
            (engine, task, clinic::chat_at(options.at))
        }
        command => {
            let task = match command {
                Some(Command::Task(task)) => Some(task),
                _ => None,
            };
            let store = match task {
                Some(Task::Diagram { .. }) => "memory:",
                _ => arguments.store.as_deref().unwrap_or("sqlite:picoflow.db"),
            };
            let builder = add_examples(builder).await?.journal(Level::Trace);
            (
                builder.store(picoflow::store::open(store).await?).build()?,
                task,
                arguments.chat,
            )
        }
    };

    #[cfg(not(feature = "knowledge"))]
    if rebuild::is_for_support(&engine, &task, &chat).await? {
        return rebuild::run_with("knowledge", "The support flow");
    }
    match task {
        None => return chat::run(engine, clock, chat, &banner).await,
        #[cfg(not(feature = "network"))]
        Some(Task::Serve(_)) => unreachable!("the other build serves"),
        #[cfg(feature = "network")]
        Some(Task::Serve(options)) => {
            let app = serve::App::of_examples(&engine, &options)?.with_metrics(recorder);
            return app
                .serve([127, 0, 0, 1].into(), options.port, &banner)
                .await;
        }
        Some(Task::Sessions) => inspect::list(&engine).await?,
        Some(Task::Show { session }) => inspect::show(&engine, session).await?,
        Some(Task::Transcript { session, trace }) => {
            inspect::transcript(&engine, session, trace).await?
        }
        Some(Task::Diagram { flow }) => {
            print!("{}", engine.diagram(&flow.to_lowercase())?.to_mermaid())
        }
    }
    Ok(ExitCode::SUCCESS)
}
