//! Writing archives: their members, their bytes, and what other tools make of them.

use serde_json::json;

use crate::artifact_support::{demo, snapshot, with_faults, with_little_room};
use crate::support::{BINARY, Sandbox};

#[test]
fn members_follow_therocks_rules() {
    let sandbox = Sandbox::new();
    sandbox
        .write("d/artifact_manifest.txt", "z/stage\r\n\r\nabsent\na\n")
        .write("d/z/stage/bin/t", "")
        .write("d/a/f", "");
    sandbox.write("d/stray", "");
    sandbox.run("artifact pack d -o d.tar.zst --hash-file h").ok().says("in no basedir of its manifest:\n  stray");
    assert_eq!(sandbox.sh("tar tf d.tar.zst"), "artifact_manifest.txt\nz/stage/bin/\nz/stage/bin/t\na/f");
    assert_eq!(sandbox.sh("tar xOf d.tar.zst artifact_manifest.txt"), "z/stage\nabsent\na");
    assert_eq!(sandbox.read("h"), sandbox.sh("sha256sum d.tar.zst | cut -c-64") + "\n");
}

#[test]
fn gnu_tar_and_python_read_what_we_write() {
    let sandbox = demo();
    sandbox.sh(r"echo latin > demo/a/stage/$(printf 'caf\351')");
    sandbox.run("artifact pack demo -o d.tar.zst").ok();
    sandbox.run("artifact pack demo -o d.tar.xz --compression-level 1").ok();
    assert_eq!(sandbox.sh("mkdir zst xz; tar xf d.tar.zst -C zst 2>&1; tar xf d.tar.xz -C xz 2>&1"), "");
    sandbox.sh(r#"python3 -W ignore -c 'import tarfile; tarfile.open("d.tar.xz").extractall("python")'"#);
    for dir in ["zst", "xz", "python"] {
        assert_eq!(snapshot(&sandbox, dir), snapshot(&sandbox, "demo"), "{dir}");
    }
    assert_eq!(sandbox.sh("tar tvf d.tar.zst | grep -c ^h"), "3");
}

#[test]
fn the_same_content_gives_the_same_bytes() {
    let sandbox = demo();
    // Several frames and blocks, so that threads have something to disagree about.
    sandbox.sh("yes some text | head -c 20000000 > demo/a/stage/large; mkdir other
        (cd demo; find . | sort -r | tar c --no-recursion -T -) | (umask 077; tar x --no-same-permissions -C other)
        find other -exec touch -h -d 2011-11-11 {} +; chmod u+s other/a/stage/bin/nm
        [ $(id -u) != 0 ] || chown -hR 12:34 other");
    for (suffix, level) in [("zst", 3), ("xz", 0)] {
        sandbox.run(&format!("artifact pack demo -j 1 --compression-level {level} -o 1.tar.{suffix}")).ok();
        sandbox.run(&format!("artifact pack other -j 4 --compression-level {level} -o 2.tar.{suffix}")).ok();
        sandbox.sh(&format!("cmp 1.tar.{suffix} 2.tar.{suffix}"));
        sandbox.run(&format!("artifact populate 1.tar.{suffix} -o {suffix}")).ok();
        assert_eq!(snapshot(&sandbox, suffix), snapshot(&sandbox, "demo"));
    }
}

#[test]
fn a_hardlinked_pair_in_two_components_leaves_each_archive_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("d.toml", "[components.lib.s]\n[components.run.s]").write("s/a.so", "shared").sh("ln s/a.so s/b");
    sandbox.run("artifact split --root-dir . --descriptor d.toml --artifact-name x lib lib run run").ok();
    for (component, file) in [("lib", "s/a.so"), ("run", "s/b")] {
        sandbox.run(&format!("artifact pack {component} -o x.tar.zst")).ok();
        assert_eq!(sandbox.sh(&format!("tar xOf x.tar.zst {file}")), "shared");
    }
}

#[test]
fn packing_again_keeps_an_existing_sidecar_true() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o d.tar.zst --hash-file d.tar.zst.sha256sum").ok();
    sandbox.write("demo/a/stage/new", "").run("artifact pack demo -o d.tar.zst").ok();
    sandbox.run("artifact populate d.tar.zst -o out").ok();
}

#[test]
fn a_failed_pack_keeps_the_old_archive() {
    let sandbox = demo();
    sandbox.write("out/d.tar.zst", "old");
    let pack = "artifact pack demo -o out/d.tar.zst";
    sandbox.sh("seq 5000 > demo/a/stage/numbers");
    with_little_room(&sandbox, pack).exits(1).says("free some space");
    sandbox.run(&format!("{pack} --compression-level 40")).exits(2).says("choose from 1 to 22");
    sandbox.run("artifact pack demo -o out/d.zip").exits(2).says("must end in .tar.zst or .tar.xz");
    sandbox.run("artifact pack demo/a -o out/d.tar.zst").exits(1).says("has no artifact_manifest.txt");
    sandbox.sh("mkfifo demo/a/stage/pipe");
    sandbox.run(pack).exits(1).says("pipe is a device node, FIFO or socket");
    assert_eq!(sandbox.sh("ls -A out; cat out/*"), "d.tar.zst\nold");
}

#[test]
fn the_next_pack_clears_what_a_killed_one_left() {
    let sandbox = demo();
    with_faults(&sandbox, "/^rename:signal=KILL", "artifact pack demo -o out/d.tar.zst");
    assert_eq!(sandbox.sh("ls -A out"), ".d.tar.zst.rockwright-work");
    sandbox.run("artifact pack demo -o out/d.tar.zst").ok();
    assert_eq!(sandbox.sh("ls -A out"), "d.tar.zst");
}

#[test]
fn a_release_is_flat_and_does_not_depend_on_the_order_or_form_of_its_inputs() {
    let sandbox = demo();
    sandbox.write("more/artifact_manifest.txt", "c\n").write("more/c/bin/more", "#!/bin/sh\n");
    sandbox.run("artifact pack demo -o demo.tar.zst").ok();
    sandbox.run("artifact release demo.tar.zst more --prefix tools-1.0 -o 1.tar.zst").ok();
    sandbox.sh(&format!("umask 077; '{BINARY}' artifact release more demo --prefix tools-1.0 -o 2.tar.zst"));
    sandbox.sh("cmp 1.tar.zst 2.tar.zst; mkdir out; tar xf 1.tar.zst -C out");
    sandbox.run("artifact populate demo more --flatten -o flat/tools-1.0").ok();
    assert_eq!(snapshot(&sandbox, "out"), snapshot(&sandbox, "flat"));
}

#[test]
fn list_describes_each_entry() {
    let sandbox = Sandbox::new();
    sandbox.write("d/b", "abc").sh("ln d/b d/a; ln -s b d/c; mkdir d/e; tar cf d.tar -C d b a c e");
    let file = "file, 3 bytes, sha256 ba7816bf8f01";
    for input in ["d", "d.tar"] {
        let text = sandbox.run(&format!("artifact list {input}")).ok().stdout;
        assert_eq!(text, format!("a\t{file}\nb\t{file}, hardlink to a\nc\tsymlink to b\ne\tfolder\n"));
    }
    let entries = sandbox.run("artifact list d.tar --json").ok().json();
    assert_eq!((&entries[1]["hardlink_to"], &entries[1]["size"]), (&json!("a"), &json!(3)));
}

#[test]
fn diff_sees_content_and_ignores_packaging() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o ours.tar.zst").ok();
    sandbox.sh("tar czf theirs.tar.gz -C demo .");
    for other in ["demo", "theirs.tar.gz"] {
        assert_eq!(sandbox.run(&format!("artifact diff ours.tar.zst {other}")).ok().stdout, "");
    }
    sandbox.sh("cd demo/a/stage; rmdir empty; echo > new; chmod +x zero; printf LIBRARY > lib/libx.so.1
        cp --remove-destination bin/nm bin/rocnm");
    let changes = sandbox.run("artifact diff ours.tar.zst demo --json").exits(1).json();
    let changes: Vec<String> =
        changes.as_array().unwrap().iter().map(|row| format!("{} {}", row["change"], row["path"])).collect();
    let expected = "changed bin/rocnm, removed empty, changed lib/libx.so.1, added new, changed zero";
    assert_eq!(changes.join(", ").replace('"', "").replace("a/stage/", ""), expected);
    sandbox.run("artifact diff ours.tar.zst demo").exits(1).says("removed  a/stage/empty\n").says("-> executable");
}
