//! Bad archives, full disks and kills leave the output as it was.

use crate::artifact_support::{demo, python_tar, snapshot, with_faults, with_little_room};
use crate::support::{Outcome, Sandbox};

/// `populate` must fail with `message` for a new and an existing output, and change nothing anywhere in the sandbox.
#[track_caller]
fn check_refused(sandbox: &Sandbox, message: &str, populate: impl Fn(&str) -> Outcome) {
    sandbox.write("out/first", "old").write("out/s/first", "old").write("victim/file", "mine");
    let before = snapshot(sandbox, "..");
    for out in ["-o out --flatten", "-o out --bootstrap", "-o new/deep"] {
        populate(out).exits(1).says(message);
    }
    assert_eq!(snapshot(sandbox, ".."), before, "{message}");
}

#[test]
fn members_that_would_leave_the_output_or_are_not_files() {
    let cases = [
        ("file('s/../../victim/file')", "holds `..`"),
        ("file('VICTIM/file')", "is an absolute path"),
        ("link(SYMTYPE, 's/l', 'VICTIM'); file('s/l/file')", "through the symlink"),
        ("link(SYMTYPE, 's/l', 'VICTIM/file'); file('s/l')", "twice"),
        ("link(SYMTYPE, 's', 'VICTIM'); file('s/file')", "outside the basedirs"),
        ("link(LNKTYPE, 's/h', 'VICTIM/file')", "the hardlink `s/h`"),
        ("link(LNKTYPE, 's/h', 's/../../victim/file')", "the hardlink `s/h`"),
        ("link(SYMTYPE, 's/l', 'VICTIM'); link(LNKTYPE, 's/h', 's/l/file')", "not an earlier file"),
        ("file('elsewhere/f')", "outside the basedirs"),
        ("link(CHRTYPE, 's/null')", "device node"),
        ("link(FIFOTYPE, 's/pipe')", "device node or FIFO"),
        ("file('s/.rockwright-work/journal')", "name of Rockwright's work folders"),
        ("manifest()", "holds artifact_manifest.txt twice"),
    ];
    for (members, message) in cases {
        let sandbox = Sandbox::new();
        let members = members.replace("VICTIM", &sandbox.arg("victim"));
        python_tar(&sandbox, "x.tar", &format!("manifest(); file('s/first'); {members}"));
        check_refused(&sandbox, message, |out| sandbox.run(&format!("artifact populate x.tar {out}")));
    }
}

#[test]
fn manifests_that_name_something_else_than_a_basedir() {
    let cases = [
        ("manifest('../victim')", "has a bad line"),
        ("manifest('VICTIM')", "has a bad line"),
        ("manifest('.')", "has a bad line"),
        ("manifest('s\\n' * 600000)", "larger than 1 MiB"),
        ("manifest('s/' * 400000)", "longer than 1024 bytes"),
        ("file('s/first')", "has no artifact_manifest.txt"),
    ];
    for (members, message) in cases {
        let sandbox = Sandbox::new();
        python_tar(&sandbox, "x.tar", &members.replace("VICTIM", &sandbox.arg("victim")));
        check_refused(&sandbox, message, |out| sandbox.run(&format!("artifact populate x.tar {out}")));
    }
}

#[test]
fn symlinks_on_disk_are_not_followed() {
    let sandbox = demo();
    sandbox.write("victim/stage/file", "mine").sh("mkdir out; ln -s ../victim out/b");
    let before = snapshot(&sandbox, "..");
    for flag in ["", "--bootstrap"] {
        sandbox.run(&format!("artifact populate demo -o out {flag}")).exits(1).says("out/b is a symlink");
    }
    assert_eq!(snapshot(&sandbox, ".."), before);
    sandbox.sh("rm -r demo/b; ln -s ../victim demo/b");
    sandbox.run("artifact populate demo -o new").exits(1).says("`b` in demo is a symlink or file");
}

#[test]
fn truncated_and_corrupt_archives() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o d.tar.zst").ok();
    sandbox.sh("zstd -qd d.tar.zst; xz -0k d.tar; gzip -k d.tar");
    let mut damaged = Vec::new();
    for name in ["d.tar.zst", "d.tar.xz", "d.tar.gz"] {
        let bytes = std::fs::read(sandbox.path(name)).unwrap();
        let flipped = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
        let (middle, last) = (bytes.len() / 2, bytes.len() - 1);
        damaged.extend([bytes[..middle].to_vec(), bytes[..last].to_vec(), flipped(middle), flipped(last)]);
    }
    let plain = std::fs::read(sandbox.path("d.tar")).unwrap();
    damaged.extend([plain[..plain.len() - 1024].to_vec(), Vec::new(), b"<html>Not found</html>".to_vec()]);
    for bytes in damaged {
        sandbox.write("bad.tar.zst", bytes);
        check_refused(&sandbox, "corrupt", |out| sandbox.run(&format!("artifact populate demo bad.tar.zst {out}")));
    }
}

#[test]
fn limits_refuse_and_can_be_raised() {
    let sandbox = Sandbox::new();
    python_tar(&sandbox, "x.tar", "manifest(); file('s/big', 'x' * 5000); file('s/' + 'deep/' * 420 + 'f')");
    for (flags, flag) in [("--max-size 4K", "--max-size"), ("--max-members 1", "--max-members"), ("", "--max-path")] {
        let message = format!("raise the limit with {flag}");
        check_refused(&sandbox, &message, |out| sandbox.run(&format!("artifact populate x.tar {flags} {out}")));
    }
    sandbox.run("artifact populate x.tar -o new --max-size 5KiB --max-path 2200").ok();

    // The header alone condemns it: the data is not even there.
    python_tar(&sandbox, "x.tar", "manifest(); h = TarInfo('s/f'); h.size = 1 << 40; tar.fileobj.write(h.tobuf())");
    sandbox.run("artifact populate x.tar -o new").exits(1).says("raise the limit with --max-size");
}

#[test]
fn a_full_disk() {
    let sandbox = demo();
    sandbox.write("demo/b/stage/large", [1; 5000]).run("artifact pack demo -o d.tar.zst").ok();
    for input in ["demo", "d.tar.zst"] {
        let populate = |out: &str| with_little_room(&sandbox, &format!("artifact populate {input} {out}"));
        check_refused(&sandbox, "free some space", populate);
    }
    for fault in ["write:error=ENOSPC:when=1", "/^symlink:error=ENOSPC"] {
        let populate = |out: &str| with_faults(&sandbox, fault, &format!("artifact populate d.tar.zst {out}"));
        check_refused(&sandbox, "No space left on device", populate);
    }
}

#[test]
fn a_failure_or_kill_at_any_rename_is_undone_and_leaves_no_false_marker() {
    let sandbox = demo();
    sandbox.write("nothing/artifact_manifest.txt", "\n").write("old/notes", "mine");
    sandbox.sh("mkdir -p old/a/stage old/b; echo old > old/a/stage/zero; : > old/a/stage.prebuilt; cp -a old new");
    sandbox.run("artifact populate demo --bootstrap -o new").ok();
    let (old, new) = (snapshot(&sandbox, "old"), snapshot(&sandbox, "new"));
    let populate = "artifact populate demo --bootstrap -o out";
    // After the journal's own, two retire the old marker and basedir, and four place the new ones.
    for nth in 2..=7 {
        sandbox.sh("rm -rf out; cp -a old out");
        with_faults(&sandbox, &format!("rename:error=ENOSPC:when={nth}"), populate).exits(1).says("cannot move");
        assert_eq!(snapshot(&sandbox, "out"), old, "failure at {nth}");

        assert_eq!(with_faults(&sandbox, &format!("rename:signal=KILL:when={nth}"), populate).code, None);
        assert!(!sandbox.exists("out/a/stage.prebuilt") || sandbox.exists("out/a/stage/zero"), "kill at {nth}");
        assert!(!sandbox.exists("out/b/stage.prebuilt") || sandbox.exists("out/b/stage/tools"), "kill at {nth}");
        sandbox.run("artifact populate nothing -o out").ok().says("undid an unfinished change");
        assert_eq!(snapshot(&sandbox, "out"), old, "kill at {nth}");
    }
    with_faults(&sandbox, "rename:signal=KILL:when=4", populate);
    sandbox.run(populate).ok();
    assert_eq!(snapshot(&sandbox, "out"), new);
}

#[test]
fn undoing_a_killed_run_spares_files_written_since() {
    let sandbox = demo();
    sandbox.write("out/old", "old");
    let populate = "artifact populate demo -o out";
    assert_eq!(with_faults(&sandbox, "rename:signal=KILL:when=3", populate).code, None);
    let notes = format!("{}/notes", sandbox.sh("ls -d out/*/stage"));
    sandbox.sh(&format!("until [ {notes} -nt out/.rockwright-work/journal ]; do echo mine > {notes}; done"));
    sandbox.run(populate).exits(1).says("move them away").says(&notes);
    assert_eq!(sandbox.sh(&format!("cat {notes}; rm {notes}")), "mine");
    sandbox.run(populate).ok().says("undid an unfinished change");
}
