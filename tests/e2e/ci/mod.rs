//! End-to-end tests of `ci`.
