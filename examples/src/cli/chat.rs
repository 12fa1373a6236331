//! The terminal chat.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use picoflow::{
    ApprovalId, Attachment, Engine, Event, Message, Reply, Result, Session, SessionId, Status, Turn,
};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::terminal::{Keyboard, printable};
use crate::world::{self, Clock};

/// How long the chat waits for a line before the worker looks for timers.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default, clap::Args)]
pub struct Options {
    /// hotel (the default), intake, support or invoice
    pub flow: Option<String>,
    /// Carry on with a stored session
    #[arg(long)]
    pub session: Option<SessionId>,
    /// JSON for a new session's `config`, such as '{"name": "Ada Lovelace"}' for intake
    #[arg(long, value_parser = str::parse::<Value>)]
    pub config: Option<Value>,
    /// Send a file with the first turn. Later, type `/attach PATH`
    #[arg(long)]
    pub attach: Option<PathBuf>,
    #[arg(skip)]
    pub phone: Option<Phone>,
}

/// Whom a chat that stands for text messages writes to, and from which number.
pub struct Phone {
    pub tenant: String,
    pub number: &'static str,
}

struct Chat {
    engine: Engine,
    clock: Clock,
    /// What every turn starts from: the flow and the context.
    blank: Turn,
    number: Option<&'static str>,
    session: Option<SessionId>,
    approval: Option<ApprovalId>,
    hint: Option<&'static str>,
    is_completed: bool,
    last_turn_failed: bool,
}

pub async fn run(engine: Engine, clock: Clock, options: Options, banner: &str) -> Result<ExitCode> {
    let stored = match options.session {
        Some(id) => engine.session(id).await?,
        None => None,
    };
    let flow = options
        .flow
        .map(|flow| flow.to_lowercase())
        .or(stored.as_ref().map(|session| session.flow().into()))
        .unwrap_or("hotel".into());
    engine.diagram(&flow)?;
    let blank = Turn::new(&flow).context(&json!({ "config": options.config }));
    let blank = match &options.phone {
        Some(phone) => blank.tenant(&phone.tenant).key(phone.number),
        None => blank,
    };
    let mut chat = Chat {
        number: options.phone.map(|phone| phone.number),
        engine,
        clock,
        hint: None,
        blank,
        session: None,
        approval: None,
        is_completed: false,
        last_turn_failed: false,
    };
    println!("{banner}");

    let stored = stored.filter(|session| session.status() == Status::Running);
    match (&stored, options.session) {
        (Some(session), _) => {
            println!(
                "Carrying on with session {}, at step {}.",
                session.id(),
                session.current_step()
            )
        }
        (None, Some(id)) => println!("Session {id} is unknown or over, so a new one starts."),
        (None, None) => {}
    }
    chat.session = stored.as_ref().map(|session| session.id());
    match options.attach {
        Some(path) => chat.send(chat.turn().message(attach(&path)?)).await?,
        // An empty turn has the flow speak first, or ask again for a pending approval.
        None if stored.is_none_or(|session| session.approval().is_some()) => {
            chat.send(chat.turn()).await?
        }
        None => {}
    }
    chat.converse().await?;
    Ok(if chat.last_turn_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

impl Chat {
    /// The worker and the user take turns, so that piped input always gives the same output.
    async fn converse(&mut self) -> Result<()> {
        let (sender, deliveries) = mpsc::channel();
        let worker = self.engine.worker(move |delivery| {
            std::future::ready(sender.send(delivery).map_err(Into::into))
        })?;
        let mut keyboard = Keyboard::listen();
        let mut is_prompting = false;
        loop {
            worker.run_due().await?;
            for delivery in deliveries.try_iter() {
                let reply = delivery.reply();
                // Another session's reply is in its own transcript.
                let is_texted = self.number.is_some() && delivery.key() == self.number;
                if Some(reply.session()) != self.session && !is_texted {
                    continue;
                }
                if std::mem::take(&mut is_prompting) {
                    keyboard.interrupt();
                }
                print!(
                    "{}> {}",
                    reply.author().unwrap_or("bot"),
                    printable(reply.text())
                );
                self.take(reply);
            }
            if self.is_completed {
                return Ok(());
            }
            if !std::mem::replace(&mut is_prompting, true) {
                self.show_hint().await?;
                keyboard.prompt()?;
            }
            let Ok(line) = timeout(PATIENCE, keyboard.read_line()).await else {
                continue;
            };
            let Some(line) = line? else { return Ok(()) };
            is_prompting = false;
            match self.obey(&line).await {
                Ok(Some(turn)) => self.send(turn).await?,
                Ok(None) => {}
                Err(error) => eprintln!("error: {error}"),
            }
        }
    }

    async fn stored(&self) -> Result<Option<Session>> {
        match self.session {
            Some(id) => Ok(self.engine.session(id).await?),
            None => Ok(None),
        }
    }

    async fn show_hint(&mut self) -> Result<()> {
        let hint = self.stored().await?.as_ref().and_then(world::hint);
        if let Some(new) = hint.filter(|_| hint != self.hint) {
            println!("{new}");
        }
        self.hint = hint;
        Ok(())
    }

    /// Gives the turn to send, if the line is the user's.
    async fn obey(&self, line: &str) -> Result<Option<Turn>> {
        if !world::is_command(line) {
            return self.interpret(line);
        }
        let session = self.stored().await?.ok_or("There is no session yet")?;
        world::play(&self.engine, &self.clock, &session, line).await?;
        Ok(None)
    }

    fn turn(&self) -> Turn {
        self.blank.clone().session(self.session)
    }

    fn interpret(&self, line: &str) -> Result<Option<Turn>> {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        Ok(Some(match (command, self.approval) {
            ("", _) => return Ok(None),
            ("/attach", _) => self
                .turn()
                .message(attach(rest.trim().trim_matches(['"', '\'']).as_ref())?),
            ("/approve", Some(approval)) => self.turn().approve(approval),
            ("/deny", Some(approval)) => self.turn().deny(approval, rest),
            ("/approve" | "/deny", None) => return Err("No call waits for approval".into()),
            _ => self.turn().message(line),
        }))
    }

    async fn send(&mut self, turn: Turn) -> Result<()> {
        let mut events = self.engine.stream(turn);
        let mut out = stdout();
        let mut has_text = false;
        loop {
            match events.next_event().await {
                Ok(Some(Event::Started(id))) if self.session != Some(id) => {
                    self.session = Some(id);
                    match self.number {
                        Some(number) => writeln!(out, "Session {id}, of {number}. Ctrl-D quits.")?,
                        None => writeln!(
                            out,
                            "Session {id}. Ctrl-D quits; to carry on, add: --session {id}"
                        )?,
                    }
                }
                Ok(Some(Event::Text(text))) => {
                    let speaker = if std::mem::replace(&mut has_text, true) {
                        ""
                    } else {
                        "bot> "
                    };
                    write!(out, "{speaker}{}", printable(&text))?;
                    out.flush()?;
                }
                Ok(Some(Event::Discard)) if std::mem::take(&mut has_text) => {
                    writeln!(out, " [discarded]")?
                }
                Ok(Some(Event::Reply(reply))) => self.take(&reply),
                Ok(Some(_)) => {}
                Ok(None) => return Ok(()),
                Err(error) => {
                    eprintln!("error: {error}");
                    self.last_turn_failed = true;
                }
            }
        }
    }

    fn take(&mut self, reply: &Reply) {
        for source in reply.sources() {
            print!(" [{}]", printable(source.title()));
        }
        self.is_completed = reply.completed();
        self.last_turn_failed = false;
        self.approval = reply.approval().map(|approval| approval.id());
        if !reply.is_silent() {
            println!();
        }
        if self.approval.is_some() {
            println!("Type /approve, or /deny and a reason.");
        }
    }
}

fn attach(path: &Path) -> Result<Message> {
    let data = std::fs::read(path)
        .map_err(|cause| format!("{} cannot be read: {cause}", path.display()))?;
    let attachment = Attachment::new(
        mime_guess::from_path(path)
            .first_or_text_plain()
            .essence_str(),
        data,
    );
    Ok(Message::user("").with_attachment(
        attachment.with_name(path.file_name().unwrap_or_default().to_string_lossy()),
    ))
}
