//! What a build uses outside its folders decides whether its result is used again.

use super::{SHARE, build, build_with, elsewhere, made, printing};
use crate::support::projects::wait_until;
use crate::support::{BINARY, Run, Sandbox};

const PROGRAM: &str = "put() { mkdir -p $(dirname $1); printf '#!/bin/sh\\n%s\\n' \"$2\" > $1; chmod +x $1; }";

#[test]
fn each_kind_of_outside_change_is_named_and_reaches_this_folder_and_other_machines() {
    let reader = "echo 'int main(){char b[9];write(1,b,read(open(\"data\",0),b,9));}' \
                  | cc -w -static -include fcntl.h -include unistd.h -xc - -o reader";
    for (script, before, change, named) in [
        ("cat $(H)/file", "echo 1 > file", "echo 2 > file", "host/file changed"),
        ("cat $(H)/file || echo 1", ":", "echo 2 > file", "host/file is new"),
        ("test -d $(H)/dir && echo 1 || echo 2", "mkdir dir", "rmdir dir", "host/dir is gone"),
        ("echo $(words $(wildcard $(H)/*.h))", "touch a.h", "touch b.h", "the list of files in"),
        ("echo $(words $(wildcard $(H)/*.so.*))", "touch a.so.1", "touch a.so.2", "the list of files in"),
        ("test -s $(H)/file && echo 2 || echo 1", "touch file", "echo > file", "host/file changed"),
        ("touch log; mv log $(H); cat $(H)/file", "echo 1 > file", "echo 2 > file", "host/file changed"),
        (
            "test -e $(H)/m.py; cd $(H); python3 -c 'import m'",
            "echo 'print(1)' > m.py; /usr/bin/python3 -m compileall m.py",
            "echo 'print(2 )' > m.py",
            "host/m.py changed",
        ),
        ("readlink $(H)/link", "ln -s 1 link", "ln -sf 2 link", "host/link changed"),
        (
            "cd $(H)/now; cat v",
            "mkdir a b; echo 1 > a/v; echo 2 > b/v; ln -s a now",
            "ln -sfn b now",
            "host/now changed",
        ),
        ("cd $(H); ./reader", &format!("{reader}; echo 1 > data"), "echo 2 > data", "host/data changed"),
        ("gen", "mkdir first; put second/gen 'echo 1'", "put first/gen 'echo 2'", "host/first/gen is new"),
        ("gen", "put second/gen 'echo 1'", "put first/gen 'echo 2'", "the gen on PATH changed"),
        ("$(H)/s", "put i 'echo 1'; echo \"#!$PWD/i\" > s; chmod +x s", "put i 'echo 2'", "host/i changed"),
        (
            "echo '#include <v.h>' | $(CC) -I$(H)/a -I$(H)/b -E -P - | tail -1",
            "mkdir a b; echo 1 > b/v.h",
            "echo 2 > a/v.h",
            "host/a/v.h is new",
        ),
        (
            "ln -sfn a $(H)/now; cat $(H)/now/v; rm $(H)/now",
            "mkdir a; echo 1 > a/v",
            "echo 2 > a/v",
            "host/a/v changed",
        ),
        (
            "touch log; mv log $(H)/now; rmdir $(H)/now || :; cat $(H)/now/v",
            "mkdir a b; echo 1 > a/v; echo 2 > b/v; ln -s a now",
            "ln -sfn b now",
            "host/now",
        ),
        ("cat $(H)/a/v || echo 1; mkdir -p $(H)/a", ":", "echo 2 > a/v", "host/a/v is new"),
        ("mkdir -p $(H)/a; cat $(H)/a/v || echo 1", ":", "echo 2 > a/v", "host/a/v is new"),
        ("mkdir -p $(H)/a; cat $(H)/a/* || echo 1", ":", "echo 2 > a/v", "host/a"),
        ("cd $(H); cat /proc/self/cwd/file", "echo 1 > file", "echo 2 > file", "host/file changed"),
        ("exec 5< $(H); cat /dev/fd/5/file", "echo 1 > file", "echo 2 > file", "host/file changed"),
        ("ln -s $(H) out; cat out/file", "echo 1 > file", "echo 2 > file", "host/file changed"),
        (
            "mkdir new; ln -s $(H) new/out; test -e in/out/other; mv new in; cat in/out/file",
            "echo 1 > file",
            "echo 2 > file",
            "host/file changed",
        ),
    ] {
        let sandbox = printing(script);
        sandbox.sh(&format!("{PROGRAM}; cd ../host; {before}"));
        build(&sandbox, SHARE);
        assert_eq!(elsewhere(&sandbox), ("tool=restored".into(), "1".into()), "{script}");
        sandbox.sh(&format!("{PROGRAM}; cd ../host; {change}"));
        let path = format!("{0}/first:{0}/second:/usr/bin:/bin", sandbox.arg("../host"));
        sandbox.rockwright("explain tool").env("PATH", path).run().ok().says("will be built").says(named);
        assert_eq!(elsewhere(&sandbox), ("tool=built".into(), "2".into()), "{script}");
        build(&sandbox, "");
        assert_eq!(made(&sandbox), "2", "{script}");
    }
}

#[test]
fn one_key_serves_each_state_of_the_host_and_what_was_never_read_counts_for_nothing() {
    let sandbox = printing("cat $(H)/read; test -e $(H)/looked-at");
    sandbox.write("../host/looked-at", "old");
    for text in ["1", "2"] {
        build(sandbox.write("../host/read", text), SHARE);
    }
    sandbox.write("../host/unread", "").write("../host/looked-at", "upgraded").write("../host/read", "2");
    assert_eq!(build(&sandbox, "").outcomes(), "tool=fresh");
    for text in ["1", "2"] {
        assert_eq!(build(sandbox.write("../host/read", text), "").outcomes(), "tool=restored");
        assert_eq!(elsewhere(&sandbox), ("tool=restored".into(), text.into()));
    }
    let explained = sandbox.write("../host/read", "3").run("explain tool --build-dir ../new").ok();
    explained.says("since the cached result was built, ");
}

#[test]
fn the_searches_of_make_and_cmake_count_only_the_names_that_they_seek() {
    let sandbox = Sandbox::new();
    sandbox.component("tool", &[], "source = { path = 'tool' }\nbuilder = 'cmake'\n").write(
        "parts/tool/CMakeLists.txt",
        format!(
            "cmake_minimum_required(VERSION 3.20)\nproject(tool C)\nfind_package(Extra QUIET)\nadd_executable(m m.c)\n\
             target_include_directories(m PRIVATE {})\nfile(WRITE ${{PROJECT_BINARY_DIR}}/made ${{Extra_FOUND}})\n\
             install(FILES ${{PROJECT_BINARY_DIR}}/made DESTINATION .)\n",
            sandbox.arg("../host/include")
        ),
    );
    sandbox.write("parts/tool/m.c", "#include <h.h>\nint main(void) {}\n").write("../host/include/h.h", "");
    let rules = "m.o: m.c\n\t$(CC) -I$(H) -MD -c $<\n-include m.d\ninstall: m.o\n\tinstall -D m.o $(out)/m.o\n";
    sandbox.make_component("other", &[], &format!("H = {}\n{rules}", sandbox.arg("../host/include")));
    sandbox.sh("cp parts/tool/m.c parts/other; mkdir ../host/first");
    build(&sandbox, "");
    sandbox.write("../host/unrelated/x", "").write("../host/include/unrelated.h", "");
    let again = build(&sandbox, "");
    assert_eq!(again.outcomes(), "other=fresh tool=fresh", "{}", again.stderr);
    sandbox.write("../other/lib/cmake/Extra/ExtraConfig.cmake", "").sh("mkdir ../other/bin");
    build_with(&sandbox, "", &[("PATH", &format!("{}:/usr/bin:/bin", sandbox.arg("../other/bin")))]).ok();
    assert_eq!(made(&sandbox), "1");
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "0");
    build(sandbox.write("../host/first/extra-2/ExtraConfig.cmake", ""), "");
    assert_eq!(made(&sandbox), "1");
}

#[test]
fn the_folders_that_a_test_of_getcwd_lists_on_its_way_up_are_no_inputs() {
    let sandbox = printing("echo 1");
    let climb = "#include <dirent.h>\n#include <sys/stat.h>\n#include <unistd.h>\n\
                 int main(void) { for (int i = 0; i < 30; i++) { chdir(\"..\"); DIR *above = opendir(\".\"); struct stat facts;\n\
                 for (struct dirent *it; (it = readdir(above));) fstatat(dirfd(above), it->d_name, &facts, 0x100); } }\n";
    sandbox.write("../neighbour", "");
    sandbox
        .write("parts/tool/conftest.c", climb)
        .append("parts/tool/configure", "$CC ${0%/*}/conftest.c -o conftest && ./conftest\n");
    build(&sandbox, "").never_says("warning");
    sandbox.sh("touch new; rm ../neighbour");
    assert_eq!(build(&sandbox, "").outcomes(), "tool=fresh");
}

#[test]
fn another_virtual_environment_is_another_python() {
    let sandbox = printing("python3 -c 'import sys; print(sys.prefix[-1])'");
    for name in ["1", "2"] {
        sandbox.sh(&format!("/usr/bin/python3 -m venv --without-pip ../env{name}"));
        build_with(&sandbox, "", &[("PATH", &format!("{}/bin:/usr/bin:/bin", sandbox.arg(&format!("../env{name}"))))])
            .ok();
        assert_eq!(made(&sandbox), name);
    }
}

#[test]
fn a_variable_counts_only_where_a_script_asks_for_it() {
    for (script, outcome) in [("echo $PYENV_VERSION", "tool=built"), ("echo 1", "tool=fresh")] {
        let sandbox = printing("gen");
        sandbox.write("../host/first/gen", format!("#!/bin/sh\n{script}\n"));
        build_with(&sandbox, "", &[("PYENV_VERSION", "1")]).ok();
        assert_eq!(build_with(&sandbox, "", &[("PYENV_VERSION", "2")]).ok().outcomes(), outcome);
    }
}

#[test]
fn a_recipes_file_counts_under_any_spelling_and_in_each_checkout() {
    let sandbox = printing("cat $(FILE)");
    sandbox.append("parts/recipe-tool.toml", "env.FILE = '@recipe_dir@/cfg-@variant@.h'\n[python]\n");
    sandbox.write("parts/cfg-pynone.h", "1").copy_in(&sandbox.path(""), "../second");
    build(&sandbox, "--no-python");
    build(sandbox.write("parts/cfg-pynone.h", "2"), "--no-python");
    assert_eq!(made(&sandbox), "2");
    assert_eq!(build(&sandbox, "--no-python --root ../second").outcomes(), "tool=restored");
    assert_eq!(sandbox.read("../second/build/dist/demo/made"), "1");
}

#[test]
fn the_linker_the_archiver_and_start_files_are_inputs_and_so_is_the_processor_of_a_native_build() {
    let sandbox = printing("echo 'int main(){}' | $(CC) -B$(H) -march=native -fuse-ld=gold -xc - -o m; ar rc m.a m");
    sandbox
        .write("../host/ld.gold", "#!/bin/sh\nexec ld \"$@\"\n")
        .write("../host/first/ar", "#!/bin/sh\nexec /usr/bin/ar \"$@\"\n");
    sandbox.sh("cp $(cc -print-file-name=crtn.o) ../host");
    build(&sandbox, "");
    for file in ["ld.gold", "first/ar", "crtn.o"] {
        sandbox.sh(&format!("echo >> ../host/{file}"));
        assert!(build(&sandbox, "").reason("tool").ends_with(&format!("host/{file} changed")), "{file}");
    }
    let path = format!("{0}/first:{0}/second:/usr/bin:/bin", sandbox.arg("../host"));
    let other = "sed 's/^model name.*/model name: other/; s/^CPU part.*/CPU part: 0/' /proc/cpuinfo > ../cpu; mount --bind ../cpu /proc/cpuinfo";
    let said = sandbox.sh(&format!("unshare -rm sh -ec \"{other}; PATH={path} {BINARY} explain tool\""));
    assert!(said.contains("the processor changed"), "{said}");
}

#[test]
fn a_file_that_changes_during_the_build_keeps_the_result_out_of_every_cache_even_if_it_changes_back() {
    let sandbox = printing("cat $(H)/file; touch $(H)/reached; cat $(H)/gate; cat $(H)/file");
    sandbox.write("../host/file", "1").sh("mkfifo ../host/gate");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| build(&sandbox, SHARE));
        wait_until("the file is read", || sandbox.exists("../host/reached"));
        sandbox.write("../host/file", "2").write("../host/file", "1").write("../host/gate", "");
        run.join().unwrap().says("host/file changed during the build").never_says(": added to");
    });
    sandbox.sh("rm ../host/gate; touch ../host/gate");
    assert_eq!(build(&sandbox, "").outcomes(), "tool=built");

    let sandbox = printing("cat $(H)/file; ln $(H)/file linked");
    build(sandbox.write("../host/file", "1"), SHARE).says("tool: added to");
}

#[test]
fn a_build_that_moves_an_outside_folder_is_not_shared_unless_it_made_that_folder() {
    let sandbox = printing("mv $(H)/a here; cat here/file; mv here $(H)/a");
    build(sandbox.write("../host/a/file", "1"), SHARE).says("host/a changed during the build").never_says(": added to");
    let sandbox = printing("mkdir $(H)/a; echo 1 > $(H)/a/file; mv $(H)/a here; cat here/file");
    build(&sandbox, SHARE).says("tool: added to");
    let sandbox = printing("rmdir $(H)/a || cat $(H)/a/file");
    build(sandbox.write("../host/a/file", "1"), SHARE).says("tool: added to");
}

#[test]
fn a_launchers_own_files_are_no_inputs_and_a_ccache_hit_hides_nothing() {
    let sandbox = printing("$(CC) -I$(H)/a -I$(H)/b -c $(srcdir)/m.c; strings m.o | grep from_");
    sandbox
        .write("parts/tool/m.c", "#include <v.h>\n")
        .write("../host/b/v.h", "int from_b = 1;\n")
        .sh("mkdir ../host/a");
    sandbox.sh("touch -d 2020-01-01 ../host/b/v.h");
    build(&sandbox, "--launcher ccache");
    build(&sandbox, &format!("--launcher ccache --rebuild tool {SHARE}"));
    assert_eq!(
        sandbox.sh("ccache --print-stats | awk '/^(direct|preprocessed)_cache_hit/ { n += $2 } END { print n }'"),
        "1"
    );
    sandbox.sh("mv ../home/.cache/ccache ../away");
    assert_eq!(elsewhere(&sandbox).0, "tool=restored");
    sandbox.sh("mv ../away ../home/.cache/ccache");
    build(sandbox.write("../host/a/v.h", "int from_a = 1;\n"), "--launcher ccache");
    assert_eq!(made(&sandbox), "from_a");

    // ccache cannot know what the assembler reads.
    sandbox.write("../host/a/v.h", format!("__asm__(\".include \\\"{}\\\"\");\n", sandbox.arg("../host/more.s")));
    for name in ["from_one", "from_two"] {
        build(sandbox.write("../host/more.s", format!(".ascii \"{name}\"\n")), "--launcher ccache");
        assert_eq!(made(&sandbox), name);
    }
}

#[test]
fn what_cannot_be_observed_is_not_shared_and_that_is_said_once() {
    let sandbox = printing("echo 1");
    sandbox.script_component("second", &[], "true").write(
        "../forbid.c",
        "#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n#include <sys/syscall.h>\n\
         #include <unistd.h>\nint main(int n, char **v) {\n  struct sock_filter f[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),\n\
         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_seccomp, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };\n\
         struct sock_fprog p = { 4, f };\n  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);\n\
         return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &p) || execv(v[1], v + 1);\n}\n",
    );
    sandbox.sh("cc ../forbid.c -o ../forbid");
    let forbidden =
        |args: &str| sandbox.command(sandbox.path("../forbid")).arg(BINARY).args(args.split(' ')).run().ok();
    let run = forbidden(&format!("build {SHARE}"));
    assert_eq!(run.stderr.matches("warning: builds cannot be observed on this machine").count(), 1, "{}", run.stderr);
    forbidden("doctor").says("builds cannot be observed");
    assert_eq!(forbidden("build --json").outcomes(), "second=fresh tool=fresh");
    assert_eq!(elsewhere(&sandbox).0, "second=built tool=built");
    assert_eq!(build(&sandbox, "--build-dir ../third").outcomes(), "second=built tool=built");
    sandbox.run("push --to ../store --require-clean").exits(1);
    assert_eq!(build(&sandbox, "").reason("tool"), "its last build was not observed");

    let server = crate::fetch_servers::Server::http(&sandbox.path("parts"));
    let sandbox = printing(&format!("curl -s {}/recipe-tool.toml", server.url));
    build(&sandbox, SHARE).says("not shared, because its curl had a server or the network");
    assert_eq!(elsewhere(&sandbox).0, "tool=built");
}

#[test]
fn an_ordinary_user_without_namespaces_observes_too() {
    let sandbox = printing("cat $(H)/file");
    let is_root = sandbox.sh("id -u") == "0";
    let user = if is_root { "chown -R 65534 ..; setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    sandbox.sh(&format!("cp {BINARY} ../program"));
    for text in ["1", "2"] {
        sandbox.write("../host/file", text).sh(&format!("PATH=/usr/bin:/bin; {user} ../program build"));
        assert_eq!(made(&sandbox), text);
    }
}

#[test]
fn a_machine_whose_null_device_cannot_be_written_is_told_so() {
    let sandbox = printing("echo 1");
    let closed = "touch ../null; mount -o bind,ro ../null /dev/null";
    let said = sandbox.sh(&format!("unshare -rm sh -ec '{closed}; ! {BINARY} build' 2>&1"));
    assert!(said.contains("write to /dev/null"), "{said}");
}

#[test]
fn a_signal_never_makes_an_observed_call_fail() {
    let sandbox = printing(
        "for i in `seq 400`; do true & for j in `seq 20`; do test -e /bin/sh || echo lost; done; done; wait; echo end",
    );
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "end");
}

#[test]
fn an_undeclared_header_or_static_library_is_named_with_its_package() {
    let compile = "printf '#include <stdio.h>\\n#include <zlib.h>\\n#include <v.h>\\nint main(){}' | $(CC) -I$(H) -xc - -l:libz.a";
    let sandbox = printing(compile);
    sandbox
        .write("../host/tried.h", "")
        .append("parts/recipe-tool.toml", &format!("env.H = '{}'\n", sandbox.arg("../host")));
    sandbox.append("parts/tool/configure", "touch conftest.c; $CC -include $H/tried.h -E conftest.c\n");
    let run = build(sandbox.write("../host/v.h", ""), "")
        .never_says("tried.h")
        .says("does not declare")
        .says("/usr/include/z");
    run.says("(package zlib1g-dev)").says("host/v.h (in no package)").never_says("stdio");
    sandbox.append("parts/recipe-tool.toml", "host = ['zlib']\n");
    build(&sandbox, "").says("host/v.h").never_says("zlib1g");

    let sandbox = printing("echo 'int main(){}' | $(CC) $(LDFLAGS) -xc - -lz");
    let rules = "all:\n\t$(CC) -xc /dev/null -shared -Wl,-soname,libz.so.1 -o z\ninstall:\n\tinstall -D z $(out)/lib/libz.so.1\n";
    sandbox.edit("features/BUILD_TOPOLOGY.toml", "= []", "= ['z']").make_component("z", &[], rules);
    build(&sandbox, "").says("built against this machine's copy of libz.so.1");
}
