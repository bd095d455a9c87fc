//! `install` and `verify` beside tar and openssl.

fn main() {}
