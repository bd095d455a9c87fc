//! Git commands that may talk to a remote: retried, watched for stalls, and never left waiting on a prompt.

use std::sync::Mutex;

use anyhow::Result;

use super::Git;
use crate::base::net::{FailureKind, StallWatch};
use crate::base::parallel::locked;
use crate::base::process;
use crate::sources::git;
use crate::sources::session::Session;

const REFUSALS: [&str; 6] = [
    "not our ref",
    "unadvertised object",
    "couldn't find remote ref",
    "no such remote ref",
    "does not support shallow",
    "Server does not support --",
];
const LOGINS: [&str; 6] = [
    "terminal prompts disabled",
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "Permission denied (",
    "Host key verification failed",
];
pub const TAG_CLASH: &str = "would clobber existing tag";
const FINAL: [&str; 8] = [
    TAG_CLASH,
    "does not appear to be a git repository",
    "' not found",
    "not allowed",
    "returned error: 403",
    "not exported",
    "dubious ownership",
    "No space left",
];

/// One password prompt at a time.
static TERMINAL: Mutex<()> = Mutex::new(());

pub struct Link<'a> {
    pub session: &'a Session<'a>,
    pub task: &'a str,
    pub git: Git,
    /// The repository fetches files as it needs them, so that any command may reach the remote.
    pub partial: bool,
}

impl Link<'_> {
    /// Runs a command whose purpose is to talk to the remote.
    pub fn remote(&self, args: &[&str]) -> Result<String> {
        self.session.retry(self.task, || self.attempt(args, true))
    }

    /// Runs a command that needs the contents of files. Only a failure to get them is a [`FailureKind`].
    pub fn with_files(&self, args: &[&str]) -> Result<String> {
        self.session.retry(self.task, || self.attempt(args, false))
    }

    fn attempt(&self, args: &[&str], is_transfer: bool) -> Result<String> {
        let Session { options, report, .. } = self.session;
        report.detail(&format!("{}: git {}", self.task, process::shell_line(args)));
        let mut stall = StallWatch::new(options.retry_policy());
        let cmd = self.git.connected(args).env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        // This keeps ssh off the terminal without replacing the user's ssh command.
        let cmd = cmd.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        let output = git::run(cmd.watch(|line| {
            report.activity(self.task, line);
            // A fetch that git starts by itself prints no progress, but its pack grows.
            if is_transfer || self.partial { stall.see((line.to_owned(), self.git.packed_bytes())) } else { Ok(()) }
        }))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let text = git::complaint(&output);
        let mentions = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        if !is_transfer && !mentions(&["promisor remote", "fetch-pack", "unable to access", "fatal: transport"]) {
            anyhow::bail!(text);
        }
        let kind = [(&REFUSALS[..], FailureKind::Refused), (&LOGINS, FailureKind::Login), (&FINAL, FailureKind::Final)];
        match kind.into_iter().find(|(signs, _)| mentions(signs)).map_or(FailureKind::Passing, |(_, kind)| kind) {
            FailureKind::Login if options.may_prompt => self.attempt_on_terminal(args),
            FailureKind::Login => Err(FailureKind::Login.error(format!(
                "{text}\n  nobody can be asked for a login here; set up a credential helper or an ssh key"
            ))),
            kind => Err(kind.error(text)),
        }
    }

    fn attempt_on_terminal(&self, args: &[&str]) -> Result<String> {
        let _turn = locked(&TERMINAL);
        self.session.report.done(self.task, "needs a login");
        let output = git::run(self.git.connected(args).foreground())?;
        let text = git::complaint(&output);
        match output.status.success() {
            true => Ok(output.stdout),
            false if REFUSALS.iter().any(|sign| text.contains(sign)) => Err(FailureKind::Refused.error(text)),
            false => Err(FailureKind::Login.error(text)),
        }
    }
}
