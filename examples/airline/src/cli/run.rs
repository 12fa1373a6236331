//! The `run` command.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use picoflow::{Model, Result};
use picoflow_airline::benchmark::Benchmark;
use picoflow_airline::guarded::Guarded;
use picoflow_airline::plain::Plain;
use picoflow_testkit::eval::{Report, Scenario, Suite, Trial};

use crate::provider::Api;

#[derive(clap::Args)]
pub struct Options {
    /// The benchmark's data
    folder: PathBuf,
    /// The agent's flow
    #[arg(long, default_value = "plain")]
    flow: FlowName,
    /// The agent's API. It reads the vendor's API_KEY and BASE_URL variables
    #[arg(long, default_value = "openai")]
    provider: Api,
    /// The agent's model
    #[arg(long)]
    model: String,
    /// The user's API. The default is the agent's
    #[arg(long, requires = "user_model")]
    user_provider: Option<Api>,
    /// The user's model. The default is the agent's
    #[arg(long)]
    user_model: Option<String>,
    /// Task ids, such as 0,7,12. The default is all
    #[arg(long, value_delimiter = ',')]
    tasks: Vec<u32>,
    /// Trials of each task
    #[arg(long, default_value = "1")]
    trials: NonZeroUsize,
    /// Trials at once
    #[arg(long, default_value = "4")]
    concurrency: NonZeroUsize,
    /// A trial fails after this many messages and approvals of the user
    #[arg(long, default_value = "30")]
    max_turns: NonZeroUsize,
    /// Keep finished trials in this file, and skip those that it has. Use one for each model
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Save the report in this folder, as text, JSON, JUnit and HTML
    #[arg(long, value_name = "FOLDER")]
    reports: Option<PathBuf>,
    /// Fail if the score has dropped from that of this report.json
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FlowName {
    /// One step, with the policy as its prompt
    Plain,
    /// The policy in code, and approval of each write
    Guarded,
}

pub async fn run(options: Options) -> Result<()> {
    let benchmark = Benchmark::load(&options.folder)?;
    // Before any token is spent, and before the new report can overwrite it.
    let baseline = options.baseline.as_ref().map(Report::load).transpose()?;
    let report = play(&benchmark, &options).await?;
    println!("{report}");
    if let Some(folder) = &options.reports {
        report.save(folder)?;
    }
    if report.pass_k(1).is_none() {
        return Err("no trial could be scored".into());
    }
    if let Some(baseline) = baseline {
        let comparison = report.compare(&baseline);
        println!("{comparison}");
        if comparison.has_dropped() {
            return Err("the score has dropped from the baseline's".into());
        }
    }
    Ok(())
}

async fn play(benchmark: &Benchmark, options: &Options) -> Result<Report> {
    let scenarios = scenarios(benchmark, options)?;
    let api = options.provider;
    let agent = api.client()?;
    let set_up = |_: &Trial| {
        benchmark
            .engine()
            .provider(api.name(), Arc::clone(&agent))
            .only_model(api.name(), &options.model)
    };
    let mut suite = match options.flow {
        FlowName::Plain => Suite::new::<Plain>(set_up),
        FlowName::Guarded => Suite::new::<Guarded>(set_up),
    };
    if let Some(file) = &options.resume {
        suite = suite.resume_from(file);
    }
    let user_api = options.user_provider.unwrap_or(api);
    let user_model = options.user_model.as_ref().unwrap_or(&options.model);
    let suite = suite
        .scenarios(scenarios)
        .user_model(user_api.client()?, Model::new(user_api.name(), user_model))
        .trials(options.trials.get())
        .concurrency(options.concurrency.get())
        .progress_bar();
    Ok(suite.run().await?)
}

fn scenarios(benchmark: &Benchmark, options: &Options) -> Result<Vec<Scenario>> {
    let ids = match &options.tasks[..] {
        [] => benchmark.tasks.keys().copied().collect(),
        chosen => chosen.to_vec(),
    };
    let limited = |id| {
        Ok(benchmark
            .live_scenario(id)?
            .max_turns(options.max_turns.get()))
    };
    ids.into_iter().map(limited).collect()
}
