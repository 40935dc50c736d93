//! Runs the real binary in a directory of its own.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{eventually, json_lines, parse_lines};

pub struct Shell {
    directory: TempDir,
    pub program: PathBuf,
    variables: Vec<(&'static str, String)>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new() -> Self {
        let program = env!("CARGO_BIN_EXE_portent").into();
        Self { directory: TempDir::new().unwrap(), program, variables: Vec::new() }
    }

    /// One that can find git and other programs.
    pub fn with_programs() -> Self {
        Self::new().with_variable("PATH", &std::env::var("PATH").unwrap())
    }

    pub fn set_variable(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, value.to_owned()));
    }

    pub fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.set_variable(name, value);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments.split(' ')).current_dir(&self.directory);
        command.env_clear().envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        pipe(&mut self.command(arguments), Vec::new())
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn text(&self, arguments: &str) -> String {
        self.run(arguments).succeeded()
    }

    #[track_caller]
    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        parse_lines(&self.text(&format!("{arguments} --json")))
    }

    pub fn ingest(&self, events: &[Value]) -> Ran {
        pipe(&mut self.command("ingest --json -"), json_lines(events).into())
    }

    /// Runs a command in the background, with both its outputs in the file `log`.
    pub fn spawn(&self, arguments: &str, log: &str) -> Background {
        let file = fs::File::create(self.path(log)).unwrap();
        let mut command = self.command(arguments);
        Background(
            command
                .stdin(Stdio::piped())
                .stdout(file.try_clone().unwrap())
                .stderr(file)
                .spawn()
                .unwrap(),
        )
    }

    /// Starts a server on a free port, and gives its URL. Its log is `serve.log`.
    pub fn serve(&self) -> (Background, String) {
        self.serve_with("--listen 127.0.0.1:0")
    }

    pub fn serve_with(&self, flags: &str) -> (Background, String) {
        let mut server = self.spawn(&format!("serve {flags}"), "serve.log");
        let url = eventually("the server", || {
            let log = self.read("serve.log");
            assert!(server.0.try_wait().unwrap().is_none(), "the server ended: {log}");
            Some(log.split_once("listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        (server, url)
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs any program on `input`.
pub fn pipe(command: &mut Command, input: Vec<u8>) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

pub fn signal(name: &str, process: impl ToString) {
    Command::new("kill").args([format!("-{name}"), process.to_string()]).output().unwrap();
}

/// A process that gets `kill -9` when this is dropped.
pub struct Background(pub Child);

impl Background {
    /// Sends SIGTERM and gives the exit status.
    pub fn terminate(self) -> i32 {
        signal("TERM", self.0.id());
        self.status()
    }

    pub fn status(mut self) -> i32 {
        eventually("the process to end", || self.0.try_wait().unwrap()).code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
