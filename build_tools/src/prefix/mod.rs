//! Installed prefixes.
