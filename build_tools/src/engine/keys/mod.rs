//! What a result is keyed by, and taking it from the caches by that key.

pub mod basis;
pub mod flags;
pub mod inputs;
pub mod last_result;
pub mod passes;
pub mod sharing;
