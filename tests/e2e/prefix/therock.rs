//! TheRock's folders of artifacts and its release tarballs, neither of which has records.

use super::fixture::{chosen, contents, install, names};
use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

/// `artifact NAME FILE...` packs files of the folder `tree` as TheRock does.
const SCRIPT: &str = r#"mkdir -p store tree/bin tree/lib/llvm/lib tree/include/rt tree/.info outside; cd tree
    library() { echo "$2" | cc -xc - -xnone -shared -fPIC -o "$1" -Wl,-soname,"${1##*/}" $3; }
    library lib/llvm/lib/libLLVM.so.22 'int inner = 42;'
    library lib/libruntime.so.1 'extern int inner; int answer(void) { return inner; }' \
      'lib/llvm/lib/libLLVM.so.22 -Wl,-rpath,$ORIGIN/llvm/lib'
    library ../outside/libpython3.99.so.1.0 'int python;'
    ln -s libruntime.so.1 lib/libruntime.so; echo 'int answer(void);' > include/rt/rt.h; echo 7.1.0 > .info/version
    program() { echo "$2" | cc -xc - -xnone -o "$1" lib/libruntime.so.1 $3 -Wl,-rpath,'$ORIGIN/../lib'; }
    program bin/rocgdb-pynone 'int answer(void); int main(void) { return answer(); }'
    program bin/rocgdb-py3.99 'extern int python; int main(void) { return python; }' ../outside/libpython*
    artifact() {
      dir=../folders/$1; mkdir -p "$dir/x/stage"; echo x/stage > "$dir/artifact_manifest.txt"; name=$1; shift
      for file; do [ -e "$file" ] || { mkdir -p "${file%/*}"; echo "$name" > "$file"; }; done
      cp -a --parents "$@" "$dir/x/stage"
      (cd "$dir"; tar -c artifact_manifest.txt x) | zstd -q > "../store/$name.tar.zst"
      sha256sum < "../store/$name.tar.zst" | cut -c-64 > "../store/$name.tar.zst.sha256sum"
    }
    artifact amd-llvm_lib_generic lib/libruntime.so* lib/llvm; artifact amd-llvm_dev_generic include
    artifact base_run_generic .info; artifact rocgdb_run_generic bin; artifact rocgdb_test_generic tests/suite
    for name in amd-dbgapi_lib sysdeps_lib sysdeps-gmp_lib sysdeps-gmp_dev sysdeps-ncurses_dev; do
      artifact "${name}_generic" "share/$name"
    done
    for family in gfx90a:xnack- gfx90a:xnack+ gfx942 gfx94X-dcgpu gfx110X-all; do
      artifact "blas_lib_$family" "share/blas/$family"
    done"#;

fn with_artifacts() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(SCRIPT);
    sandbox
}

#[test]
fn a_folder_without_records_gives_the_debugger_with_all_that_it_needs() {
    let sandbox = with_artifacts();
    let base = "amd-llvm_lib base_run";
    let cases = [
        (
            "--debug-tools",
            "amd-dbgapi_lib amd-llvm_lib rocgdb_run sysdeps-gmp_lib sysdeps-ncurses_dev sysdeps_lib".into(),
        ),
        ("--debug-tools --platform windows", "amd-dbgapi_lib amd-llvm_lib sysdeps_lib".into()),
        ("--base-only", format!("{base} sysdeps_lib")),
        ("blas --amdgpu-targets gfx90a", format!("{base} blas_lib_gfx90a:xnack+ blas_lib_gfx90a:xnack- sysdeps_lib")),
        ("blas --amdgpu-targets gfx90a:xnack-", format!("{base} blas_lib_gfx90a:xnack- sysdeps_lib")),
        ("blas --amdgpu-targets gfx90a:sramecc+:xnack-", format!("{base} blas_lib_gfx90a:xnack- sysdeps_lib")),
        ("blas --amdgpu-family gfx94X-dcgpu", format!("{base} blas_lib_gfx942 blas_lib_gfx94X-dcgpu sysdeps_lib")),
        ("blas --amdgpu-targets gfx1100", format!("{base} blas_lib_gfx110X-all sysdeps_lib")),
    ];
    for (args, archives) in cases {
        assert_eq!(chosen(&sandbox, &format!("--from store {args}")), archives, "{args}");
    }
    install(&sandbox, "--from store --debug-tools --platform windows --dry-run").ok().never_says("warning");

    for store in ["store", "folders"] {
        let outcome = install(&sandbox, &format!("--from {store} --debug-tools"));
        outcome.ok().says("the store has no sysdeps-mpfr, which rocgdb usually needs");
        sandbox.command(sandbox.path("p/bin/rocgdb-pynone")).run().exits(42);
        sandbox.sh("rm p/lib/libruntime.so.1");
        sandbox.run("verify p").exits(1).says("missing: lib/libruntime.so.1 of amd-llvm");
        sandbox.run("verify p --repair").ok();
        sandbox.run(&format!("owns libLLVM.so --from {store}")).ok().says("lib/llvm/lib/libLLVM.so.22: amd-llvm");
        install(&sandbox, &format!("--from {store} --tests --dev")).ok();
        assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "tree"));
        sandbox.run("uninstall p").ok();
    }

    sandbox.sh("cp store/base_run_generic.tar.zst store/sysdeps_lib_generic.tar.zst");
    install(&sandbox, "--from store rocgdb").exits(1).says("sysdeps_lib_generic.tar.zst.sha256sum says");
    sandbox.sh("rm store/amd-llvm_* store/sysdeps_*");
    install(&sandbox, "--from store rocgdb").exits(1).says("no amd-llvm").says("of rocgdb needs libruntime.so.1");
    assert!(!sandbox.exists("p"));
}

#[test]
fn empty_parts_and_target_neutral_tests_are_read_by_install_and_build() {
    let sandbox = Sandbox::new();
    // A manifest names a part's folders even if it has no file of them, and is empty if the part has no folder.
    sandbox.sh(&format!(
        r#"{SCRIPT}
        artifact rocr-debug-agent-tests_test_generic tests/agent; artifact core-hip_lib_generic share/hip
        artifact rocr-debug-agent_lib_generic share/agent; mkdir ../empty; cd ../empty
        empty() {{ tar -c artifact_manifest.txt | zstd -q > "../store/$1_generic.tar.zst"; }}
        : > artifact_manifest.txt; empty rocr-debug-agent-tests_dbg; empty rocr-debug-agent_dbg
        echo x/stage > artifact_manifest.txt; empty rocr-debug-agent-tests_doc; empty rocr-debug-agent_dev"#
    ));
    let args = "--from store --debug-tools --amdgpu-families gfx94X-dcgpu --dev --debug-info";
    install(&sandbox, args).ok().says("skipping rocr-debug-agent-tests: it has nothing to install without --tests\n");
    assert!(sandbox.exists("p/share/agent") && !sandbox.exists("p/share/hip"));
    install(&sandbox, &format!("{args} --tests")).ok();
    assert!(sandbox.exists("p/tests/agent") && sandbox.exists("p/share/hip"));
    sandbox.run("verify p").ok();

    sandbox.script_component("rocr-debug-agent", &[], "false");
    sandbox.script_component("rocr-debug-agent-tests", &["rocr-debug-agent"], "false");
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.script_component("user", &["rocr-debug-agent-tests"], "true");
    sandbox.write("features/gpu-families.toml", "[families]\ngfx94X-dcgpu = ['gfx942']\n");
    sandbox.build("user --from store --amdgpu-families gfx94X-dcgpu");
    assert!(sandbox.exists(&format!("{DIST}/tests/agent")) && sandbox.exists(&format!("{DIST}/share/agent")));
}

#[test]
fn an_upgrade_may_not_take_a_library_from_a_file_that_stays() {
    let sandbox = with_artifacts();
    install(&sandbox, "--from folders rocgdb").ok();
    sandbox.sh("rm folders/amd-llvm_lib_generic/x/stage/lib/libruntime.so*");
    let before = sandbox.listing("p");
    // That the old one is within the loader's reach for now must not count.
    let mut upgrade = sandbox.rockwright("install amd-llvm --from folders --output-dir p");
    upgrade.env("LD_LIBRARY_PATH", sandbox.path("p/lib")).run().exits(1).says("of rocgdb needs libruntime.so.1");
    assert_eq!(sandbox.listing("p"), before);
    install(&sandbox, "amd-llvm --from folders --force").ok();
    install(&sandbox, "base --from folders").ok().never_says("libruntime");
}

#[test]
fn a_python_variant_without_its_libpython_is_a_note_while_there_is_one_to_fall_back_on() {
    let sandbox = with_artifacts();
    let note = "bin/rocgdb-py3.99 cannot start without libpython3.99.so.1.0";
    install(&sandbox, "--from folders rocgdb").ok().says(note);
    sandbox.run("verify p").ok().says(&format!("note: {note}"));
    sandbox.sh("rm folders/rocgdb_run_generic/x/stage/bin/rocgdb-pynone");
    install(&sandbox, "--from folders rocgdb").exits(1).says("needs libpython3.99.so.1.0");
}

#[test]
fn a_release_tarball_installs_whole_and_the_next_one_replaces_it() {
    let sandbox = with_artifacts();
    // Of several blocks, and with holes.
    sandbox.sh("seq 900000 > tree/big; truncate -s 9M tree/big; echo end >> tree/big; truncate -s 13M tree/big
        mkdir tree/bin/__pycache__; echo > tree/bin/__pycache__/shipped.cpython-312.pyc; tar -cSzf first.tar.gz -C tree .");
    install(&sandbox, "--from first.tar.gz --debug-tools").ok().says("all of it is installed");
    assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "tree"));
    sandbox.write("p/bin/__pycache__/shipped.cpython-312.pyc", "compiled again");
    sandbox.run("verify p").ok();
    sandbox.sh("printf X | dd of=p/big bs=1 seek=12000000 conv=notrunc");
    sandbox.run("verify p --repair").ok().says("repaired changed: big of release");

    sandbox.sh("cp -a tree rocm-2; cd rocm-2; rm -r share big bin/__pycache__; cd ..; tar -cf second.tar rocm-2");
    install(&sandbox, "--from second.tar").ok().says("upgrade release");
    assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "rocm-2"));
    // The bytecode that Python rewrote is not worth a missing store.
    sandbox.sh("mv first.tar.gz away");
    sandbox.run("rollback p").ok();
    sandbox.run("verify p").ok();
    sandbox.sh("mv away first.tar.gz; rm tree/bin/__pycache__/*");
    assert_eq!(names(&sandbox, "p"), names(&sandbox, "tree"));

    let before = sandbox.listing("p");
    sandbox.sh("head -c 9000 first.tar.gz > cut.tar.gz; tar -cf prefix.tar -C p .; tar -czf empty.tar.gz -T /dev/null
        tar -cPf escape.tar --transform 's,^,../,' second.tar");
    let cases = [
        ("cut.tar.gz", "truncated or corrupt"),
        ("empty.tar.gz", "holds no files"),
        ("prefix.tar", "holds .rockwright"),
        ("escape.tar", "holds `..`"),
        ("store/base_run_generic.tar.zst", "name its folder with --from"),
    ];
    cases
        .into_iter()
        .for_each(|(file, message)| drop(install(&sandbox, &format!("--from {file}")).exits(1).says(message)));
    assert_eq!(sandbox.listing("p"), before);
}

#[test]
fn a_folder_a_tarball_or_a_prefix_made_from_either_is_a_rocm_base() {
    let sandbox = with_artifacts();
    let import = "[import]\nlibraries = [{ name = 'runtime', header = 'rt/rt.h', cmake_target = 'rt::rt' }]\n";
    sandbox.component("base", &[], &format!("builder = 'rocm-base'\n{import}"));
    let rules =
        "user: user.c\n\t$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< -lruntime\ninstall:\n\tinstall -D user $(out)/bin/user\n";
    sandbox.make_component("user", &["base"], rules);
    sandbox.write("parts/user/user.c", "#include <rt/rt.h>\nint main(void) { return answer(); }\n");
    sandbox.sh("tar -czf release.tar.gz -C tree .");

    install(&sandbox, "--from store --base-only").ok();
    sandbox.run("build --rocm-path p").exits(1).says("its `dev` files are needed");
    install(&sandbox, "--from store --base-only --dev").ok();
    for base in ["store", "release.tar.gz", "p"] {
        sandbox.run(&format!("doctor --rocm-path {base}")).ok().says("7.1.0 in");
        sandbox.build(&format!("--rocm-path {base}")).says("ROCm base: 7.1.0");
        sandbox.command(sandbox.path(&format!("{DIST}/bin/user"))).env_clear().run().exits(42);
    }
    sandbox.build("--rocm-path release.tar.gz").never_says("unpacking");
    sandbox.sh("echo 7.2.0 > tree/.info/version; tar -czf release.tar.gz -C tree .");
    sandbox.build("--rocm-path release.tar.gz").says("ROCm base: 7.2.0");
}
