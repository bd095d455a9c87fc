//! End-to-end tests of `diagnose`.
