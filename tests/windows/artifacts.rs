//! `artifact split`, `pack`, `populate`, `list`, `diff` and `release`.

use crate::fixture::MANIFEST;
use crate::fixture::Member::{Hardlink, Program, Text};
use crate::support::Sandbox;

/// The artifact folder `demo`.
fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("demo/artifact_manifest.txt", "a/stage\n").write("demo/a/stage/bin/x.dll", b"MZ\x1a\r\n\n\0");
    sandbox.write("demo/a/stage/share/empty", "");
    sandbox
}

#[test]
fn both_codecs_give_back_every_byte() {
    let sandbox = demo();
    for archive in ["a.tar.zst", "a.tar.xz"] {
        sandbox.run(&format!(r"artifact pack .\demo\ -o packed\{archive}")).ok();
        sandbox.run(&format!(r"artifact populate packed\{archive} -o out\{archive} --flatten")).ok();
        assert_eq!(sandbox.files(&format!("out/{archive}")), sandbox.files("demo/a/stage"));
    }
}

#[test]
fn an_archive_has_forward_slashes_and_the_same_bytes_each_time() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o packed/1.tar.zst").ok();
    sandbox.write("demo/a/stage/share/empty", "").run("artifact pack demo -o packed/2.tar.zst -j1").ok();
    let packed = sandbox.files("packed");
    assert_eq!(packed["1.tar.zst"], packed["2.tar.zst"]);
    sandbox.run("artifact list packed/1.tar.zst").ok().says("a/stage/bin/x.dll\t").never_says("\\");
}

#[test]
fn a_manifest_with_windows_line_ends_is_read() {
    let sandbox = demo();
    sandbox.write("demo/artifact_manifest.txt", "a/stage\r\n");
    sandbox.run("artifact populate demo -o out --flatten").ok();
    assert_eq!(sandbox.names("out"), "bin/x.dll share/empty");
}

#[test]
fn split_sorts_windows_files_and_spares_a_basedir_that_is_optional_here() {
    let sandbox = Sandbox::new();
    for name in ["bin/x.dll", "bin/x.exe", "lib/x.lib"] {
        sandbox.write(&format!("build/a/stage/{name}"), name);
    }
    let tables = ["lib", "dev"].map(|part| format!("[components.{part}.'a/stage']\n")).concat();
    let others = "[components.run.'a/stage']\ninclude = 'bin/**'\n[components.run.'b/stage']\noptional = ['windows']\n";
    sandbox.write("d.toml", tables + others);
    let split = r"artifact split --strict --root-dir build --descriptor d.toml --artifact-name x";
    sandbox.run(&format!(r"{split} lib out\lib run out\run dev out\dev")).ok();
    for (part, file) in [("lib", "bin/x.dll"), ("run", "bin/x.exe"), ("dev", "lib/x.lib")] {
        assert_eq!(sandbox.names(&format!("out/{part}/a/stage")), file);
        assert_eq!(sandbox.read(&format!("out/{part}/artifact_manifest.txt"))[..8], *"a/stage\n");
    }
}

#[test]
fn populate_replaces_its_own_files_even_if_read_only_and_leaves_others() {
    let sandbox = demo();
    sandbox.write("out/bin/x.dll", "old").write("out/bin/mine", "mine");
    sandbox.protect("out/bin/x.dll");
    sandbox.run("artifact populate demo -o out --flatten").ok();
    assert_eq!(sandbox.names("out"), "bin/mine bin/x.dll share/empty");
    assert!(sandbox.read("out/bin/x.dll").starts_with("MZ"));
}

#[test]
fn bootstrap_empties_the_basedir_and_marks_it() {
    let sandbox = demo();
    sandbox.write("out/a/stage/stale", "").run("artifact populate demo -o out --bootstrap").ok();
    assert_eq!(sandbox.names("out"), "a/stage.prebuilt a/stage/bin/x.dll a/stage/share/empty");
}

#[test]
fn a_damaged_archive_leaves_nothing_behind() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o in/a.tar.zst --hash-file in/a.tar.zst.sha256sum").ok();
    let (whole, before) = (&sandbox.files("in")["a.tar.zst"], sandbox.names(""));
    sandbox.write("in/a.tar.zst", &whole[..whole.len() - 9]);
    sandbox.run("artifact populate in/a.tar.zst -o out").exits(1).says("SHA-256");
    assert_eq!(sandbox.names(""), before);
    sandbox.remove("in/a.tar.zst.sha256sum").run("artifact populate in/a.tar.zst -o out").exits(1).says("truncated");
    assert!(!sandbox.exists("out"));
}

#[test]
fn diff_tells_content_but_not_what_a_folder_here_cannot_show() {
    let sandbox = Sandbox::new();
    sandbox.tarball("a.tar.gz", &[Program("s/run", "1"), Hardlink("s/also", "s/run")]);
    sandbox.write("tree/s/run", "1").write("tree/s/also", "1");
    sandbox.run("artifact diff a.tar.gz tree").ok();
    sandbox.write("tree/s/run", "2").run("artifact diff tree a.tar.gz").exits(1).says("changed  s/run");
    sandbox.tarball("b.tar.gz", &[Text("s/run", "1"), Hardlink("s/also", "s/run")]);
    sandbox.run("artifact diff a.tar.gz b.tar.gz").exits(1).says("executable");
}

#[test]
fn a_release_flattens_its_inputs_and_installs() {
    let sandbox = demo();
    sandbox.tarball("b.tar.gz", &[MANIFEST, Text("s/bin/y.dll", "y")]);
    sandbox.run("artifact release demo b.tar.gz --prefix demo-1 -o demo-1.tar.xz").ok();
    sandbox.install("--from demo-1.tar.xz").ok();
    assert_eq!(sandbox.names("p"), "bin/x.dll bin/y.dll share/empty");
}
