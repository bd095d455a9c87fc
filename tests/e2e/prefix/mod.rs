//! End-to-end tests of `prefix`.
