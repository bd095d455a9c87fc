//! What differs between operating systems; the sibling files have the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(any(windows, test))]
mod windows_rules;

pub use self::platform::*;
