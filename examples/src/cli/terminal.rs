//! Reads and writes the terminal, while the worker goes on.

use std::io::{self, BufRead, IsTerminal, Write, stdin, stdout};

use tokio::sync::mpsc;

pub struct Keyboard {
    lines: mpsc::Receiver<io::Result<Vec<u8>>>,
    is_typed: bool,
}

impl Keyboard {
    /// On a thread of its own, since tokio would wait for a blocked read before the program ends.
    pub fn listen() -> Self {
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            (stdin().lock().split(b'\n')).try_for_each(|line| sender.blocking_send(line))
        });
        Self {
            lines,
            is_typed: stdin().is_terminal(),
        }
    }

    pub fn prompt(&self) -> io::Result<()> {
        if self.is_typed {
            print!("you> ");
        }
        stdout().flush()
    }

    /// Ends the line of a prompt that a reply comes between.
    pub fn interrupt(&self) {
        if self.is_typed {
            println!();
        }
    }

    /// Dropping the future loses no line.
    pub async fn read_line(&mut self) -> io::Result<Option<String>> {
        let Some(bytes) = self.lines.recv().await.transpose()? else {
            return Ok(None);
        };
        let line = String::from_utf8_lossy(&bytes).trim().to_owned();
        if !self.is_typed {
            println!("you> {line}");
        }
        Ok(Some(line))
    }
}

/// A model's text must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() && !"\n\t".contains(it), "")
}
