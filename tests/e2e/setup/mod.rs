//! End-to-end tests of `setup`.
