//! The placeholder that a build compiles in for its prefix.

use std::sync::LazyLock;

pub static PLACEHOLDER: LazyLock<String> =
    LazyLock::new(|| format!("{:_<250}prefix", "/nonexistent/rockwright/rewritten"));
