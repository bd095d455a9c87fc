//! The path of an archive member, checked so that it cannot leave the folder that it is joined to.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::base::os;

/// A relative, `/`-separated path with no empty, `.` or `..` part. The empty name is the top folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(Arc<OsStr>);

impl Name {
    /// Drops `.` parts and surplus slashes.
    pub fn parse(bytes: &[u8]) -> Result<Name> {
        ensure!(!bytes.starts_with(b"/"), "`{}` is an absolute path, which would land outside the output", show(bytes));
        let mut name = OsString::with_capacity(bytes.len());
        for part in bytes.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b".")) {
            ensure!(part != b"..", "`{}` holds `..`, which could land outside the output", show(bytes));
            let allowed = !os::FORBIDDEN_IN_NAMES.iter().any(|byte| part.contains(byte));
            let Some(part) = os::name_from_bytes(part).filter(|_| allowed) else {
                bail!("`{}` is not a valid path on this system", show(bytes));
            };
            if !name.is_empty() {
                name.push("/");
            }
            name.push(part);
        }
        Ok(Name(name.into()))
    }

    /// The entry of this folder that a directory listing calls `file_name`.
    pub fn child(&self, file_name: &OsStr) -> Name {
        let mut name = OsString::with_capacity(self.0.len() + 1 + file_name.len());
        if !self.is_top() {
            name.push(&self.0);
            name.push("/");
        }
        name.push(file_name);
        Name(name.into())
    }

    pub fn join(&self, below: &Name) -> Name {
        if below.is_top() { self.clone() } else { self.child(&below.0) }
    }

    pub fn with_suffix(&self, suffix: &str) -> Name {
        let mut name = self.0.to_os_string();
        name.push(suffix);
        Name(name.into())
    }

    /// `None` for the top folder.
    pub fn parent(&self) -> Option<Name> {
        self.path().parent().map(|parent| Name(parent.as_os_str().into()))
    }

    /// The folders above this name, nearest first, ending with the top.
    pub fn ancestors(&self) -> impl Iterator<Item = Name> {
        std::iter::successors(self.parent(), Name::parent)
    }

    /// What follows `base`, if this is `base` or lies beneath it.
    pub fn below(&self, base: &Name) -> Option<Name> {
        self.path().strip_prefix(base.path()).ok().map(|rest| Name(rest.as_os_str().into()))
    }

    pub fn is_top(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_encoded_bytes()
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Default for Name {
    fn default() -> Name {
        Name(OsStr::new("").into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show(self.bytes()))
    }
}

/// Text from an archive, made safe for a terminal.
pub fn show(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() { text.extend(letter.escape_default()) } else { text.push(letter) }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}
