//! The program that `cargo run` starts, with its stand-in.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

struct Terminal(TempDir);

impl Terminal {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_picoflow-examples"));
        command
            .args(arguments)
            .env_clear()
            .current_dir(self.0.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &[&str], input: &str) -> String {
        let (output, errors) = type_into(&mut self.command(arguments), input);
        assert_eq!(errors, "");
        output
    }
}

fn type_into(command: &mut Command, input: &str) -> (String, String) {
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn session_in(output: &str) -> &str {
    &output.split_once("--session ").unwrap().1[..36]
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[test]
fn a_chat_carries_on_after_a_restart_and_can_be_inspected() {
    let terminal = Terminal::new();
    let first = terminal.run(&["intake"], "Ada\r\n\r\nMy name is Ada Lovelace\r\n");
    assert!(first.starts_with("Using a rule-based stand-in"), "{first}");
    let id = session_in(&first);
    let second = terminal.run(
        &["--session", id],
        "10th of December 1990\nI live at 1 Mill Lane, Leeds",
    );
    assert_contains(
        &second,
        "registered as Ada Lovelace, born 1990-12-10, of 1 Mill Lane, Leeds.",
    );
    assert_contains(
        &terminal.run(&["sessions"], ""),
        "completed  intake/Register",
    );
    assert_contains(&terminal.run(&["show", id], ""), r#""born": "1990-12-10""#);
    let transcript = terminal.run(&["transcript", id], "");
    assert_contains(&transcript, "Z  user: My name is Ada Lovelace\n");
    assert!(!transcript.contains("called"), "{transcript}");
    assert_contains(
        &terminal.run(&["transcript", id, "--trace"], ""),
        "[Register] called update_patient",
    );
}

#[test]
fn the_default_is_the_hotel() {
    let output = Terminal::new().run(
        &[],
        "Lisbon\n14 May 2099\n2 nights\n3\ncompare them\nthe first\nAda Lovelace\n/skip 20\n/pay\n",
    );
    assert_contains(&output, "bot> Your room is held for 10 more minutes.");
    assert_contains(
        &output,
        "Booked: Tram Stop Suites, 2 nights from 2099-05-14 for 3 guests, in the name of Ada Lovelace",
    );
}

#[test]
fn an_approval_waits_through_a_restart() {
    let terminal = Terminal::new();
    let first = terminal.run(
        &["support"],
        "I was charged twice\nguest@example.com 1234\nRefund 1001\n/deny too much\nRefund 1001\n",
    );
    assert_contains(&first, "That refund was not approved");
    assert_contains(
        &terminal.run(&["--session", session_in(&first)], "/approve\nbye\n"),
        "Refunded €79.00",
    );
}

#[test]
fn staff_approve_and_take_over_in_the_terminal() {
    let customer = "I was charged twice\nguest@example.com 1234\nRefund 1003\n/approve\n";
    let staff = "/staff approve\nI want a person\nHello?\n/staff say Hello!\n/staff back Done\n";
    let output = Terminal::new().run(&["support"], &[customer, staff].concat());
    assert_contains(&output, "you> /staff approve\nbot> Refunded €249.00");
    assert_contains(
        &output,
        "you> Hello?\nyou> /staff say Hello!\nstaff> Hello!\n",
    );
    assert_contains(&output, "bot> This is the assistant again.");
}

#[test]
fn serve_runs_a_worker_and_takes_a_webhook_with_the_token() {
    let terminal = Terminal::new();
    let held = terminal.run(
        &[],
        "Lisbon on 14 May 2099, 2 nights, 3 guests\nthe first\nAda Lovelace\n",
    );
    let (session, code) = (
        session_in(&held),
        &held.split_once("quoting ").unwrap().1[..6],
    );
    let arguments = ["serve", "--port", "0", "--staff-token", "secret"];
    let mut server = terminal.command(&arguments).spawn().unwrap();
    let address = address_of(&mut server);
    let post = |path: &str, token: &str, body: String| {
        let mut socket = TcpStream::connect(&address).unwrap();
        let headers = format!(
            "Host: x\r\nConnection: close\r\nContent-Type: application/json\r\nAuthorization: Bearer {token}"
        );
        write!(
            socket,
            "POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        std::io::read_to_string(socket).unwrap()
    };
    let paid = json!({ "session": session, "signal": "Paid", "data": { "code": code } });
    let answers = ["wrong", "secret"].map(|token| post("/staff/signal", token, paid.to_string()));
    let is_booked = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        post(
            "/ai/transcript",
            "",
            json!({ "session": session }).to_string(),
        )
        .contains("Booked: ")
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(
        answers.each_ref().map(|answer| &answer[9..12]),
        ["403", "200"]
    );
    assert!(is_booked);
}

fn address_of(server: &mut Child) -> String {
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let listening = lines.nth(1).unwrap().unwrap();
    listening
        .strip_prefix("Listening on http://")
        .unwrap()
        .into()
}

#[test]
fn an_invoice_is_read_and_a_diagram_is_printed() {
    let invoice = concat!(env!("CARGO_MANIFEST_DIR"), "/sample-invoice.txt");
    assert_contains(
        &Terminal::new().run(&["invoice", "--attach", invoice], ""),
        r#""total": 141.75"#,
    );
    assert_contains(
        &Terminal::new().run(&["diagram", "support"], ""),
        "s2 -.-> s3",
    );
}

#[test]
fn a_wrong_key_is_one_line_and_the_session_resumes() {
    let terminal = Terminal::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        socket.read_exact(&mut [0]).unwrap();
        socket
            .write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 7\r\n\r\nBad key")
            .unwrap();
        std::io::copy(&mut socket, &mut std::io::sink())
    });
    let (output, errors) = type_into(
        terminal
            .command(&["intake", "--model", "small"])
            .env("OPENAI_BASE_URL", url),
        "Hello",
    );
    assert_eq!(
        errors,
        "error: Model openai/small failed in step 'Register': HTTP 401: Bad key\n"
    );
    assert_contains(
        &terminal.run(&["--session", session_in(&output)], "I'm Ada Lovelace"),
        "date of birth",
    );
}

/// The head of the one request that the program makes, and what it prints as errors.
fn refused_request(arguments: &[&str], vendor: &str, path: &str) -> (String, String) {
    let terminal = Terminal::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = terminal.command(arguments);
    command.env(
        format!("{vendor}_BASE_URL"),
        format!("http://{}{path}", listener.local_addr().unwrap()),
    );
    command.env(format!("{vendor}_API_KEY"), "the-key");
    let server = std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        let mut lines = BufReader::new(socket.try_clone().unwrap())
            .lines()
            .map_while(Result::ok);
        let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        socket
            .write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        lines.for_each(drop);
        head.join("\n")
    });
    let (_, errors) = type_into(&mut command, "Hello");
    (server.join().unwrap(), errors)
}

#[test]
fn each_provider_reads_its_own_variables_and_has_a_current_model() {
    let gemini = "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse";
    let bearer = "authorization: Bearer";
    for (provider, vendor, path, route, header, model) in [
        (
            "openai",
            "OPENAI",
            "/v1",
            "/v1/chat/completions",
            bearer,
            "openai/gpt-6-luna",
        ),
        (
            "openai-responses",
            "OPENAI",
            "/v1",
            "/v1/responses",
            bearer,
            "openai/gpt-6-luna",
        ),
        (
            "anthropic",
            "ANTHROPIC",
            "",
            "/v1/messages",
            "x-api-key:",
            "anthropic/claude-sonnet-5-5",
        ),
        (
            "gemini",
            "GEMINI",
            "",
            gemini,
            "x-goog-api-key:",
            "gemini/gemini-3.8-flash",
        ),
    ] {
        let by_flag = ["intake", "--provider", provider];
        let by_variables = if provider == "openai-responses" {
            &by_flag[..]
        } else {
            &by_flag[..1]
        };
        for arguments in [&by_flag[..], by_variables] {
            let (head, errors) = refused_request(arguments, vendor, path);
            assert_contains(&head, &format!("POST {route} HTTP"));
            assert_contains(&head, &format!("{header} the-key"));
            assert_contains(&errors, &format!("Model {model} failed"));
        }
    }
}

/// With no input, the intake's greeting calls no model.
#[test]
fn a_key_alone_picks_the_vendors_current_api() {
    for (key, api) in [
        ("OPENAI", "Responses"),
        ("ANTHROPIC", "Anthropic"),
        ("GEMINI", "Gemini"),
    ] {
        let terminal = Terminal::new();
        let (output, _) = type_into(
            terminal
                .command(&["intake"])
                .env(format!("{key}_API_KEY"), "key"),
            "",
        );
        assert_contains(&output, &format!("through the {api} API."));
    }
    let (_, errors) = type_into(
        &mut Terminal::new().command(&["serve", "--provider", "gemini"]),
        "",
    );
    assert_contains(&errors, "Gemini needs a key. Set GEMINI_API_KEY");
}

#[cfg(unix)]
#[test]
fn on_sigterm_serve_finishes_a_running_request_and_outwaits_no_stalled_client() {
    let terminal = Terminal::new();
    let mut server = terminal.command(&["serve", "--port", "0"]).spawn().unwrap();
    let address = &address_of(&mut server);

    let mut stalled = TcpStream::connect(address).unwrap();
    write!(stalled, "POST /ai/run HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n")
        .unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    let body = r#"{"flowName": "intake"}"#;
    let headers = format!(
        "Host: x\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: {}",
        body.len()
    );
    write!(socket, "POST /ai/run HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue".len()])
        .unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", server.id())])
            .status()
            .unwrap()
            .success()
    );
    while TcpStream::connect(address).is_ok() {}

    socket.write_all(body.as_bytes()).unwrap();
    assert_contains(
        &std::io::read_to_string(socket).unwrap(),
        "I need your full name",
    );
    assert!(server.wait().unwrap().success());
}

#[test]
fn the_clinic_books_and_stores_nothing_in_plain_text() {
    let terminal = Terminal::new();
    let input = "I'm Ada Lovelace, born 10 December 1990\nyes\nFriday\n2pm\n";
    let output = terminal.run(&["clinic"], input);
    assert_contains(&output, "Reply YES to consent.");
    assert_contains(&output, "bot> You are booked for");
    assert_contains(&terminal.run(&["clinic", "sessions"], ""), "clinic/Desk");
    for file in std::fs::read_dir(terminal.0.path()).unwrap() {
        let stored = std::fs::read(file.unwrap().path()).unwrap();
        let stored = String::from_utf8_lossy(&stored);
        assert!(!stored.contains("Lovelace") && !stored.contains("+15550001"));
    }

    let refused = |arguments: &[&str]| type_into(&mut terminal.command(arguments), "").1;
    assert_contains(
        &refused(&["clinic", "--store", "sqlite:other.db"]),
        "needs --key-file",
    );
    std::fs::write(terminal.0.path().join("clinic.key"), "a password\n").unwrap();
    assert_contains(&refused(&["clinic"]), "clinic.key has 11 bytes");
    std::fs::write(terminal.0.path().join("clinic.key"), [0; 32]).unwrap();
    assert_contains(&refused(&["clinic"]), "key");
}

#[test]
fn every_examples_scenarios_pass_with_the_stand_in() {
    let terminal = Terminal::new();
    for flow in ["clinic", "hotel", "intake", "invoice", "support"] {
        let output = terminal.command(&["eval", flow]).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}
