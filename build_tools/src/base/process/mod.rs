//! The one door to child processes: logs, time-outs, interrupts, and no survivors.

mod deadline;
mod descendants;
mod interrupt;
pub(crate) mod trace;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use self::deadline::{Pending, TimedOut};
use self::descendants::Descendants;
pub use self::interrupt::{Interrupted, catch_interrupts, check_interrupt, sleep};
use self::trace::Tracer;
use super::{files, os};

const TICK: Duration = Duration::from_millis(100);
/// How long a child gets between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(2);

/// Called a few times a second with the child's latest line of output. An error stops the child.
type Watcher<'a> = Box<dyn FnMut(&str) -> Result<()> + 'a>;

/// Gets the finished command, and the folder that it runs in.
type LastChange<'a> = Box<dyn FnOnce(&mut Command, Option<&Path>) + 'a>;

/// A command with no standard input, whose whole process tree ends with it.
pub struct Cmd<'a> {
    command: Command,
    /// Kept apart, because a traced child must enter it later than `Command` would.
    dir: Option<PathBuf>,
    timeout: Option<Duration>,
    foreground: bool,
    stops_descendants: bool,
    watcher: Option<Watcher<'a>>,
    tracer: Option<&'a dyn Tracer>,
    last_change: Option<LastChange<'a>>,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl<'a> Cmd<'a> {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null());
        Cmd {
            command,
            dir: None,
            timeout: None,
            foreground: false,
            stops_descendants: false,
            watcher: None,
            tracer: None,
            last_change: None,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(args))
    }

    pub fn dir(self, dir: &Path) -> Self {
        Cmd { dir: Some(dir.to_owned()), ..self }
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    /// For the settings of [`Command`] that have no method here.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Cmd { timeout: Some(timeout), ..self }
    }

    /// Leaves the child in our process group, where it can prompt on the terminal.
    pub fn foreground(self) -> Self {
        Cmd { foreground: true, ..self }
    }

    /// If it has to be stopped, so are its descendants in sessions of their own, such as those on a pseudo-terminal.
    pub fn stop_descendants(self) -> Self {
        Cmd { stops_descendants: true, ..self }
    }

    pub fn watch(self, watcher: impl FnMut(&str) -> Result<()> + 'a) -> Self {
        Cmd { watcher: Some(Box::new(watcher)), ..self }
    }

    pub(crate) fn trace(self, tracer: &'a dyn Tracer) -> Self {
        Cmd { tracer: Some(tracer), ..self }
    }

    /// `change` comes after all arguments and variables, and may put another command in its place.
    pub(crate) fn finally(self, change: impl FnOnce(&mut Command, Option<&Path>) + 'a) -> Self {
        Cmd { last_change: Some(Box::new(change)), ..self }
    }

    fn finished(&mut self) -> &mut Command {
        self.last_change.take().into_iter().for_each(|change| change(&mut self.command, self.dir.as_deref()));
        &mut self.command
    }

    /// The command as one would type it in a shell.
    pub fn line(&self) -> String {
        shell_line(std::iter::once(self.command.get_program()).chain(self.command.get_args()))
    }

    /// Runs to the end and captures both streams. A failing status is not an error.
    pub fn output(mut self) -> Result<Output> {
        // Files, unlike pipes, cannot be held open by a daemon that the child leaves behind.
        let capture = || tempfile::NamedTempFile::new().context("cannot create a temporary file; check TMPDIR");
        let (stdout, stderr) = (capture()?, capture()?);
        self.finished().stdout(stdout.as_file().try_clone()?).stderr(stderr.as_file().try_clone()?);
        let status = self.wait(Some(stderr.path()))?;
        let text = |path| files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Output { status, stdout: text(stdout.path())?, stderr: text(stderr.path())? })
    }

    /// The standard output, less trailing white space, of a command that must succeed.
    pub fn read(self) -> Result<String> {
        let line = self.line();
        let output = self.output()?;
        ensure!(output.status.success(), "`{line}` failed ({}): {}", describe(output.status), output.stderr.trim());
        Ok(output.stdout.trim_end().to_owned())
    }

    /// Appends the command line and both streams to `log`.
    pub fn log_to(mut self, log: &Path) -> Result<ExitStatus> {
        files::create_parent(log)?;
        let file = File::options().create(true).append(true).open(log);
        let file = file
            .and_then(|mut file| writeln!(file, "$ {}", self.line()).map(|()| file))
            .with_context(|| format!("cannot write {}", log.display()))?;
        self.finished().stdout(file.try_clone()?).stderr(file);
        self.wait(Some(log))
    }

    /// Runs on the terminal. The child's output goes to standard error, which keeps `--json` clean.
    pub fn show(mut self) -> Result<ExitStatus> {
        self.finished().stdin(Stdio::inherit()).stdout(std::io::stderr());
        self.foreground().wait(None)
    }

    /// Hands the terminal to the child until it ends. Ctrl-C is then the child's business.
    pub fn interact(mut self) -> Result<ExitStatus> {
        let program = self.command.get_program().to_owned();
        let failure = || format!("cannot run `{}`", program.display());
        self.finished().stdin(Stdio::inherit());
        let mut child = spawn(&mut self.command, self.dir.as_deref()).with_context(failure)?;
        loop {
            interrupt::forget_interrupts();
            match child.try_wait().with_context(failure)? {
                Some(status) => return Ok(status),
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    fn wait(self, output: Option<&Path>) -> Result<ExitStatus> {
        check_interrupt()?;
        match self.tracer {
            Some(tracer) => trace::during(tracer, |spawn| self.start_and_wait(spawn, output)),
            None => self.start_and_wait(&spawn, output),
        }
    }

    fn start_and_wait(mut self, spawn: &trace::Spawn, output: Option<&Path>) -> Result<ExitStatus> {
        let program = self.command.get_program().to_string_lossy().into_owned();
        let tree = (!self.foreground).then(|| os::ProcessTree::enclose(&mut self.command)).transpose()?;
        let mut child =
            spawn(&mut self.command, self.dir.as_deref()).with_context(|| format!("cannot run `{program}`"))?;
        tree.iter().for_each(|tree| tree.adopt(&child));
        let id = child.id();
        let (sender, ended) = mpsc::channel();
        std::thread::Builder::new().spawn(move || sender.send(child.wait())).context(super::parallel::NO_THREAD)?;

        let start = Instant::now();
        let reason = loop {
            if let Ok(status) = ended.recv_timeout(TICK) {
                check_interrupt()?;
                return status.with_context(|| format!("cannot wait for `{program}`"));
            }
            if let Err(reason) = self.may_continue(start, output) {
                break reason;
            }
        };
        let descendants = self.stops_descendants.then(|| Descendants::of(id));
        let mut has_ended = false;
        // A process inside a stuck driver survives both signals, and is left behind.
        for force in [false, true] {
            self.tracer.filter(|_| force || cfg!(windows)).inspect(|tracer| tracer.kills());
            (!has_ended).then(|| os::stop_process(id, force));
            tree.iter().for_each(|tree| tree.stop(force));
            let start = Instant::now();
            has_ended = has_ended || ended.recv_timeout(GRACE).is_ok();
            // A make below the child may still be deleting what it had half written.
            let is_busy = || tree.as_ref().and_then(os::ProcessTree::leader).is_some_and(descendants::has_followers);
            while is_busy() && start.elapsed() < GRACE {
                std::thread::sleep(TICK / 10);
            }
            if has_ended && !is_busy() {
                break;
            }
        }
        descendants.into_iter().for_each(Descendants::kill);
        Err(reason)
    }

    fn may_continue(&mut self, start: Instant, output: Option<&Path>) -> Result<()> {
        check_interrupt()?;
        if let Some(limit) = self.timeout.filter(|limit| start.elapsed() > *limit) {
            bail!(TimedOut { what: format!("`{}`", self.line()), limit });
        }
        match (&mut self.watcher, output) {
            (Some(watcher), Some(output)) => watcher(&last_line(output).unwrap_or_default()),
            _ => Ok(()),
        }
    }
}

fn spawn(command: &mut Command, dir: Option<&Path>) -> Result<std::process::Child> {
    dir.map(|dir| command.current_dir(dir));
    Ok(command.spawn()?)
}

/// For a wrapper that is itself inside a build: runs `words` with our streams and group, and gives its exit code.
pub fn run_in_place(words: &[OsString]) -> Result<ExitCode> {
    let (program, args) = words.split_first().context("no command is given")?;
    let status = Command::new(program).args(args).status();
    let status = status.with_context(|| format!("cannot run `{}`", program.display()))?;
    Ok(exit_code(status))
}

/// The same, but it keeps what is printed.
pub(crate) fn capture_in_place(words: &[impl AsRef<OsStr>]) -> Result<std::process::Output> {
    let (program, args) = words.split_first().context("no command is given")?;
    Ok(Command::new(program).args(args).output()?)
}

/// What a shell would report for `status`.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(os::fatal_signal(status).map(|signal| 128 + signal)).unwrap_or(1);
    // Windows has larger codes, and 256 must not become a success.
    ExitCode::from(u8::try_from(code).unwrap_or(u8::MAX))
}

/// `program` for a child that runs in `dir`. Windows would look for `./program` in our own folder.
pub(crate) fn program_in(dir: &Path, program: impl AsRef<OsStr>) -> OsString {
    let path = Path::new(&program);
    if cfg!(windows) && path.components().count() > 1 {
        dir.join(path).components().as_path().into()
    } else {
        path.into()
    }
}

fn last_line(path: &Path) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(4096)))?;
    let mut tail = Vec::new();
    file.take(4096).read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    Ok(tail.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty()).unwrap_or_default().to_owned())
}

/// "exit 2" or "signal 9".
pub fn describe(status: ExitStatus) -> String {
    match (status.code(), os::fatal_signal(status)) {
        (Some(code), _) => format!("exit {code}"),
        (None, Some(signal)) => format!("signal {signal}"),
        (None, None) => status.to_string(),
    }
}

/// `words` as a POSIX shell would need them typed.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quote = |word: &OsStr| {
        let word = word.to_string_lossy();
        let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
        if plain { word.into_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Splits flags as a POSIX shell would; `what` names them in the error.
pub fn shell_words(text: &str, what: &str) -> Result<Vec<String>> {
    let words =
        shlex::split(&os::literal_separators(text)).ok_or_else(|| anyhow!("{what} has an unclosed quote: {text}"))?;
    let expanded = |word: &String| super::files::expand_home(Path::new(word)).to_string_lossy().into_owned();
    Ok(words.iter().map(expanded).collect())
}
