//! The guides print what they show. `tests/real` follows the one that needs the real debugger.

use super::stand_in;
use crate::developing::therock;
use crate::support::Sandbox;
use crate::support::guide::shows;

#[test]
fn working_on_sources() {
    stand_in::project().follow("working-on-sources", "", |_| false);
}

#[test]
fn adding_a_project() {
    Sandbox::new().follow("adding-a-project", "../home", |_| false);
}

#[test]
fn ci() {
    Sandbox::new().follow("ci", "../home", |_| false);
}

#[test]
fn release() {
    Sandbox::new().follow("release", "../home", |_| false);
}

#[test]
fn coming_from_therock() {
    therock::checkout().follow("therock", "", |_| false);
}

#[test]
fn only_times_sizes_and_what_is_left_out_may_differ() {
    let printed = "a: build\na: packed, 371 bytes (1 min 2 s)\n2 built\n";
    for shown in ["a: build\na: packed, 2.4 KiB (0.1 s)\n2 built", "...\n2 built", "a: ...\n..."] {
        assert!(shows(shown, printed), "{shown}");
    }
    for shown in ["", "a: build", "...\n3 built", "...\n2 built\na: build\n...", "b: ...\n...", "a: build\n2 built"] {
        assert!(!shows(shown, printed), "{shown}");
    }
}
