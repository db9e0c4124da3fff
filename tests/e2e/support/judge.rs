//! One JVM running `scripts/java/Judge.java`, shared by all the tests of a server.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::unique;

type Reply = Result<String, String>;
type Waiting = Mutex<HashMap<String, mpsc::Sender<Reply>>>;

pub struct Judge {
    input: Mutex<ChildStdin>,
    waiting: Arc<Waiting>,
}

impl Judge {
    /// The JVM ends with this process, when its input closes.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.arg("--pipe").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let judge = Self { input: Mutex::new(child.stdin.take().unwrap()), waiting: Arc::default() };
        let waiting = judge.waiting.clone();
        std::thread::spawn(move || {
            deliver(child.stdout.take().unwrap(), &waiting);
            child.wait().unwrap();
            waiting.lock().clear();
        });
        judge
    }

    pub fn run(&self, command: &str) -> Reply {
        let id = unique("call");
        let (sender, receiver) = mpsc::channel();
        self.waiting.lock().insert(id.clone(), sender);
        let sent = self.input.lock().write_all(format!("{id} {command}\n").as_bytes());
        sent.ok().and_then(|()| receiver.recv().ok()).unwrap_or(Err("the judge has ended".into()))
    }
}

fn deliver(output: ChildStdout, waiting: &Waiting) {
    let mut text = String::new();
    for line in BufReader::new(output).lines().map(Result::unwrap) {
        let (id, reply) = if let Some(id) = line.strip_prefix("\\done ") {
            (id, Ok(std::mem::take(&mut text)))
        } else if let Some((id, cause)) = line.strip_prefix("\\failed ").and_then(|rest| rest.split_once(' ')) {
            text.clear();
            (id, Err(cause.to_owned()))
        } else {
            text.extend([&line, "\n"]);
            continue;
        };
        waiting.lock().remove(id).unwrap().send(reply).unwrap();
    }
}
