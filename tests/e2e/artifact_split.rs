//! Sorting files into components by a descriptor.

use std::collections::BTreeSet;

use build_tools::artifact::{self, Descriptor};

use crate::support::{Outcome, Sandbox};

fn project(descriptor: &str, files: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("d.toml", descriptor).write("root/.keep", "");
    for file in files.split_whitespace() {
        sandbox.write(&format!("root/{file}"), file);
    }
    sandbox
}

fn split(sandbox: &Sandbox, args: &str) -> Outcome {
    sandbox.run(&format!("artifact split --root-dir root --descriptor d.toml --artifact-name x {args}"))
}

/// `expected` pairs each component with its files.
#[track_caller]
fn check(descriptor: &str, files: &str, expected: &[(&str, &str)]) {
    let sandbox = project(descriptor, files);
    split(&sandbox, &expected.iter().map(|(name, _)| format!("{name} {name} ")).collect::<String>()).ok();
    for (component, files) in expected {
        let found = sandbox.sh(&format!("find {component} -mindepth 2 -type f -printf '%P\\n' | LC_ALL=C sort"));
        assert_eq!(found.replace('\n', " "), *files, "{component} of\n{descriptor}");
    }
}

#[test]
fn parents_claim_first_whatever_the_order_in_the_file() {
    let files = "s/bin/t s/lib/a.so s/tests/include/t.h s/tests/t";
    check(
        "[components.test.s]\n[components.dev.s]\n[components.lib.s]",
        files,
        &[("lib", "s/lib/a.so"), ("run", ""), ("dev", "s/tests/include/t.h"), ("test", "s/bin/t s/tests/t")],
    );
    check(
        "[components.run]\nextends = []\ns = {}\n[components.lib.s]",
        "s/a.so s/b",
        &[("lib", "s/a.so"), ("run", "s/a.so s/b")],
    );
    check(
        "[components.extra]\nextends = 'run'\ns = {}\n[components.lib.s]\n[components.run.s]\ninclude = 'b'",
        "s/a.so s/b s/c",
        &[("run", "s/b"), ("extra", "s/c")],
    );
}

#[test]
fn force_beats_exclude_but_not_a_claim() {
    check(
        "[components.lib.s]\n[components.run.s]\ninclude = 'b*'\nexclude = ['*']\nforce_include = ['a.so', 'b1']",
        "s/a.so s/b1 s/b2 s/.kpack/x_run.kpm s/.kpack/x_run_gfx942.kpack s/.kpack/y_run.kpm",
        &[("run", "s/.kpack/x_run.kpm s/.kpack/x_run_gfx942.kpack s/b1")],
    );
}

#[test]
fn default_patterns_can_be_switched_off() {
    check("[components.lib.s]\ninclude = 'b'\ndefault_patterns = false", "s/a.so s/b", &[("lib", "s/b")]);
    check("[components.lib.s]\ninclude = ''\ndefault_patterns = false", "s/a.so s/b", &[("lib", "s/a.so s/b")]);
}

#[test]
fn the_manifest_keeps_the_files_order_and_absent_basedirs() {
    let sandbox = project("[components.run.z]\n[components.run.'a/b']\noptional = true", "z/f");
    assert_eq!(split(&sandbox, "--strict run r doc d").ok().stderr, "");
    assert_eq!(sandbox.read("r/artifact_manifest.txt"), "z\na/b\n");
    assert_eq!(sandbox.read("d/artifact_manifest.txt"), "\n");
}

#[test]
fn what_would_be_lost_is_a_warning_and_with_strict_an_error() {
    let cases = [
        ("", "s/a.so", "no basedir is declared", "add a table"),
        ("[components.lib.s]", "s/a.so s/lost", "files are unclaimed", "\n  s/lost"),
        ("[components.lib.s]\noptional = 'windows'", "", "the basedir `s` is missing", "optional = true"),
        ("[components.lib.s]\n[components.lib.t]", "s/a.so t/a.so", "two basedirs", "s/a.so and t/a.so"),
        ("[components.lib.s]\n[components.run.t]", "s/a.so t/a.so", "two basedirs", "s/a.so and t/a.so"),
    ];
    for (descriptor, files, problem, detail) in cases {
        let sandbox = project(descriptor, files);
        split(&sandbox, "--strict lib out").exits(1).says(problem).says(detail);
        assert!(!sandbox.exists("out"));
        split(&sandbox, "lib out").ok().says("warning: d.toml: ").says(problem);
    }
}

#[test]
fn a_descriptor_can_accept_each_loss() {
    let systems = format!("[components.lib.s]\noptional = ['windows', '{}']", std::env::consts::OS.to_uppercase());
    let cases = [
        ("[options]\nunmatched_exclude = 'lost'\n[components.lib.s]", "s/lost"),
        ("[options]\nunmatched_include = 'bin/**'\n[components.lib.s]", "s/lost"),
        ("[options]\nunmatched_exclude = '*'\n[components.lib]\ns = {}\nt = { exclude = '*' }", "s/a.so t/a.so"),
        (&systems, ""),
    ];
    for (descriptor, files) in cases {
        split(&project(descriptor, files), "--strict lib out").ok();
    }
}

#[test]
fn a_bad_descriptor_is_explained() {
    let cases = [
        ("component = 1", "d.toml:1: unknown key `component`; the nearest valid key is `components`"),
        ("[components.lib.s]\n\nincludes = []", "d.toml:3: unknown key `includes`; the nearest valid key is `include`"),
        ("[components.lib]\ninclude = ['a']", "expected a table"),
        ("options = []", "expected a table"),
        ("components = 1", "d.toml:1: "),
        ("[components.lib.s]\ninclude = 1", "expected a string or a list of strings"),
        ("[components.x]\nextends = 'runn'", "`x` extends the unknown component `runn`; did you mean `run`?"),
        ("[components.lib]\nextends = 'test'", "`extends` forms a cycle"),
        ("[components.lib.'../s']", "holds `..`"),
        ("[components.lib.'.']", "must name a folder below the root"),
        ("[components.lib.s]\n[components.lib.'s/']", "a second time"),
    ];
    for (descriptor, message) in cases {
        split(&project(descriptor, ""), "lib out").exits(1).says(message);
    }
}

#[test]
fn wrong_arguments_are_usage_errors() {
    let sandbox = project("[components.lib.s]", "s/a.so");
    split(&sandbox, "lib").exits(2).says("needs a DIR");
    split(&sandbox, "lib a libs b").exits(2).says("did you mean `lib`?");
    split(&sandbox, "lib a run ./a").exits(2).says("give each its own");
    assert!(!sandbox.exists("a"));
}

#[test]
fn only_an_artifact_folder_is_replaced() {
    let sandbox = project("[components.run.s]", "s/old");
    split(&sandbox, "run out").ok();
    sandbox.sh("mv root/s/old root/s/new");
    split(&sandbox, "run out").ok();
    assert_eq!(sandbox.sh("find out -type f | sort"), "out/artifact_manifest.txt\nout/s/new");
    sandbox.write("mine/notes.txt", "keep");
    split(&sandbox, "lib first run mine").exits(1).says("is not an artifact folder");
    assert!(!sandbox.exists("first"));
    assert_eq!(sandbox.sh("ls -A mine"), "notes.txt");
}

#[test]
fn the_default_descriptor_ships_every_file_once() {
    let expected = [
        ("lib", "s/lib/a.so.1"),
        ("run", "s/bin/t s/odd s/share/x/data"),
        ("dbg", "s/.build-id/ab/c.debug s/lib/debug/a.so.debug"),
        ("dev", "s/include/a.h s/lib/a.a s/lib/cmake/a.cmake"),
        ("doc", "s/share/doc/x/include/e.h s/share/man/a.1"),
    ];
    let sandbox = project("", &expected.map(|(_, files)| files).join(" "));
    let root = sandbox.path("root");
    let split = artifact::split(&root, &Descriptor::default_for("s"), "x").unwrap();
    assert_eq!((split.problems, split.parts.len()), (vec![], expected.len()));
    for (part, (component, files)) in split.parts.iter().zip(expected) {
        let found: BTreeSet<_> = part.paths().into_iter().filter(|path| root.join(path).is_file()).collect();
        assert_eq!((&*part.component, found), (component, files.split(' ').map(Into::into).collect()));
    }
}
