//! Remembers what a probe found for as long as the files it looked at stay the same.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::files;
use crate::base::hash::{Digest, Hasher};
use crate::base::process::trace::{Answer, Process, Tracer, Use};
use crate::base::tree::Fingerprint;

const FORMAT: u32 = 1;

pub struct Probes {
    dir: PathBuf,
}

/// The files that an answer depends on.
pub type Watched = Vec<PathBuf>;

#[derive(Default)]
struct UsedFiles(Mutex<BTreeSet<PathBuf>>);

impl Tracer for UsedFiles {
    fn uses(&self, _: &Process, what: Use, path: &Path) -> Answer {
        if let (Use::Look | Use::Read | Use::Run, Ok(mut files)) = (what, self.0.lock()) {
            files.insert(path.to_owned());
        }
        Answer::Allow
    }
}

impl Probes {
    pub fn open() -> Result<Probes> {
        Ok(Probes { dir: files::cache_dir()?.join("probes") })
    }

    /// The earlier answer to `question`, or else `probe`'s. An answer that watches nothing is not kept.
    pub fn ask<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Serialize,
        probe: impl FnOnce(&mut Watched) -> Result<T>,
    ) -> Result<T> {
        type Stored<T> = (Vec<(PathBuf, Option<Fingerprint>)>, T);
        let question = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), question))?;
        let file = self.dir.join(Digest::of(question).to_string());
        if let Ok(Some((seen, answer))) = files::read_packed::<Stored<T>>(&file, FORMAT)
            && seen.iter().all(|(path, fingerprint)| Fingerprint::of_path(path) == *fingerprint)
        {
            return Ok(answer);
        }
        let mut watched = Watched::new();
        let answer = probe(&mut watched)?;
        let stored: Stored<T> =
            (watched.iter().map(|path| (path.clone(), Fingerprint::of_path(path))).collect(), answer);
        if !watched.is_empty() {
            // Without the memory the next run is only slower.
            let _ = files::write_packed(&file, FORMAT, &stored);
        }
        Ok(stored.1)
    }

    /// For a probe that runs tools: an answer that is kept also depends on the files that they opened or missed.
    pub(super) fn ask_tracing<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Serialize,
        probe: impl FnOnce(&mut Watched, &dyn Tracer) -> Result<T>,
    ) -> Result<T> {
        self.ask(question, |watched| {
            let used = UsedFiles::default();
            let answer = probe(watched, &used)?;
            let is_lasting = |path: &PathBuf| !path.is_dir() && !path.starts_with("/proc") && !path.starts_with("/dev");
            if !watched.is_empty() {
                watched.extend(used.0.into_inner().unwrap_or_default().into_iter().filter(is_lasting));
            }
            Ok(answer)
        })
    }

    /// The digest of a program or library, which may be large.
    pub fn digest(&self, path: &Path) -> Result<Digest> {
        self.ask(&("digest", path), |watched| {
            watched.push(path.to_owned());
            Digest::of_file(path)
        })
    }
}

/// One digest for the content of `paths`, wherever they lie.
pub fn content_of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Digest> {
    let mut hasher = Hasher::default();
    for path in paths {
        hasher.update(Digest::of_file(path)?.as_bytes());
    }
    Ok(hasher.finish())
}
