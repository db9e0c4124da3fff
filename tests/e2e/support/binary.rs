//! Runs the built binary and checks what it did.

use std::ffi::OsStr;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Scratch;

/// The binary with the words of `line` as its arguments, and none of the caller's environment.
pub fn hferry(line: impl AsRef<str>) -> Hferry {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hferry"));
    command.args(line.as_ref().split_whitespace()).env_clear().env("USER", "tester").stdin(Stdio::null());
    Hferry { command, limit: Duration::from_secs(120) }
}

#[must_use]
pub struct Hferry {
    command: Command,
    limit: Duration,
}

impl Hferry {
    /// Adds an argument that may be empty or hold spaces.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs under `script`, whose standard output is all that the terminal was sent.
    pub fn on_a_terminal(self) -> Self {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = shlex::try_join(words.map(|word| word.to_str().unwrap())).unwrap();
        let variables = self.command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new("script");
        command
            .args(["-qec", &line, "/dev/null"])
            .env_clear()
            .envs(variables)
            .env("TERM", "xterm")
            .stdin(Stdio::null());
        Self { command, ..self }
    }

    pub fn within(mut self, folder: &Scratch) -> Self {
        self.command.current_dir(folder.path(""));
        self
    }

    /// Makes a write fail, as on a full disk, once its file has about this many bytes.
    pub fn file_limit(self, bytes: u64) -> Self {
        let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" \"$@\"", bytes / 4096 * 8);
        self.under("/bin/sh", &["-c", &script])
    }

    /// Runs under `strace`, which kills it as its main thread makes a system call for the `nth` time.
    pub fn killed_at(self, call: &str, nth: usize) -> Self {
        let (trace, inject) = (format!("trace={call}"), format!("inject={call}:signal=KILL:when={nth}"));
        self.under("strace", &["-o", "/dev/null", "-e", &trace, "-e", &inject])
    }

    /// Runs another program, with this command line after these arguments.
    pub fn under(self, program: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(arguments).arg(self.command.get_program()).args(self.command.get_args()).env_clear();
        command.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Self { command, ..self }
    }

    /// How long the run may take before it counts as hung.
    pub fn limit(self, seconds: u64) -> Self {
        Self { limit: Duration::from_secs(seconds), ..self }
    }

    pub fn spawn(mut self) -> Running {
        let output = Scratch::new();
        let file = |name| fs::File::create(output.path(name)).unwrap();
        let child = self.command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        let line = self.command.get_args().collect::<Vec<_>>().join(" ".as_ref()).display().to_string();
        Running { child, line, output, deadline: Instant::now() + self.limit }
    }

    /// Runs to the end, which must be status 0.
    #[track_caller]
    pub fn ok(self) -> Outcome {
        self.spawn().wait().status(0)
    }

    #[track_caller]
    pub fn fails(self, status: i32) -> Outcome {
        self.spawn().wait().status(status)
    }

    /// Runs with `--json`, and gives the report of its only table.
    #[track_caller]
    pub fn report(self) -> Value {
        let mut json = self.arg("--json").ok().json();
        assert_eq!(json["tables"].as_array().map(Vec::len), Some(1), "{json}");
        json["tables"][0].take()
    }
}

/// Killed when dropped.
pub struct Running {
    pub child: Child,
    line: String,
    output: Scratch,
    deadline: Instant,
}

impl Running {
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let mut peak_mib = 0;
        let status = loop {
            peak_mib = self.peak_mib().unwrap_or(peak_mib);
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            assert!(Instant::now() < self.deadline, "hferry {} took too long\n{}", self.line, self.read("stderr"));
            std::thread::sleep(Duration::from_millis(10));
        };
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        Outcome { line: self.line.clone(), code: status.code(), stdout, stderr, peak_mib }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.output.path(name)).unwrap()
    }

    fn peak_mib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
        Some(kib.parse::<u64>().ok()?.div_ceil(1024))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub struct Outcome {
    line: String,
    /// None if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The kernel's high-water mark of resident memory, as last seen before the end.
    pub peak_mib: u64,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "hferry {}\nstdout: {:.2000}\nstderr: {:.4000}", self.line, self.stdout, self.stderr)
    }
}

impl Outcome {
    #[track_caller]
    pub fn status(self, status: i32) -> Self {
        assert_eq!(self.code, Some(status), "{self}");
        self
    }

    /// Standard error holds each of these.
    #[track_caller]
    pub fn mentions(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} on standard error of {self}");
        }
        self
    }

    /// Standard output holds each of these.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stdout.contains(word), "no {word:?} on standard output of {self}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in the output of {self}"))
    }
}
