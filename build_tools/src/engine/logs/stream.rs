//! Passes a running step's log on to the report, for `--verbose`.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::failure::without_colour;
use super::paths::Paths;
use crate::base::files;
use crate::engine::build_env::BuildEnv;

pub struct Stream<'e, 'a> {
    env: &'e BuildEnv<'a>,
    /// `None` if nobody listens.
    log: Option<PathBuf>,
    position: Cell<u64>,
    paths: RefCell<Paths<'e, 'a>>,
}

impl<'e, 'a> Stream<'e, 'a> {
    /// From the present end of the log of `step`.
    pub fn follow(env: &'e BuildEnv<'a>, step: &str) -> Self {
        let log = env.unit.job.session.report.wants_output().then(|| env.log(step));
        let position = log.as_deref().map_or(0, files::length).into();
        Stream { env, log, position, paths: Paths::new(env).into() }
    }

    pub fn pass_on(&self) {
        self.pass(|bytes| bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
    }

    pub fn end(&self) {
        self.pass(<[u8]>::len);
        self.log.iter().for_each(|_| self.env.unit.job.session.report.output(&self.env.unit.task(), None));
    }

    /// `whole` tells how much of the new bytes is finished.
    fn pass(&self, whole: impl Fn(&[u8]) -> usize) {
        let (Some(mut file), mut bytes) = (self.log.as_ref().and_then(|log| File::open(log).ok()), Vec::new()) else {
            return;
        };
        let _ = file.seek(SeekFrom::Start(self.position.get())).and_then(|_| file.read_to_end(&mut bytes));
        bytes.truncate(whole(&bytes));
        if !bytes.is_empty() {
            self.position.set(self.position.get() + bytes.len() as u64);
            let (text, mut paths) = (String::from_utf8_lossy(&bytes), self.paths.borrow_mut());
            let lines = text.lines().filter(|line| !self.env.unit.job.builder.is_chatter(line));
            let lines = Vec::from_iter(lines.map(|line| paths.map(&without_colour(line)).0));
            if lines.is_empty() {
                return;
            }
            self.env.unit.job.session.report.output(&self.env.unit.task(), Some(&lines.join("\n")));
        }
    }
}
