//! The terminal chat.

use std::io::{BufRead, IsTerminal, Write, stdin, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use picoflow::{
    ApprovalId, Attachment, Engine, Event, Message, Reply, Result, SessionId, Status, Turn,
};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Options {
    /// hotel (the default), intake, support or invoice
    flow: Option<String>,
    /// Carry on with a stored session
    #[arg(long)]
    session: Option<SessionId>,
    /// JSON for a new session's `config`, such as '{"name": "Ada Lovelace"}' for intake
    #[arg(long, value_parser = str::parse::<Value>)]
    config: Option<Value>,
    /// Send a file with the first turn. Later, type `/attach PATH`
    #[arg(long)]
    attach: Option<PathBuf>,
}

struct Chat {
    engine: Engine,
    /// What every turn starts from: the flow and the context.
    blank: Turn,
    session: Option<SessionId>,
    approval: Option<ApprovalId>,
    is_completed: bool,
    last_turn_failed: bool,
}

pub async fn run(engine: Engine, options: Options, banner: &str) -> Result<ExitCode> {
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
    let mut chat = Chat {
        engine,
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
    while !chat.is_completed
        && let Some(line) = read_line()?
    {
        match chat.interpret(line.trim()) {
            Ok(Some(turn)) => chat.send(turn).await?,
            Ok(None) => {}
            Err(error) => eprintln!("error: {error}"),
        }
    }
    Ok(if chat.last_turn_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

impl Chat {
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
                    writeln!(
                        out,
                        "Session {id}. Ctrl-D quits; to carry on, add: --session {id}"
                    )?;
                }
                Ok(Some(Event::Text(text))) => {
                    let speaker = if std::mem::replace(&mut has_text, true) {
                        ""
                    } else {
                        "bot> "
                    };
                    // A model's text must not steer the terminal.
                    write!(
                        out,
                        "{speaker}{}",
                        text.replace(
                            |character: char| character.is_control() && !"\n\t".contains(character),
                            ""
                        )
                    )?;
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
        self.is_completed = reply.completed();
        self.last_turn_failed = false;
        self.approval = reply.approval().map(|approval| approval.id());
        println!(
            "{}",
            if self.approval.is_some() {
                "\nType /approve, or /deny and a reason."
            } else {
                ""
            }
        );
    }
}

fn read_line() -> Result<Option<String>> {
    let is_typed = stdin().is_terminal();
    if is_typed {
        print!("you> ");
        stdout().flush()?;
    }
    let Some(bytes) = stdin().lock().split(b'\n').next().transpose()? else {
        return Ok(None);
    };
    let line = String::from_utf8_lossy(&bytes).into_owned();
    if !is_typed {
        println!("you> {}", line.trim());
    }
    Ok(Some(line))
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
