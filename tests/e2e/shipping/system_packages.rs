//! debs and rpms, used by apt, dpkg and rpm in roots of their own.

use super::{AWKWARD, product};
use crate::support::{Run, Sandbox};

fn two_releases(format: &str) -> Sandbox {
    let sandbox = product();
    for version in ["1.0rc1", "1.0"] {
        sandbox.build(&format!("hello --release {version}"));
        sandbox.package(format, version, "../repository").ok().never_says("warning");
    }
    sandbox
}

fn use_both(sandbox: &Sandbox) {
    assert_eq!(sandbox.sh("../root/opt/demo/bin/hey"), "demo-1.0 has 3 words");
    assert_eq!(sandbox.sh("../root/opt/demo-1.0rc1/bin/hello"), "demo-1.0rc1 has 3 words");
    assert_eq!(sandbox.inode("../root/opt/demo/bin/hi"), sandbox.inode("../root/opt/demo/bin/hello"));
    assert!(sandbox.exists("../root/opt/demo/var/empty") && !sandbox.exists("../root/opt/demo/include"));
    let folder = sandbox.path(&format!("../root/opt/demo/share/{AWKWARD}"));
    sandbox.command("python3").args(["-c", "import module"]).current_dir(&folder).run().ok();
    assert!(folder.join("__pycache__").is_dir());
}

#[test]
fn apt_installs_upgrades_and_removes_a_release_beside_another() {
    let sandbox = two_releases("deb");
    let (root, repository) = (sandbox.arg("../root"), sandbox.arg("../repository"));
    sandbox.write("../root/etc/apt/sources.list", format!("deb [trusted=yes] file:{repository} ./\n"));
    let host = |name: &str| {
        format!(
            "Package: {name}\nStatus: install ok installed\nVersion: 9\nArchitecture: amd64\nMaintainer: -\nDescription: -\n\n"
        )
    };
    sandbox.write("../root/var/lib/dpkg/status", host("libc6"));
    let options = format!(
        "Dir \"{root}\"; APT::Sandbox::User \"root\"; APT::Get::Assume-Yes \"true\"; DPkg::Path \"/usr/sbin:/usr/bin:/sbin:/bin\";
         DPkg::Options {{ \"--root={root}\"; \"--log={root}/log\"; \"--force-not-root\"; \"--force-script-chrootless\"; }};"
    );
    sandbox.write("../apt.conf", options);
    sandbox.sh(
        "cd ../root; mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists var/cache/apt var/log/apt",
    );
    let apt = |args: &str| {
        sandbox.command("apt-get").env("APT_CONFIG", sandbox.path("../apt.conf")).args(args.split(' ')).run()
    };
    apt("update").ok().never_says("W:");
    apt("install demo-1.0-words").exits(100).says("zlib1g");
    sandbox.append("../root/var/lib/dpkg/status", &host("zlib1g"));
    apt("install demo=1.0~rc1").ok();
    assert_eq!(sandbox.sh("../root/opt/demo/bin/hello"), "demo-1.0rc1 has 3 words");
    apt("dist-upgrade").ok();
    use_both(&sandbox);
    assert!(sandbox.sh("dpkg --root ../root -S libwords.so.1.2").contains("demo-1.0-words: /opt/demo-1.0/lib/"));
    assert_eq!(sandbox.sh("dpkg --root ../root --verify demo-1.0-hello"), "");
    let fields = sandbox.sh("dpkg-deb --field ../repository/demo-1.0-hello_*.deb Depends Description");
    assert!(
        fields.starts_with("Depends: demo-1.0-words (= 1.0), libc6 (>= 2.34)\nDescription: hello Depends: evil\n"),
        "{fields}"
    );
    apt("install demo-1.0-words-dev").ok();
    assert!(sandbox.exists("../root/opt/demo/include/words.h"));
    apt("remove --autoremove demo demo-1.0-words-dev").ok();
    assert_eq!(sandbox.sh("find ../root -path '*/opt/*'"), "");
}

#[test]
fn rpm_installs_upgrades_and_removes_a_release_beside_another() {
    let sandbox = two_releases("rpm");
    let rpm = |args: &str| {
        let line = format!("unshare --map-root-user rpm --root '{}' {args}", sandbox.arg("../root"));
        sandbox.command("sh").args(["-c", &line]).current_dir(sandbox.path("../repository")).run()
    };
    let refusal = rpm("-i demo-1.0-hello-*.rpm").exits(1).says("demo-1.0-words = 1.0-1 is needed");
    refusal.says("libc.so.6(GLIBC_2.34)(64bit) is needed").never_says("libwords");
    rpm("-qp --provides demo-1.0-words-1*.rpm").ok().never_says("libwords");
    rpm("-i --nodeps demo-1.0~rc1-1.*.rpm demo-1.0rc1-1*.rpm demo-1.0rc1-[hw]????-1*.rpm").ok();
    rpm("-U --nodeps demo-1.0-1.[a-z]*.rpm demo-1.0-1.0-1.*.rpm demo-1.0-[hw]????-1*.rpm").ok();
    use_both(&sandbox);
    rpm("-qf /opt/demo-1.0/lib/libwords.so.1").ok().says("demo-1.0-words-1.0-1");
    assert_eq!(rpm("-Va --nodeps").ok().stdout, "");
    rpm("-e demo-1.0-words").exits(1).says("is needed by (installed) demo-1.0-hello");
    rpm("-e demo demo-1.0 demo-1.0-hello demo-1.0-words demo-1.0rc1 demo-1.0rc1-hello demo-1.0rc1-words").ok();
    assert_eq!(sandbox.sh("find ../root -path '*/opt/*'"), "");
}

#[test]
fn hardlinks_of_several_files_keep_their_content_in_an_rpm() {
    let sandbox = Sandbox::new();
    let rules = "all:\ninstall:\n\tmkdir -p $(out)/bin $(out)/libexec\n\
                 \tcd $(out); for it in ar nm strip; do echo $$it > bin/$$it; done; ln bin/* libexec\n";
    sandbox.make_component("tools", &[], rules).build("");
    sandbox.run("package --format rpm --version 1 -o out").ok();
    let root = sandbox.arg("../root");
    sandbox.sh(&format!("unshare --map-root-user rpm --root '{root}' -i --nodeps out/*.rpm"));
    assert_eq!(sandbox.sh("cd ../root/opt/*-1; echo $(cat bin/* libexec/*)"), "ar nm strip ar nm strip");
}

#[test]
fn a_compiled_in_prefix_is_written_and_a_variants_python_is_only_recommended() {
    let sandbox = Sandbox::new();
    let rules = "all:\n\techo 'int main(void) { return 0; }' > m.c\n\
                 \t$(CC) m.c $(LDFLAGS) -Wl,--no-as-needed $(foreach it,$(filter %-config,$(args)),`$(it) --ldflags`) -o tool\n\
                 install:\n\tinstall -D -t $(out)/bin tool; echo $(prefix)/data > $(out)/bin/where\n";
    let keys = "rewrite_prefix = true\nsteps = [{ move = 'bin/tool', to = 'bin/tool-@variant@' }]\n\
                python = { with = ['@python_config@'] }\n";
    sandbox.make_component("hello", &[], rules).append("parts/recipe-hello.toml", keys);
    sandbox.build("--python /usr/bin/python3");
    sandbox.run("package --format deb --version 1 -o out --compression xz").ok().says("hello names no licence");
    let fields =
        sandbox.sh("dpkg-deb -x out/*-hello_*.deb root; dpkg-deb --field out/*-hello_*.deb Depends Recommends");
    assert!(fields.starts_with("Depends: libc6 (>= 2.34)\nRecommends: libpython3."), "{fields}");
    assert_eq!(sandbox.read("root/opt/rockwright-demo-1/bin/where"), "/opt/rockwright-demo-1/data\n");
    sandbox.package("wheel", "1", "out").exits(1).says("make a deb or an rpm");
}

#[test]
fn a_file_that_two_components_hold_stays_in_the_run_time_package() {
    let sandbox = Sandbox::new();
    for (name, part) in [("a", "test"), ("b", "run")] {
        sandbox.make_component(name, &[], "all:\ninstall:\n\tinstall -D /dev/null $(out)/share/common\n");
        sandbox.append(&format!("parts/recipe-{name}.toml"), &format!("descriptor = '{name}.toml'\n"));
        sandbox.write(&format!("parts/{name}.toml"), format!("[components.{part}.'parts/{name}/stage']\n"));
    }
    sandbox.build("");
    sandbox.run("package --format deb --version 1 --name demo -o out").ok();
    assert_eq!(
        sandbox.sh("for it in a-test b; do dpkg-deb --field out/demo-1-${it}_* Depends; done"),
        "demo-1-b (= 1)"
    );
}

/// A library of several frames that a program reaches through a link, and data that is linked, shared and out of order.
#[test]
fn a_deb_holds_every_byte_of_its_artifacts_however_they_were_compressed() {
    let sandbox = Sandbox::new();
    let rules = "all:\n\tseq 5000000 > numbers; $(LD) -r -b binary -z noexecstack numbers -o numbers.o\n\
                 \t$(CC) -shared $(LDFLAGS) numbers.o -Wl,--no-as-needed,-soname,libbig.so.1 -lz -o libbig.so.1.0\n\
                 \techo 'int main(void) { return 0; }' | $(CC) $(LDFLAGS) -o tool -xc - -xnone -Wl,--no-as-needed libbig.so.1.0\n\
                 install:\n\tinstall -D -t $(out)/lib libbig.so.1.0; ln -s libbig.so.1.0 $(out)/lib/libbig.so.1\n\
                 \tinstall -D -t $(out)/bin tool; mkdir -p $(out)/share/a $(out)/.info; echo theirs > $(out)/.info/version\n\
                 \tcd $(out)/share; seq 7 3000000 > a/long; for it in a/b a-b common linked; do echo $$it > $$it; done\n\
                 \tcd $(out)/share; ln linked another; touch empty\n";
    sandbox.make_component("big", &[], rules).append("parts/recipe-big.toml", "host = ['zlib']\n");
    sandbox.make_component(
        "small",
        &[],
        "all:\ninstall:\n\tmkdir -p $(out)/share; echo common > $(out)/share/common\n",
    );
    sandbox.build("");
    let package = |out: &str| sandbox.run(&format!("package --format deb --version 1 --name demo -o {out}")).ok();
    package("out");
    sandbox.sh("for deb in out/*.deb; do dpkg-deb -x $deb root; done");
    sandbox.sh(
        "diff -r --no-dereference -x .info -x sbom -x therock build/dist/* root/opt/demo-1; root/opt/demo-1/bin/tool",
    );
    assert_eq!(sandbox.read("root/opt/demo-1/.info/version"), "1\n");
    assert_eq!(sandbox.inode("root/opt/demo-1/share/linked"), sandbox.inode("root/opt/demo-1/share/another"));
    assert_eq!(sandbox.sh("dpkg-deb --field out/demo-1-big_* Depends"), "libc6 (>= 2.34), zlib1g");

    // Whichever deb a compressor has served before, and however many threads it has.
    for options in ["", "--level 9", "--compression xz --level 0"] {
        let sums = ["-j1", "-j3"].map(|jobs| {
            package(&format!("again {options} {jobs}"));
            sandbox.sh("cd again; for deb in *.deb; do dpkg-deb -c $deb > /dev/null; done; sha256sum *; rm *")
        });
        assert_eq!(sums[0], sums[1], "{options}");
    }

    // A frame from a pipe states no size, so nothing in or after it can be read later.
    for sized in [0, 20_000_000] {
        sandbox.sh(&format!(
            "cd build/artifacts; for archive in big_*.tar.zst; do
               old=$(sha256sum < $archive | cut -c-64); zstd -qdc $archive > plain; head -c {sized} plain > start
               {{ zstd -qc1 start; tail -c +$(({sized} + 1)) plain | zstd -qc1; }} > $archive
               sed -i s/$old/$(sha256sum < $archive | cut -c-64)/ $(grep -rl $old .)
             done; rm plain start"
        ));
        package("again");
        sandbox.sh("for deb in out/*.deb; do dpkg-deb -x again/${deb#*/} other; done; diff -r --no-dereference -x sbom root other");
        assert_eq!(
            sandbox.sh("dpkg-deb --field again/demo-1-big_* Depends; rm -r again other"),
            "libc6 (>= 2.34), zlib1g"
        );
    }
}

#[test]
fn no_deb_is_made_of_a_tree_that_has_no_room_for_the_version_file() {
    for (file, cause) in [(".info/version/x", "that is a folder"), (".info", ".info is no folder")] {
        let sandbox = Sandbox::new();
        sandbox.make_component(
            "odd",
            &[],
            &format!("all:\ninstall:\n\tinstall -D -m644 $(srcdir)/data $(out)/{file}\n"),
        );
        sandbox.write("parts/odd/data", "1").build("");
        sandbox
            .run("package --format deb --version 1 -o out")
            .exits(1)
            .says(&format!("add .info/version, since {cause}"));
    }
}

#[test]
fn a_file_whose_place_one_of_ours_takes_has_one_owner() {
    let sandbox = Sandbox::new();
    let rules = "all:\ninstall:\n\tmkdir -p $(out); cd $(out); mkdir -p meta share/sbom; ln -s meta .info; \
                 for it in meta/version share/sbom/demo-1.cdx.json share/sbom/demo-1-plain.cdx.json; do echo old > $$it; done\n";
    sandbox.make_component("odd", &[], rules);
    sandbox.make_component("plain", &[], "all:\ninstall:\n\tinstall -D -m644 /dev/null $(out)/share/plain\n");
    sandbox.build("");
    sandbox.run("package --format deb --version 1 --name demo -o out").ok();
    let files =
        "for deb in out/*.deb; do dpkg-deb -x $deb root; dpkg-deb --fsys-tarfile $deb | tar t; done | grep -v /$";
    assert_eq!(sandbox.sh(&format!("{files} | sort | uniq -d")), "");
    assert_eq!(sandbox.read("root/opt/demo-1/.info/version"), "1\n");
}

#[test]
fn debs_are_made_of_more_archives_than_may_be_open() {
    let sandbox = Sandbox::new();
    for index in 0..40 {
        let rules = format!("all:\ninstall:\n\tmkdir -p $(out)/share; echo text > $(out)/share/file{index}\n");
        sandbox.make_component(&format!("part{index}"), &[], &rules);
    }
    sandbox.build("");
    sandbox.sh(&format!(
        "ulimit -n 40; '{}' package --format deb --version 1 -o out -j2",
        env!("CARGO_BIN_EXE_rockwright")
    ));
    assert_eq!(
        sandbox.sh("for deb in out/*.deb; do dpkg-deb -x $deb root; done; find root -name 'file*' | wc -l"),
        "40"
    );
}
