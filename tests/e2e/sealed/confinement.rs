//! What a sealed build cannot do, and what it is told then.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Stdio;

use super::{BOTH, Kind, build, command, made, printing};
use crate::support::Run;
use crate::support::projects::wait_until;

#[test]
fn a_header_of_the_host_is_absent_and_the_error_says_how_to_get_the_library() {
    for kind in BOTH {
        let sandbox =
            printing("echo '#include <zlib.h>' | $CC $CPPFLAGS -I/usr/include -E - > /dev/null; echo compiled");
        sandbox.run("build").ok();
        build(&sandbox, kind, "").exits(1).says("the seal has no zlib.h").says("artifact_deps");

        sandbox.append("parts/recipe-tool.toml", "host = ['zlib']\n");
        command(&sandbox, kind, "build").run().exits(1).says("zlib (for tool)").says("bundles");
        sandbox.make_component("own-zlib", &[], "all:\ninstall:\n\tinstall -D /dev/null $(out)/include/zlib.h\n");
        sandbox.append("features/BUILD_TOPOLOGY.toml", "bundles = ['zlib']\n");
        build(&sandbox, kind, "tool").ok();
        sandbox.edit("parts/recipe-tool.toml", "host = ['zlib']\n", "");
        build(&sandbox, kind, "tool").exits(1).says("add `host = [\"zlib\"]` to parts/recipe-tool.toml");
    }
}

#[test]
fn no_file_or_program_of_the_host_is_there() {
    for kind in BOTH {
        let sandbox = printing("");
        sandbox.write("../home/secret", "x").write("beside", "x").write("../other/file", "x");
        let files = ["../home/secret", "beside", "../other/file"].map(|name| sandbox.arg(name)).join(" ");
        let look = format!(
            "for it in {files} /etc/os-release /usr/include/stdio.h; do if test -e $it || cat $it; then echo $it; fi; done"
        );
        sandbox.write("parts/tool/script", format!("{look}; ls {} || true; echo unlisted", sandbox.arg("")));
        build(&sandbox, kind, "").ok();
        assert_eq!(made(&sandbox), "unlisted", "{kind:?}");

        sandbox.write("parts/tool/script", format!("cat {}", sandbox.arg("beside")));
        build(&sandbox, kind, "").exits(1).says(&format!("the seal hides this machine's {}", sandbox.arg("beside")));
        sandbox.write("parts/tool/script", "git --version");
        build(&sandbox, kind, "").exits(1).says("the seal has no program `git`; add `host = [\"git\"]`");
        sandbox.append("parts/recipe-tool.toml", "host = ['git']\n");
        build(&sandbox, kind, "").exits(1).says("git (for tool)").says("lock --keep");
    }
}

#[test]
fn it_cannot_write_to_the_home_folder_or_the_project() {
    for kind in BOTH {
        let sandbox = printing("");
        for target in ["$HOME/left".to_owned(), sandbox.arg("../home/left"), sandbox.arg("left")] {
            sandbox.write("parts/tool/script", format!("echo x > {target}"));
            let outcome = build(&sandbox, kind, "");
            assert!(!sandbox.exists("../home/left") && !sandbox.exists("left"), "{kind:?} {target}");
            outcome.exits(1);
        }
        build(sandbox.write("parts/tool/script", "mkdir -p $HOME/.cache; true"), kind, "")
            .ok()
            .says("kept from /no-home");
    }
}

#[test]
fn it_cannot_reach_a_server_on_the_hosts_loopback() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let script = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    for kind in BOTH {
        build(&printing(&script), kind, "").exits(1).says("the seal has no network");
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
    printing(&script).run("build").ok();
    server.accept().unwrap();
}

#[test]
fn the_user_the_host_and_the_variables_are_fixed() {
    for kind in BOTH {
        let sandbox = printing("echo $(whoami) $USER $(hostname) $(uname -snr) $HOME $LC_ALL ${CFLAGS##*-O2}.");
        command(&sandbox, kind, "build").env("CFLAGS", "-DMINE").run().ok().says("a sealed build ignores CFLAGS");
        assert_eq!(made(&sandbox), "builder builder sealed Linux sealed 4.18.0 /no-home C .");
    }
    let sandbox = printing("echo $PWD $(id -un) $(cat /proc/sys/kernel/hostname)");
    build(&sandbox, Kind::Root, "").ok();
    assert_eq!(made(&sandbox), "/sealed/work/tool/tool/generic/build builder sealed");
}

#[test]
fn jobs_share_the_pool_and_an_interrupt_ends_them_all() {
    for kind in BOTH {
        let sandbox = super::sandbox();
        // Neither of the two ends, so both begin only if the second gets a slot.
        sandbox.make_component("tool", &[], "all: one two\none two:\n\techo part > $@; sleep 600\ninstall:\n");
        let mut child = command(&sandbox, kind, "build -j2").stderr(Stdio::null()).spawn().unwrap();
        let begun = |name| sandbox.exists(&format!("build/work/tool/tool/generic/build/{name}"));
        wait_until("both jobs run", || begun("one") && begun("two"));
        sandbox.sh(&format!("kill -INT {}", child.id()));
        assert!(!child.wait().unwrap().success());
        assert!(!begun("one") && !begun("two"), "make was given no time to delete what it had half written");
    }
}

#[test]
fn shell_enters_the_seal_and_errors_name_the_users_files() {
    let sandbox = super::sandbox();
    sandbox.make_component(
        "tool",
        &[],
        "tool: tool.c\n\t$(CC) $< -o $@\ninstall:\n\tinstall -D tool $(out)/bin/tool\n",
    );
    sandbox.write("parts/tool/tool.c", "int main(void) { return missing; }\n");
    build(&sandbox, Kind::Root, "").exits(1).says("parts/tool/tool.c:1:").never_says("/sealed/");
    let script = "test ! -e /usr/include && cat $SOURCE_DIR/tool.c && exit 7";
    sandbox.rockwright("shell tool -- sh -c").arg(script).run().exits(7).says("return missing");
}

#[test]
fn doctor_tells_which_kind_this_machine_allows() {
    let sandbox = printing("true");
    for (kind, text) in [(Kind::Root, "a root of its own"), (Kind::Filter, "apparmor_restrict_unprivileged_userns")] {
        build(&sandbox, kind, "").ok();
        command(&sandbox, kind, "doctor").env("CC", "absent").run().ok().says(text);
    }
    command(&sandbox, Kind::Filter, "build")
        .env("ROCKWRIGHT_NO_OBSERVING", "1")
        .run()
        .exits(1)
        .says("cannot be sealed here");
    for flag in ["--cc gcc", "--launcher ccache", "--sanitize address"] {
        command(&sandbox, Kind::Root, &format!("build {flag}")).run().exits(2).says("which --sealed leaves out");
    }
}
