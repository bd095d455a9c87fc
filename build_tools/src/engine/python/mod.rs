//! Python variants: embedding an interpreter, and sharing objects between the variants.

pub mod embed;
pub mod reuse;
