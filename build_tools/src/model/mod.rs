//! The project, the plan, descriptors and records. Nothing here starts a process or uses the network.

pub mod case;
pub mod descriptor;
pub mod glob;
pub mod manifest;
pub mod placeholders;
pub mod plan;
pub mod project;
pub mod record;
