//! The clinic's engine and routes, as they would be deployed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use axum::{Extension, Router};
use picoflow::journal::Level;
use picoflow::server::{Api, Caller};
use picoflow::store::Keys;
use picoflow::twilio::Line;
use picoflow::{Engine, EngineBuilder, Result};
use picoflow_examples::clinic::{BRANCHES, Clinic, Practice, add_services, documents};

use crate::serve::{App, staff_routes, twilio_from_environment};
use crate::{ClinicOptions, ServeOptions, chat};

const DEFAULT_KEY_FILE: &str = "clinic.key";

pub async fn engine(
    builder: EngineBuilder,
    store: Option<&str>,
    options: &ClinicOptions,
) -> Result<Engine> {
    let key = match (&options.key_file, store) {
        (Some(file), _) => read_key(file)?,
        (None, None) => default_key()?,
        // A key that a container made for itself would be lost with it.
        (None, Some(_)) => {
            return Err(
                "That store needs --key-file. Make one with: openssl rand -out clinic.key 32"
                    .into(),
            );
        }
    };
    let builder = add_services(builder, documents().await?)
        .flow::<Clinic>()
        .journal(Level::Transcript)
        .store(picoflow::store::open(store.unwrap_or("sqlite:clinic.db")).await?)
        .encrypt(Keys::new("first", key));
    let engine = builder.build()?;
    // So that a wrong key stops the start, and not the first patient.
    engine.check_health().await?;
    Ok(engine)
}

/// Each clinic's routes are under its id, as in `/austin/ai/run`.
pub fn app(engine: &Engine, options: &ServeOptions) -> Result<App> {
    let mut routes = Router::new();
    for branch in &BRANCHES {
        let api = Api::new(engine.clone())
            .serve_transcripts()
            .without_deletion();
        let patients = api
            .router()
            .layer(Extension(Caller::new().tenant(branch.id)));
        routes = routes.nest(&format!("/{}", branch.id), patients);
    }
    for (id, token) in options
        .staff_token
        .as_deref()
        .map(staff_tokens)
        .transpose()?
        .unwrap_or_default()
    {
        let staff = Caller::new().tenant(id).staff("Front desk");
        routes = routes.nest(&format!("/{id}"), staff_routes(engine, token, staff));
    }
    let line_of = |number: &str| {
        let branch = BRANCHES.iter().find(|it| it.number == number)?;
        Some(Line::new().tenant(branch.id).transfer_to(branch.front_desk))
    };
    let twilio = twilio_from_environment()?.map(|it| it.lines(line_of));
    Ok(App {
        engine: engine.clone(),
        routes,
        twilio,
    })
}

/// By clinic.
fn staff_tokens(list: &str) -> Result<BTreeMap<&str, &str>> {
    let is_valid =
        |(id, token): &(&str, &str)| BRANCHES.iter().any(|it| it.id == *id) && !token.is_empty();
    let mut tokens = BTreeMap::new();
    for entry in list.split(',') {
        match entry.trim().split_once('=').filter(is_valid) {
            Some((id, token)) if tokens.insert(id, token).is_none() => {}
            _ => {
                return Err(
                    "Give each clinic's staff one token, as in austin=TOKEN,miami=TOKEN".into(),
                );
            }
        }
    }
    Ok(tokens)
}

pub fn chat_at(tenant: String) -> chat::Options {
    chat::Options {
        flow: Some("clinic".into()),
        phone: Some(chat::Phone {
            tenant,
            number: Practice::MOBILE,
        }),
        ..Default::default()
    }
}

fn read_key(file: &Path) -> Result<[u8; 32]> {
    let name = file.display();
    let bytes = fs::read(file).map_err(|cause| format!("{name} cannot be read: {cause}"))?;
    let misfit = |bytes: Vec<u8>| {
        format!(
            "{name} has {} bytes, and a key has 32. Make one with: openssl rand -out FILE 32",
            bytes.len()
        )
    };
    Ok(bytes.try_into().map_err(misfit)?)
}

fn default_key() -> Result<[u8; 32]> {
    let mut new_file = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut new_file, 0o600);
    match new_file.write(true).create_new(true).open(DEFAULT_KEY_FILE) {
        Ok(mut file) => {
            let mut key = [0; 32];
            aws_lc_rs::rand::fill(&mut key)?;
            file.write_all(&key)?;
            file.sync_all()?;
            Ok(key)
        }
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            read_key(DEFAULT_KEY_FILE.as_ref())
        }
        Err(cause) => Err(format!("{DEFAULT_KEY_FILE} cannot be made: {cause}").into()),
    }
}
