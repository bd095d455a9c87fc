//! What a release needs: metadata, packages, bills of materials and signatures.

mod metadata;
mod signatures;
mod source;
mod system_packages;
mod wheels;

use crate::support::{Outcome, Run, Sandbox};

/// `hello` uses the shared `words`, which links the static `counter`. It has a Python module, links, a header and a test.
fn product() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component(
        "counter",
        &[],
        "all:\n\t$(CC) $(CFLAGS) -fPIC -c $(srcdir)/counter.c; ar rcD libcounter.a counter.o\n\
         install:\n\tinstall -D -m644 libcounter.a $(out)/lib/libcounter.a\n",
    );
    sandbox.write("parts/counter/counter.c", "int count(void) { return 3; }\n");
    sandbox.make_component(
        "words",
        &[],
        "all:\n\t$(CC) $(CFLAGS) -fPIC -shared $(LDFLAGS) $(srcdir)/words.c -Wl,-soname,libwords.so.1 -o libwords.so.1.2 -lcounter -lz\n\
         install:\n\tinstall -D libwords.so.1.2 $(out)/lib/libwords.so.1.2\n\
         \tln -s libwords.so.1.2 $(out)/lib/libwords.so.1; ln -s libwords.so.1 $(out)/lib/libwords.so\n\
         \tinstall -D -m644 /dev/null $(out)/include/words.h\n",
    );
    sandbox.append("features/BUILD_TOPOLOGY.toml", "build_deps = ['counter']\n");
    sandbox.append("parts/recipe-words.toml", "host = ['zlib']\n");
    sandbox.write(
        "parts/words/words.c",
        "#include <zlib.h>\nint count(void);\nint words(void) { return count() + !zlibVersion(); }\n",
    );
    sandbox.make_component(
        "hello",
        &["words"],
        "all:\n\t$(CC) $(CFLAGS) $(LDFLAGS) $(srcdir)/hello.c -o hello -lwords\n\
         install:\n\tinstall -D hello $(out)/bin/hello; ln $(out)/bin/hello $(out)/bin/hi; ln -s hello $(out)/bin/hey\n\
         \tmkdir -p $(out)/var/empty; cp -r $(srcdir)/share $(out)\n",
    );
    sandbox.append("parts/recipe-hello.toml", "cflags = ['-DSTAMP=\\\"@stamp@\\\"']\n");
    sandbox.write(
        "parts/hello/hello.c",
        "#include <stdio.h>\nint words(void);\nint main(void) { printf(\"%s has %d words\", STAMP, words()); }\n",
    );
    sandbox.write(&format!("parts/hello/share/{AWKWARD}/module.py"), "x = 1\n");
    for (name, license) in [("counter", "BSD-3-Clause"), ("words", "MIT OR Apache-2.0"), ("hello", "GPL-3.0+")] {
        let keys = format!("version = '0.{}'\nlicense = '{license}'\nlicense_files = ['COPYING']\n", name.len());
        sandbox.append(&format!("parts/recipe-{name}.toml"), &format!("{keys}summary = \"{name}\\nDepends: evil\"\n"));
        sandbox.write(&format!("parts/{name}/COPYING"), format!("the terms of {name}"));
    }
    sandbox
}

/// A folder whose name needs quotes everywhere, and is too long for a tar header.
const AWKWARD: &str =
    "it's \"é\", $(touch x) %{name} 0123456789012345678901234567890123456789012345678901234567890123456789";

impl Sandbox {
    fn package(&self, format: &str, version: &str, dir: &str) -> Outcome {
        self.run(&format!("package hello --format {format} --version {version} --name demo -o {dir}"))
    }
}

#[test]
fn the_same_inputs_give_the_same_bytes_in_every_format() {
    let listings = [("022", 1), ("077", 4)].map(|(umask, jobs)| {
        let sandbox = product();
        let program = env!("CARGO_BIN_EXE_rockwright");
        sandbox.sh(&format!(
            "umask {umask}; '{program}' build hello --release 1.0
             for format in deb rpm wheel source; do '{program}' package hello --format $format --version 1.0 -o ../out -j{jobs}; done"
        ));
        sandbox.sh("cd ../out; sha256sum *")
    });
    assert_eq!(listings[0], listings[1]);
    assert_eq!(listings[0].lines().count(), 14, "{}", listings[0]);
}

#[test]
fn a_run_that_fails_leaves_the_folder_as_it_was() {
    let sandbox = product();
    sandbox.package("deb", "1.0", "../out").exits(1).says("run `build` first");
    sandbox.build("hello");
    sandbox.package("deb", "one", "../out").exits(2).says("must start with a digit");
    sandbox.package("wheel", "1.0-mine", "../out").exits(2).says("pip cannot read the version");
    assert!(!sandbox.exists("../out"));
    sandbox.package("deb", "1.0", "../out").ok().says("hello calls itself demo-1; `build --release 1.0`");

    let before = sandbox.listing("../out");
    let again = "package hello --format deb --version 1.0 --name demo --maintainer other -o ../out";
    let last = sandbox.sh("cd ../out; echo \"$(pwd -P)/.rockwright-work/new/$(ls demo_*)\"");
    let strace = ["-f", "-o", "/dev/null", "-e", "inject=rename,renameat,renameat2:error=ENOSPC:when=1", "-P", &last];
    let mut command = sandbox.command("strace");
    command.args(strace).arg(env!("CARGO_BIN_EXE_rockwright")).args(again.split(' '));
    command.run().exits(1).says(".deb` into place");
    assert_eq!(sandbox.listing("../out"), before);

    // Inside the control member, before the data member, and inside that.
    let deb = sandbox.sh("ls ../out/demo-1.0-hello_*");
    let data = format!("$(grep -aob data.tar {deb} | sed -n 's/:.*//p;q')");
    for length in ["140", &data, "-100"] {
        sandbox.sh(&format!("head -c {length} {deb} > ../out/broken.deb"));
        sandbox.package("deb", "2.0", "../out").exits(1).says("broken.deb; move it out").says("cut short");
    }
    sandbox.write("../out/broken.deb", "no package");
    let before = sandbox.listing("../out");
    sandbox.package("deb", "2.0", "../out").exits(1).says("broken.deb; move it out of the folder");
    sandbox.sh("echo >> build/artifacts/words_lib_generic.tar.zst");
    for format in ["deb", "rpm", "wheel"] {
        sandbox.package(format, "2.0", "../out").exits(1).says("words_lib_generic.tar.zst; build it again");
    }
    assert_eq!(sandbox.listing("../out"), before);
}

/// Each opening of the archive in turn puts the right one in the place of a wrong one.
#[test]
fn an_archive_that_is_replaced_during_the_run_never_ships_unchecked() {
    let sandbox = Sandbox::new();
    sandbox.make_component("data", &[], "all:\ninstall:\n\tinstall -D -m644 $(srcdir)/text $(out)/lib/text\n");
    let archive = "build/artifacts/data_run_generic.tar.zst";
    for text in ["wrong", "right"] {
        sandbox.write("parts/data/text", text).build("");
        sandbox.sh(&format!("cp {archive} ../{text}"));
    }
    let code = "#define _GNU_SOURCE\n#include <fcntl.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>
        int open64(const char *path, int flags, ...) {
          static _Atomic int count;
          if (strstr(path, \"data_run_generic.tar.zst\") && ++count == atoi(getenv(\"WHEN\"))) rename(\"../next\", path);
          return openat(AT_FDCWD, path, flags, 0644); }\n";
    sandbox.write("../swap.c", code).sh("cc -shared -fPIC ../swap.c -o ../swap.so");
    for (format, openings) in [("deb", 3), ("rpm", 2), ("wheel", 2)] {
        for when in 1..=openings {
            sandbox.sh(&format!("cp ../wrong {archive}; cp ../right ../next"));
            let mut package = sandbox.rockwright(&format!("package --format {format} --version 1 -o ../out"));
            let outcome = package.env("LD_PRELOAD", sandbox.path("../swap.so")).env("WHEN", when.to_string()).run();
            outcome.exits(1).says("data_run_generic.tar.zst changed while it was read; try again");
            assert!(!sandbox.exists("../out"));
        }
    }
}

#[test]
fn what_is_selected_but_not_built_and_what_is_replaced_is_named() {
    let sandbox = product();
    sandbox.build("words");
    sandbox.package("deb", "1", "out").exits(1).says("run `build hello`");
    let everything = "package --format deb --version v1 -o out";
    sandbox.run(everything).ok().says("not built, so they are missing:\n  hello").never_says("replace");
    sandbox.build("hello");
    sandbox.run(everything).ok().never_says("not built").says("replace other files of the same version");
}
