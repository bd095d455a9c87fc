//! The git program, aimed at one repository and shielded from settings that would change its results.

pub mod checkout;
pub mod link;
pub mod modules;
pub mod record;
pub mod revision;
pub mod superproject;
pub mod transfer;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};

use crate::base::files;
use crate::base::process::{Cmd, Output};
use crate::base::version::Version;

/// Set when we run inside a hook or an alias; they would aim git at the caller's repository.
const INHERITED: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
];

const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "i18n.commitEncoding=UTF-8",
    // A pack arrives whole or not at all, unlike loose objects.
    "fetch.unpackLimit=1",
];

/// TheRock's committer, so that a patched source has the same commit id under either tool.
pub const ROBOT: (&str, &str) = ("therockbot", "therockbot@amd.com");
const ROBOT_DATE: &str = "@4070908800 +0000";

#[derive(Clone)]
pub struct Git {
    pub dir: PathBuf,
    settings: Vec<String>,
    env: Vec<(&'static str, OsString)>,
}

impl Git {
    /// The checkout whose top is `dir`. Git never answers for a repository further up.
    pub fn at(dir: &Path) -> Git {
        let git = Git { dir: dir.to_owned(), settings: Vec::new(), env: Vec::new() };
        git.env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
    }

    /// An ordinary clone serves as well.
    pub fn bare(dir: &Path) -> Git {
        if dir.join(".git").exists() { Git::at(dir) } else { Git::at(dir).env("GIT_DIR", dir) }
    }

    /// Creates a repository that libgit2 can read and that can hold `commit`.
    pub fn init(dir: &Path, bare: bool, commit: &str) -> Result<Git> {
        files::create_dir(dir)?;
        let hash = if commit.len() == 64 { "sha256" } else { "sha1" };
        let git = Git::at(dir).env("GIT_DEFAULT_HASH", hash).env("GIT_DEFAULT_REF_FORMAT", "files");
        git.read(&["init", "--quiet", if bare { "--bare" } else { "--no-bare" }])?;
        Ok(if bare { Git::bare(dir) } else { Git::at(dir) })
    }

    pub fn env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Git {
        let mut git = self.clone();
        git.env.push((name, value.as_ref().to_owned()));
        git
    }

    pub fn setting(&self, setting: impl Into<String>) -> Git {
        let mut git = self.clone();
        git.settings.push(setting.into());
        git
    }

    /// A command that may reach the repository's remotes.
    pub fn connected<'a>(&self, args: &[&str]) -> Cmd<'a> {
        let settings = SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        let cmd = Cmd::new("git").dir(&self.dir).args(settings.flat_map(|setting| ["-c", setting])).args(args);
        cmd.with(|command| {
            INHERITED.iter().for_each(|name| _ = command.env_remove(name));
            // We recognise failures by their English text.
            command.env("LC_ALL", "C").envs(self.env.iter().cloned())
        })
    }

    /// A command that cannot reach a remote, not even for an object that a partial clone lacks.
    pub fn local<'a>(&self, args: &[&str]) -> Cmd<'a> {
        self.connected(args).env("GIT_ALLOW_PROTOCOL", "none").env("GIT_NO_LAZY_FETCH", "1")
    }

    /// The standard output of a local command that must succeed.
    pub fn read(&self, args: &[&str]) -> Result<String> {
        let output = run(self.local(args))?;
        let failure = || format!("`git {}` failed in {}", args.join(" "), self.dir.display());
        ensure!(output.status.success(), "{}: {}", failure(), complaint(&output));
        Ok(output.stdout.trim_end_matches('\n').to_owned())
    }

    /// The standard output of a local command whose failure means "no".
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = run(self.local(args))?;
        Ok(output.status.success().then(|| output.stdout.trim_end().to_owned()))
    }

    pub fn commit_of(&self, revision: &str) -> Result<Option<String>> {
        // An older git fails here, which would read as "no such commit".
        require(Use::Repository)?;
        self.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// Whether `commit` is here, with its history as far as the repository claims to have it.
    pub fn has(&self, commit: &str) -> Result<bool> {
        Ok(self.ask(&["rev-list", "--quiet", &format!("{commit}^{{commit}}"), "--not", "--all"])?.is_some())
    }

    /// Whether `commit` is here with at least `depth` commits of history.
    pub fn has_history(&self, commit: &str, depth: u32) -> Result<bool> {
        if depth == 1 || !self.is_shallow() {
            return self.has(commit);
        }
        let count =
            self.ask(&["rev-list", "--count", "--first-parent", &format!("--max-count={depth}"), commit, "--"])?;
        Ok(count == Some(depth.to_string()))
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", older, newer])?.is_some())
    }

    /// Commits `tree` the same way for every user. The author's name, address and date default to the robot's.
    pub fn commit(&self, tree: &str, parent: &str, message: &str, author: [Option<&str>; 3]) -> Result<String> {
        let file = self.admin_dir().join("ROCKWRIGHT_MSG");
        files::write(&file, message)?;
        let git = self.env("GIT_COMMITTER_NAME", ROBOT.0).env("GIT_COMMITTER_EMAIL", ROBOT.1);
        let git = git.env("GIT_COMMITTER_DATE", ROBOT_DATE).env("GIT_AUTHOR_NAME", author[0].unwrap_or(ROBOT.0));
        let git = git.env("GIT_AUTHOR_EMAIL", author[1].unwrap_or(ROBOT.1));
        let git = git.env("GIT_AUTHOR_DATE", author[2].unwrap_or(ROBOT_DATE));
        git.read(&["commit-tree", "--no-gpg-sign", "-p", parent, "-F", &file.to_string_lossy(), tree])
    }

    /// The same repository with an index of our own that holds `commit`, which leaves the user's index alone.
    pub fn with_index_of(&self, commit: &str, scratch: &Path) -> Result<Git> {
        let index = scratch.join("index");
        files::remove(&index)?;
        let git = self.env("GIT_INDEX_FILE", index).setting("core.splitIndex=false");
        git.read(&["read-tree", commit])?;
        Ok(git)
    }

    /// The `.git` folder, found without a child process.
    pub fn admin_dir(&self) -> PathBuf {
        let dot_git = self.dir.join(".git");
        match fs::read_to_string(&dot_git) {
            Ok(text) => self.dir.join(text.trim_start_matches("gitdir:").trim()),
            Err(_) if self.env.iter().any(|(name, _)| *name == "GIT_DIR") => self.dir.clone(),
            Err(_) => dot_git,
        }
    }

    /// The part of [`Git::admin_dir`] that linked worktrees share.
    pub fn common_dir(&self) -> PathBuf {
        let dir = self.admin_dir();
        fs::read_to_string(dir.join("commondir")).map_or(dir.clone(), |text| dir.join(text.trim()))
    }

    pub fn exists(&self) -> bool {
        self.admin_dir().join("HEAD").is_file()
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir().join("shallow").exists()
    }

    /// The size of the packs, also of one that is still arriving.
    pub fn packed_bytes(&self) -> u64 {
        let packs = fs::read_dir(self.common_dir().join("objects/pack")).into_iter().flatten().flatten();
        let packs = packs.filter(|entry| entry.path().extension().is_none_or(|extension| extension == "pack"));
        packs.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    pub fn configure(&self, settings: &[(&str, &str)]) -> Result<()> {
        let file = self.common_dir().join("config");
        let write = || {
            let mut config = git2::Config::open(&file)?;
            settings.iter().try_for_each(|(name, value)| config.set_str(name, value))
        };
        write().with_context(|| format!("cannot write {}", file.display()))
    }
}

/// What git is wanted for. Patching a tarball needs nothing recent.
pub enum Use {
    Repository,
    Folders,
}

/// Fails if git is missing; `None` if it names no version.
pub fn version() -> Result<Option<&'static Version>> {
    static FOUND: OnceLock<Option<Version>> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(found.as_ref());
    }
    let text = run(Cmd::new("git").arg("--version"))?.stdout;
    Ok(FOUND.get_or_init(|| text.strip_prefix("git version ").and_then(Version::parse)).as_ref())
}

/// Fails if git is missing, or too old for `purpose`.
pub fn require(purpose: Use) -> Result<()> {
    let (minor, work) = match purpose {
        // For `rev-parse --end-of-options`.
        Use::Repository => (30, "working with a repository"),
        // For `add --sparse`, which saves a developer's edits.
        Use::Folders => (34, "checking out a part of a repository"),
    };
    let Some(found) = version()?.filter(|found| found.parts() < &[2, minor][..]) else { return Ok(()) };
    bail!(
        "{work} needs git 2.{minor} or later, and this is git {found}\n  put a newer git first on the PATH (Ubuntu has \
         one in ppa:git-core/ppa); a channel of tarballs (--sources) can be fetched with this one"
    )
}

/// Runs git to its end; a failing status is not an error.
pub fn run(cmd: Cmd) -> Result<Output> {
    cmd.output().map_err(|error| match which::which("git") {
        Ok(_) => error,
        Err(_) => anyhow::anyhow!("the program `git` is needed but not on PATH; install it"),
    })
}

/// What git wrote to standard error, less its progress lines, indented to continue a message.
pub fn complaint(output: &Output) -> String {
    let is_progress = |line: &str| line.contains("% (") || line.ends_with(", done.") || line.contains("remote: Total");
    let lines = output.stderr.lines().filter_map(|line| line.rsplit('\r').find(|part| !part.trim().is_empty()));
    let lines: Vec<&str> = lines.map(str::trim).filter(|line| !is_progress(line) || line.contains("fatal:")).collect();
    if lines.is_empty() { crate::base::process::describe(output.status) } else { lines.join("\n  ") }
}

/// The start of a commit id, for messages.
pub fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}
