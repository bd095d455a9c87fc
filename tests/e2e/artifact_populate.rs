//! Filling trees from good archives and folders, ours and other tools'.

use std::os::unix::fs::MetadataExt;

use crate::artifact_support::{demo, python_tar, snapshot, with_faults};
use crate::support::{BINARY, Sandbox};

#[test]
fn hardlinks_survive_every_layout_and_a_second_run() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o demo.tar.zst").ok();
    for input in ["demo", "demo.tar.zst"] {
        for (flag, a, b) in
            [("", "a/stage/", "b/stage/"), ("--bootstrap", "a/stage/", "b/stage/"), ("--flatten", "", "")]
        {
            sandbox.sh("rm -rf out");
            for _ in 0..2 {
                assert_eq!(sandbox.run(&format!("artifact populate {input} -o out {flag}")).ok().stderr, "");
                let inode = sandbox.inode(&format!("out/{a}bin/nm"));
                assert_eq!(sandbox.inode(&format!("out/{a}bin/rocnm")), inode, "{input} {flag}");
                assert_eq!(sandbox.inode(&format!("out/{b}tools/nm")), inode, "{input} {flag}");
                assert_ne!(sandbox.inode("demo/a/stage/bin/nm"), inode);
                assert_eq!(sandbox.sh("find . -name '*rockwright*'; find out -name '*manifest*'"), "");
            }
        }
    }
}

#[test]
fn without_hardlinks_it_copies_and_says_so() {
    let sandbox = demo();
    let outcome = with_faults(&sandbox, "/^link:error=EPERM", "artifact populate demo -o out --flatten");
    outcome.ok().says("refuses hardlinks; made copies instead: 3");
    assert_ne!(sandbox.inode("out/bin/nm"), sandbox.inode("out/bin/rocnm"));
    sandbox.sh("cmp out/bin/nm out/bin/rocnm; test -x out/bin/rocnm");
}

#[test]
fn other_files_stay_unless_bootstrap_replaces_their_basedir() {
    let sandbox = demo();
    sandbox.write("out/notes", "mine").write("out/a/stage/stale", "").write("kept", "old");
    sandbox.sh("ln -s ../../../kept out/a/stage/zero");
    sandbox.run("artifact populate demo -o out").ok();
    assert_eq!((sandbox.read("kept"), sandbox.read("out/a/stage/zero")), ("old".into(), String::new()));
    assert!(sandbox.exists("out/a/stage/stale") && !sandbox.exists("out/a/stage.prebuilt"));

    sandbox.write("second/artifact_manifest.txt", "a/stage\nabsent/stage\n").write("second/a/stage/second", "");
    sandbox.run("artifact populate demo second -o out --bootstrap").ok();
    assert!(!sandbox.exists("out/a/stage/stale") && sandbox.exists("out/notes"));
    assert!(sandbox.exists("out/a/stage/second") && sandbox.exists("out/a/stage/zero"));
    let markers = "out/a/stage.prebuilt\nout/absent/stage.prebuilt\nout/b/stage.prebuilt";
    assert_eq!(sandbox.sh("find out -name '*.prebuilt' -empty | LC_ALL=C sort"), markers);
}

#[test]
fn archives_as_other_tools_write_them() {
    let sandbox = demo();
    sandbox.write("demo/artifact_manifest.txt", "\u{feff}\r\n./a/stage/\r\n\r\nb/stage \r\nabsent");
    sandbox.sh("for i in 1 2 3 4 5 6; do echo data | dd of=demo/a/stage/holes bs=64k seek=$i status=none; done
        truncate -s 1M demo/a/stage/holes; tar cf plain -C demo artifact_manifest.txt a b; split -n 3 plain piece");
    let writers = [
        "cat plain",
        "tar c -C demo .",
        "tar c -C demo ./b ./a ./artifact_manifest.txt",
        "tar c -C demo --format=pax . | gzip",
        "tar c -C demo --format=gnu --sparse . | xz -0",
        "tar c -C demo --format=pax --sparse-version=0.0 . | zstd",
        "tar c -C demo --format=pax --sparse-version=0.1 . | zstd --long=28",
        "tar c -C demo --format=pax --sparse-version=1.0 . | xz -0 -T2 --block-size=4096",
        "zstd -c piece*",
        r"zstd -c pieceaa; printf 'P*M\030\001\0\0\0x'; cat pieceab pieceac | zstd",
        "xz -0 -c pieceaa; head -c 8 /dev/zero; xz -0 -c pieceab pieceac",
        "gzip -c piece*",
    ];
    let expected = snapshot(&sandbox, "demo");
    for writer in writers {
        // The suffix is wrong for most of them.
        sandbox.sh(&format!("rm -rf out; ({writer}) > x.tar.zst"));
        sandbox.run("artifact populate x.tar.zst -o out").ok();
        assert_eq!(snapshot(&sandbox, "out"), expected, "{writer}");
    }
}

#[test]
fn modes_are_the_umasks_with_the_members_execute_bits() {
    let sandbox = Sandbox::new();
    python_tar(&sandbox, "x.tar", "manifest(); file('s/secret', mode=0o400); file('s/setid', mode=0o6750)");
    sandbox.sh(&format!("umask 022; '{BINARY}' artifact populate x.tar -o out --flatten"));
    let mode = |path| sandbox.path(path).metadata().unwrap().mode() & 0o7777;
    assert_eq!((mode("out/secret"), mode("out/setid"), mode("out")), (0o644, 0o754, 0o755));
}

#[test]
fn a_sidecar_is_checked_in_each_spelling() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o d.tar.zst").ok();
    for suffix in ["sha256sum", "sha256"] {
        for filter in ["cat", "cut -c-64", "tr a-f A-F | sed 's/$/\\r/'"] {
            for (hashed, code) in [("d.tar.zst", 0), ("/dev/null", 1)] {
                sandbox.sh(&format!("rm -rf out *.sha*; sha256sum {hashed} | {filter} > d.tar.zst.{suffix}"));
                let outcome = sandbox.run("artifact populate d.tar.zst -o out").exits(code);
                assert_eq!(outcome.stderr.contains(&format!("but d.tar.zst.{suffix} says")), code == 1);
                assert_eq!(sandbox.exists("out"), code == 0);
            }
        }
    }
    sandbox.write("d.tar.zst.sha256", "<html>").run("artifact populate d.tar.zst -o out").exits(1).says("no SHA-256");
}

#[test]
fn a_shared_path_is_written_once_when_equal_and_refused_when_not() {
    let sandbox = Sandbox::new();
    python_tar(&sandbox, "a.tar", "manifest(); file('s/f'); link(LNKTYPE, 's/a', 's/f')");
    python_tar(&sandbox, "b.tar", "manifest('t'); file('t/b'); link(LNKTYPE, 't/f', 't/b')");
    sandbox.run("artifact populate a.tar b.tar a.tar -o out --flatten").ok();
    assert_eq!(sandbox.sh("ls -A out; stat -c %h out/f"), "a\nb\nf\n3");
    for rival in ["file('s/f', 'y')", "file('s/f', mode=0o755)", "link(SYMTYPE, 's/f', 'a')", "file('s/f/g')"] {
        python_tar(&sandbox, "c.tar", &format!("manifest(); {rival}"));
        let outcome = sandbox.run("artifact populate a.tar c.tar -o new --flatten");
        outcome.exits(1).says("`f` differs between a.tar and c.tar");
        assert!(!sandbox.exists("new"));
    }
}

#[test]
fn several_processes_can_fill_one_output() {
    let sandbox = Sandbox::new();
    for index in 0..6 {
        sandbox.write(&format!("in{index}/artifact_manifest.txt"), "s").write(&format!("in{index}/s/bin/{index}"), "");
    }
    sandbox.sh(&format!("ls | xargs -P 6 -n 1 '{BINARY}' artifact populate --flatten -o out"));
    assert_eq!(sandbox.sh("echo out/bin/*; find . -name '*rockwright*'").replace("out/bin/", ""), "0 1 2 3 4 5");
}

#[test]
fn a_source_tarball_keeps_its_time_stamps() {
    let sandbox = demo();
    sandbox.sh("touch -d @1234567890.5 demo/a/stage/zero; tar czf src.tar.gz --format=pax -C demo .");
    build_tools::archive::unpack(&sandbox.path("src.tar.gz"), &sandbox.path("out")).unwrap();
    assert_eq!(snapshot(&sandbox, "out"), snapshot(&sandbox, "demo"));
    assert_eq!(sandbox.sh("stat -c %.1Y out/a/stage/zero"), "1234567890.5");
}
