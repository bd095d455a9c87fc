//! What running a file depends on that no system call shows.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::{elf, tree};

/// Of the variables that a build inherits, these steer scripts. PATH and HOME count by what is found through them.
const STEERING: [&str; 3] = ["PYENV_ROOT", "PYENV_VERSION", "XDG_CACHE_HOME"];
const LONGEST_SCRIPT: u64 = 256 << 10;

#[derive(Default)]
pub struct Program {
    /// The kernel opens this one itself.
    pub interpreter: Option<PathBuf>,
    pub variables: Vec<&'static str>,
}

impl Program {
    pub fn read(path: &Path) -> Option<Program> {
        let (mut file, mut start, mut rest) = (File::open(path).ok()?, [0; 2], Vec::new());
        file.read_exact(&mut start).ok()?;
        if start != *b"#!" {
            return Some(Program { interpreter: elf::interpreter(path), variables: Vec::new() });
        }
        file.take(LONGEST_SCRIPT).read_to_end(&mut rest).ok()?;
        let script = String::from_utf8_lossy(&rest);
        let interpreter = script.split_whitespace().next().map(tree::path_of).filter(|it| it.has_root());
        Some(Program { interpreter, variables: STEERING.into_iter().filter(|name| script.contains(name)).collect() })
    }
}
