//! A source's patches, and applying them to a commit or to a folder.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sha1::{Digest as _, Sha1};

use super::folder;
use super::git::link::Link;
use super::git::{self, Git};
use super::session::Session;
use crate::base::files;
use crate::base::hash::Hasher;
use crate::base::net::FailureKind;

/// TheRock's tag, which its manifest and `fetch_sources.py` use.
pub const THEROCK_TAG: &str = "amd-mainline";
const SIZE_LIMIT: u64 = 256 << 20;
const APPLY: [&str; 5] = ["-c", "apply.ignoreWhitespace=no", "apply", "--whitespace=nowarn", "-p1"];

/// In name order.
#[derive(Clone, Default)]
pub struct Series(pub Vec<Patch>);

#[derive(Clone)]
pub struct Patch {
    /// From the project's root.
    pub path: String,
    pub bytes: Vec<u8>,
}

/// Where the patches of the tarball or repository `name` are, or would go.
pub fn folder(session: &Session, name: &str) -> PathBuf {
    let mut folders = folders(session, name);
    let in_use = folders.iter().position(|dir| folder::entries(dir).any(|file| is_patch(Path::new(&file))));
    folders.swap_remove(in_use.or_else(|| folders.iter().rposition(|dir| dir.exists())).unwrap_or(0))
}

/// Every folder in which they are looked for.
pub fn folders(session: &Session, name: &str) -> Vec<PathBuf> {
    let Session { project, channel, options, .. } = session;
    let tag = options.patch_tag.as_deref().or(channel.patch_tag.as_deref());
    let folders = channel.patch_folders(tag.or(project.is_therock().then_some(THEROCK_TAG)), name);
    folders.iter().map(|folder| project.root.join("patches").join(folder)).collect()
}

pub fn is_patch(path: &Path) -> bool {
    // Hidden files are editors' locks and macOS's `._` companions.
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.extension().is_some_and(|extension| extension == "patch") && !is_hidden
}

impl Series {
    pub fn load(session: &Session, name: &str) -> Result<Series> {
        let dir = folder(session, name);
        for other in folders(session, name).iter().filter(|other| **other != dir) {
            ensure!(
                Series::in_folder(session, other)?.0.is_empty(),
                "{name} has patches in {} and in {}; keep them in one of the two",
                session.shown(&dir),
                session.shown(other)
            );
        }
        Series::in_folder(session, &dir)
    }

    pub fn in_folder(session: &Session, dir: &Path) -> Result<Series> {
        let listing = match fs::read_dir(dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Series::default()),
            listing => listing.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
        };
        let mut paths: Vec<PathBuf> = listing.with_context(|| format!("cannot list {}", dir.display()))?;
        paths.retain(|path| is_patch(path));
        paths.sort();
        let patches = paths.iter().map(|file| {
            let path = session.shown(file);
            ensure!(files::length(file) <= SIZE_LIMIT, "{path} is larger than 256 MiB; is it the right file?");
            Ok(Patch { path, bytes: files::read(file)? })
        });
        patches.collect::<Result<_>>().map(Series)
    }

    /// Empty for no patches.
    pub fn digest(&self) -> String {
        let mut hasher = Hasher::default();
        self.0.iter().for_each(|patch| hasher.field(&patch.bytes));
        if self.0.is_empty() { String::new() } else { hasher.finish().to_string() }
    }

    /// The hash in TheRock's `.smrev` files.
    pub fn therock_digest(&self) -> String {
        hex::encode(self.0.iter().fold(Sha1::new(), |hasher, patch| hasher.chain_update(&patch.bytes)).finalize())
    }

    /// ", 2 patches", or nothing.
    pub fn suffix(&self) -> String {
        match self.0.len() {
            0 => String::new(),
            1 => ", 1 patch".to_owned(),
            count => format!(", {count} patches"),
        }
    }

    /// Makes a commit per patch on top of `base`, and gives the last. No file, index or branch changes.
    pub fn commit_onto(&self, link: &Link, base: &str, scratch: &Path) -> Result<String> {
        let mut head = base.to_owned();
        if self.0.is_empty() {
            return Ok(head);
        }
        let link = Link { git: link.git.with_index_of(base, scratch)?, ..*link };
        for patch in &self.0 {
            let mail = Mail::split(&link.git, patch, scratch)?;
            let args = [&APPLY[..], &["--cached", &mail.diff_file]].concat();
            link.with_files(&args).map_err(|error| mail.rejection(patch, error))?;
            let tree = link.git.read(&["write-tree", "--missing-ok"])?;
            let author = ["Author", "Email", "Date"].map(|field| mail.header(field));
            head = link.git.commit(&tree, &head, &mail.message(patch), author).with_context(|| patch.path.clone())?;
        }
        Ok(head)
    }

    /// Patches the files in `dir`, which is thrown away after a failure.
    pub fn apply_in(&self, dir: &Path, scratch: &Path) -> Result<()> {
        // A repository that does not exist keeps git from looking for one, even inside the tarball.
        let git = Git::at(dir).env("GIT_DIR", scratch.join("none")).setting("core.autocrlf=false");
        for patch in &self.0 {
            let mail = Mail::split(&git, patch, scratch)?;
            let output = git::run(git.local(&APPLY).arg(&mail.diff_file))?;
            ensure!(output.status.success(), mail.rejection(patch, anyhow!(git::complaint(&output))));
        }
        Ok(())
    }
}

/// A patch taken apart as `git am` does. A plain diff has no headers.
struct Mail {
    headers: String,
    body: String,
    diff: String,
    diff_file: String,
}

impl Mail {
    fn split(git: &Git, patch: &Patch, scratch: &Path) -> Result<Mail> {
        let [whole, body, diff] = ["mail", "body", "diff"].map(|name| scratch.join(name));
        let bytes = as_written(patch)?;
        files::write(&whole, &bytes)?;
        let input = File::open(&whole).with_context(|| format!("cannot read {}", whole.display()))?;
        let cmd = git.local(&["mailinfo", "--no-scissors", "--encoding=UTF-8"]).args([&body, &diff]);
        let output = git::run(cmd.with(|command| command.stdin(input)))?;
        ensure!(output.status.success(), "{} is not a patch: {}", patch.path, git::complaint(&output));
        let text = |path| files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        // Without headers nothing is encoded, and `mailinfo` may have taken the diff's first lines for some.
        let diff = if output.stdout.contains("Subject: ") { &diff } else { &whole };
        Ok(Mail {
            headers: output.stdout,
            body: text(&body)?,
            diff: text(diff)?,
            diff_file: diff.to_string_lossy().into(),
        })
    }

    fn header(&self, field: &str) -> Option<&str> {
        let text = self.headers.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(": "));
        text.filter(|text| !text.is_empty())
    }

    fn message(&self, patch: &Patch) -> String {
        let file = patch.path.rsplit('/').next().unwrap_or_default().trim_end_matches(".patch");
        let subject =
            self.header("Subject").unwrap_or(file.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-'));
        format!("{subject}\n\n{}", self.body.trim()).trim().to_owned() + "\n"
    }

    fn rejection(&self, patch: &Patch, error: anyhow::Error) -> anyhow::Error {
        if FailureKind::of(&error).is_some() {
            return error;
        }
        let complaint = error.to_string();
        let places = complaint.lines().filter_map(|line| line.split_once("patch failed: ")?.1.rsplit_once(':'));
        let hunks: String = places.filter_map(|(file, line)| self.hunk(file, line)).collect();
        anyhow!(
            "{} does not apply, so nothing was changed{hunks}\n  {complaint}\n  update or remove the patch; \
             --no-apply-patches fetches the source without any",
            patch.path
        )
    }

    /// Names the hunk that starts at `line` of `file`.
    fn hunk(&self, file: &str, line: &str) -> Option<String> {
        let names_file = |text: &str| text.split('\t').next().is_some_and(|name| name.ends_with(&format!("/{file}")));
        let section = self.diff.lines().skip_while(|text| !(text.starts_with("--- ") && names_file(text)));
        let mut hunks = section.filter(|text| text.starts_with("@@ -")).zip(1..);
        let (text, number) = hunks.find(|(text, _)| text[4..].split([',', ' ']).next() == Some(line))?;
        Some(format!("\n  hunk {number} of {file} does not match: {text}"))
    }
}

/// The patch without what an editor or a Windows checkout added: a byte-order mark, and a CR on every line.
fn as_written(patch: &Patch) -> Result<Vec<u8>> {
    let is_wide = [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| patch.bytes.starts_with(*mark));
    ensure!(!is_wide, "{} is UTF-16; save it as UTF-8", patch.path);
    let bytes = patch.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&patch.bytes);
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty; remove it", patch.path);
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    // A patch to a file with CRLF line ends has plain ones on its own hunk headers.
    let converted = lines().any(|line| line.starts_with(b"@@ -") && line.ends_with(b"\r\n"));
    let mut plain = Vec::new();
    for line in lines() {
        plain.extend(line.strip_suffix(b"\r\n").filter(|_| converted).or(line.strip_suffix(b"\n")).unwrap_or(line));
        plain.push(b'\n');
    }
    Ok(plain)
}
