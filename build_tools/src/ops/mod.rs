//! What each command does.

pub(crate) mod base_choice;
pub(crate) mod ci;
pub(crate) mod diagnose;
