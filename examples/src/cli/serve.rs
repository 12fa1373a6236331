//! Serves the examples over HTTP.

use std::io::ErrorKind::TimedOut;
use std::net::IpAddr;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::middleware::map_request;
use axum::response::Redirect;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use picoflow::mcp_server::McpApi;
use picoflow::server::{Api, Caller, Playground, StaffApi};
use picoflow::twilio::{Line, Twilio, TwilioBuilder};
use picoflow::{Engine, Result};
use tokio::net::TcpListener;

use crate::{ServeOptions, metrics};

/// How long turns and clients get after a signal. Docker kills a process after 10 seconds.
const GRACE: Duration = Duration::from_secs(8);

pub struct App {
    pub engine: Engine,
    pub routes: Router,
    pub twilio: Option<TwilioBuilder>,
}

impl App {
    pub fn of_examples(engine: &Engine, options: &ServeOptions) -> Result<Self> {
        let api = Api::new(engine.clone())
            .always_envelope()
            .serve_transcripts()
            .accept_keys()
            .resume_streams()
            .serve_ai_sdk()
            .serve_ag_ui()
            .allow_rewind();
        let routes = match &options.staff_token {
            Some(token) => {
                let staff = staff_routes(engine, token, Caller::new().staff("staff"));
                api.describe_staff().router().merge(staff)
            }
            None => api.router(),
        };
        let routes = routes
            .merge(Playground::new(engine.clone()).router())
            .merge(McpApi::new(engine.clone()).router())
            .route("/", get(async || Redirect::temporary("/playground/")));
        let line = variable("TWILIO_TRANSFER_TO")
            .into_iter()
            .fold(Line::new(), Line::transfer_to);
        let line = variable("TWILIO_WHATSAPP_TEMPLATE")
            .into_iter()
            .fold(line, Line::whatsapp_template);
        let twilio = twilio_from_environment()?.map(|it| it.lines(move |_| Some(line.clone())));
        Ok(Self {
            engine: engine.clone(),
            routes,
            twilio,
        })
    }

    pub fn with_metrics(mut self, recorder: PrometheusHandle) -> Self {
        self.routes = self
            .routes
            .merge(metrics::route(self.engine.clone(), recorder));
        self
    }

    pub async fn serve(self, host: IpAddr, port: u16, banner: &str) -> Result<ExitCode> {
        let Self {
            engine,
            routes,
            twilio,
        } = self;
        let twilio = twilio.map(|it| it.build(engine.clone())).transpose()?;
        let routes = twilio
            .iter()
            .map(Twilio::router)
            .fold(routes, Router::merge);
        let listener = TcpListener::bind((host, port))
            .await
            .map_err(|cause| format!("Port {port} cannot be used: {cause}"))?;
        println!("{banner}\nListening on http://{}", listener.local_addr()?);

        let worker = match twilio {
            Some(twilio) => engine.worker(move |delivery| twilio.clone().deliver(delivery)),
            // Clients read these replies from the transcript, so there is nowhere to send them.
            None => engine.worker(async |_| Ok(())),
        };
        tokio::spawn(worker?.run());
        match picoflow::server::serve(listener, routes, &engine, GRACE).await {
            Err(late) if late.kind() == TimedOut => eprintln!("{late}"),
            served => served?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn twilio_from_environment() -> Result<Option<TwilioBuilder>> {
    let mut twilio = match (
        variable("TWILIO_ACCOUNT_SID"),
        variable("TWILIO_AUTH_TOKEN"),
    ) {
        (Some(account), Some(token)) => Twilio::builder(&account, &token),
        (None, None) => return Ok(None),
        _ => return Err("Twilio needs both TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN".into()),
    };
    if let Some(url) = variable("TWILIO_BASE_URL") {
        twilio = twilio.base_url(&url);
    }
    if let Some(url) = variable("TWILIO_PUBLIC_URL") {
        twilio = twilio.public_url(&url);
    }
    Ok(Some(twilio))
}

/// Whoever has the token is `staff`. A real application would look the name up in its own accounts.
pub fn staff_routes(engine: &Engine, token: &str, staff: Caller) -> Router {
    let bearer = format!("Bearer {token}");
    let identify = move |mut request: Request| {
        if (request.headers().get(AUTHORIZATION)).is_some_and(|given| *given == bearer) {
            request.extensions_mut().insert(staff.clone());
        }
        std::future::ready(request)
    };
    StaffApi::new(engine.clone())
        .router()
        .layer(map_request(identify))
}
