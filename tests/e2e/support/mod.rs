//! A scratch folder to lay projects out in, and a way to run programs and judge their output.
// Each test target uses its own part of this module.
#![allow(dead_code)]

pub mod distcc;
pub mod guide;
pub mod projects;

use std::ffi::OsStr;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_rockwright");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Without these, Windows starts no network and finds neither programs, a temporary folder nor MSVC.
const NEEDED_ON_WINDOWS: [&str; 8] =
    ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "ProgramData", "ProgramFiles", "ProgramFiles(x86)"];

/// Holds `project/`, where commands run and relative paths point, and beside it a private home and cache.
pub struct Sandbox {
    dir: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let sandbox = Sandbox { dir: tempfile::tempdir().unwrap() };
        fs::create_dir(sandbox.dir.path().join("project")).unwrap();
        sandbox.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        sandbox
    }

    /// `../x` gives a place outside the project.
    pub fn path(&self, relative: &str) -> PathBuf {
        let top = self.dir.path().canonicalize().unwrap();
        let path = match relative.strip_prefix("../") {
            Some(outside) => top.join(outside),
            None if relative.is_empty() => top.join("project"),
            None => top.join("project").join(relative),
        };
        // As a user of Windows would type it.
        path.to_str().and_then(|text| text.strip_prefix(r"\\?\")).map_or(path.clone(), PathBuf::from)
    }

    /// [`Sandbox::path`] as text, for arguments.
    pub fn arg(&self, relative: &str) -> String {
        self.path(relative).to_str().unwrap().to_owned()
    }

    /// A text that starts with `#!` becomes executable.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Sandbox {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        #[cfg(unix)]
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Replaces `old`, which must occur, in a file.
    pub fn edit(&self, relative: &str, old: &str, new: &str) -> &Sandbox {
        let text = self.read(relative);
        assert!(text.contains(old), "{relative} does not hold {old:?}");
        self.write(relative, text.replace(old, new))
    }

    pub fn exists(&self, relative: &str) -> bool {
        self.path(relative).symlink_metadata().is_ok()
    }

    #[cfg(unix)]
    pub fn inode(&self, relative: &str) -> u64 {
        self.path(relative).symlink_metadata().unwrap_or_else(|error| panic!("{relative}: {error}")).ino()
    }

    /// Copies the content of the folder `from` into `relative`, writable.
    pub fn copy_in(&self, from: &Path, relative: &str) -> &Sandbox {
        fs::create_dir_all(self.path(relative)).unwrap();
        self.command("cp").arg("-a").arg(from.join(".")).arg(self.path(relative)).run().ok();
        self.command("chmod").args(["-R", "u+w"]).arg(self.path(relative)).run().ok();
        self
    }

    /// Any program, in `project/`, with an environment that holds nothing of the developer's but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path("../home")).env("ROCKWRIGHT_CACHE_DIR", self.path("../cache"));
        // Some tests run in this repository, where a developer may keep settings.
        command.env("ROCKWRIGHT_NO_SETTINGS", "1");
        // Should a test name a real remote by mistake, git refuses and a download goes to a closed loopback port.
        command.env("GIT_ALLOW_PROTOCOL", "file").env("ROCKWRIGHT_DEBIAN_MIRROR", "http://127.0.0.1:9/debian");
        command.env("AWS_ENDPOINT_URL", "http://127.0.0.1:9").env("ROCKWRIGHT_AMD_MIRROR", "http://127.0.0.1:9");
        if cfg!(windows) {
            command.envs(NEEDED_ON_WINDOWS.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
            // HOME does not move the home folder there.
            command.envs(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|it| (it, self.path("../home/aws"))));
        }
        command
    }

    /// Our binary, with `args` split at white space.
    pub fn rockwright(&self, args: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(args.split_whitespace());
        command
    }

    pub fn run(&self, args: &str) -> Outcome {
        self.rockwright(args).run()
    }

    /// Runs a shell script that must succeed, and gives its output.
    pub fn sh(&self, script: &str) -> String {
        self.command("sh").args(["-ec", script]).run().ok().stdout.trim_end().to_owned()
    }
}

pub struct Outcome {
    pub command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    fn run(&mut self) -> Outcome;
}

impl Run for Command {
    fn run(&mut self) -> Outcome {
        let command = format!("{:?} {:?}", self.get_program(), self.get_args().collect::<Vec<_>>());
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {command}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { command, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    fn expect(self, holds: bool, what: &str) -> Outcome {
        let Outcome { command, code, stdout, stderr } = &self;
        assert!(holds, "expected {what}\n{command}\nexit {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}");
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        let holds = self.code == Some(code);
        self.expect(holds, &format!("exit {code}"))
    }

    #[track_caller]
    pub fn ok(self) -> Outcome {
        self.exits(0)
    }

    /// Either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        let holds = self.stdout.contains(text) || self.stderr.contains(text);
        self.expect(holds, &format!("to see {text:?}"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Outcome {
        let holds = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.expect(holds, &format!("not to see {text:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}
