//! What the tools have said, as the user is shown it.

mod diagnostics;
pub mod errors;
pub mod failure;
mod paths;
pub mod stream;
pub mod warnings;
