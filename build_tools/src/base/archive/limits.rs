//! Bounds on what one archive may unpack to, so that a small file cannot fill a disk or the memory.

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes in all files together.
    pub size: u64,
    pub members: u64,
    /// Bytes in a member's path or link target.
    pub path: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { size: 256 << 30, members: 1_000_000, path: 2048 }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Size,
    Members,
    Path,
}

/// The error for a broken limit; a command that can raise the limit adds how.
#[derive(Debug, thiserror::Error)]
#[error("{}", match limit {
    Limit::Size => format!("it unpacks to more than the limit of {allowed} bytes"),
    Limit::Members => format!("it has more than the limit of {allowed} members"),
    Limit::Path => format!("it holds a path longer than the limit of {allowed} bytes"),
})]
pub struct OverLimit {
    pub limit: Limit,
    allowed: u64,
}

impl Limits {
    pub(crate) fn check(&self, limit: Limit, found: u64) -> Result<(), OverLimit> {
        let allowed = match limit {
            Limit::Size => self.size,
            Limit::Members => self.members,
            Limit::Path => self.path,
        };
        if found <= allowed { Ok(()) } else { Err(OverLimit { limit, allowed }) }
    }
}
