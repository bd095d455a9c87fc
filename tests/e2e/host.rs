//! Missing tools and libraries, installing them, and choosing the ROCm base.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

const PACKAGE_MANAGERS: [&str; 2] = ["apt-get", "dnf"];

fn needing_tools() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .script_component("parser", &[], "bison && makeinfo")
        .append("parts/recipe-parser.toml", "host = ['bison', 'makeinfo', 'zlib']\n");
    sandbox.script_component("other", &[], "true").append("parts/recipe-other.toml", "host = ['bison', 'libabsent']\n");
    sandbox
}

/// A package manager that notes its arguments and "installs" both tools.
fn add_package_manager(sandbox: &Sandbox, name: &str) -> String {
    let (bin, log) = (sandbox.arg("../bin"), sandbox.arg("../installed"));
    let script = format!(
        "#!/bin/sh\necho \"$*\" >> {log}; echo chatter\nfor tool in bison makeinfo; do ln -sf /bin/true {bin}/$tool; done\n"
    );
    sandbox.write(&format!("../bin/{name}"), script).write("../bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
    sandbox.path_without(&[&["bison", "makeinfo"][..], &PACKAGE_MANAGERS].concat())
}

#[test]
fn all_that_is_missing_is_listed_at_once_with_the_distributions_command() {
    for (manager, command) in [
        ("apt-get", "apt-get install -y --no-install-recommends bison texinfo libabsent-dev\n"),
        ("dnf", "dnf install -y bison texinfo libabsent-devel\n"),
    ] {
        let sandbox = needing_tools();
        let outcome = sandbox.rockwright("build").env("PATH", add_package_manager(&sandbox, manager)).run().exits(1);
        outcome
            .says("    bison (for parser, other)\n    makeinfo (for parser)\n    libabsent (for other)\n")
            .says(command)
            .never_says("zlib");
        assert!(!sandbox.exists("../installed") && !sandbox.exists("build"));
    }
}

#[test]
fn install_deps_prints_its_commands_and_uses_sudo_only_without_root() {
    let sandbox = needing_tools();
    let path = add_package_manager(&sandbox, "dnf");
    let build =
        |args: &str| sandbox.rockwright(&format!("build --install-deps --json {args}")).env("PATH", &path).run();
    build("parser --offline").exits(1).says("does nothing with --offline");
    let sudo = if sandbox.sh("id -u") == "0" { "" } else { "sudo " };
    assert_eq!(
        build("parser").ok().says(&format!("$ {sudo}dnf install -y bison texinfo\n")).outcomes(),
        "parser=built"
    );
    build("parser").ok();
    assert_eq!(sandbox.read("../installed"), "install -y bison texinfo\n");
    build("other").exits(1).says("libabsent (for other)");
}

#[test]
fn a_data_file_is_looked_for_in_each_of_its_places_and_is_an_input_unless_read_at_run_time() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").append("parts/recipe-tool.toml", "host = ['names.ids']\n");
    let (first, second) = (sandbox.arg("../first.ids"), sandbox.arg("../second.ids"));
    let entry = format!("['names.ids']\nfiles = ['{first}', '{second}']\napt = ['names']\ndnf = ['names']\n");
    sandbox.write("features/host-packages.toml", entry);
    sandbox.run("build").exits(1).says("names.ids (for tool)").says(" names\n");
    assert!(sandbox.run("doctor").exits(1).stdout.contains("not found; needed for tool"));
    sandbox.write("../second.ids", "one").build("");
    assert!(sandbox.run("doctor").stdout.contains(&second));
    assert_eq!(sandbox.write("../second.ids", "other").build("").reason("tool"), "the host's names.ids changed");
    sandbox.append("features/host-packages.toml", "read_at_run_time = true\n").build("");
    assert_eq!(sandbox.write("../first.ids", "third").build("").outcomes(), "tool=fresh");
    sandbox.append("features/host-packages.toml", "tool = 'names'\n").run("build").exits(1).says("make two entries");
    sandbox.write("features/host-packages.toml", "x = { files = ['x.ids'] }").run("build").exits(1).says("absolute");
}

#[test]
fn each_library_of_an_entry_counts_as_declared() {
    let sandbox = Sandbox::new();
    let link = "echo 'int main(void) { return 0; }' | cc -xc - -Wl,--no-as-needed -lz -llzma -o $(out)/both";
    sandbox.make_component("tool", &[], &format!("all:\ninstall:\n\t{link}\n"));
    sandbox.append("parts/recipe-tool.toml", "host = ['pair']\n");
    sandbox.write("features/host-packages.toml", "[pair]\nlibrary = 'z'\n").run("build").says("liblzma.so.5");
    sandbox.append("features/host-packages.toml", "also_links = ['lzma']\n").build("").never_says("liblzma");
}

/// A project that imports `runtime` from a base, with a program on it.
pub fn on_a_base() -> Sandbox {
    let sandbox = Sandbox::new();
    let import = "[import]\nlibraries = [{ name = 'runtime', header = 'rt/rt.h', cmake_target = 'rt::rt' }]\n";
    sandbox.component("base", &[], &format!("builder = 'rocm-base'\n{import}"));
    sandbox.component("user", &["base"], "source = { path = 'user' }\nbuilder = 'cmake'\n");
    sandbox.write(
        "parts/user/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(runtime 1.2 REQUIRED)\n\
         add_executable(user user.c)\ntarget_link_libraries(user rt::rt)\ninstall(TARGETS user)\n",
    );
    sandbox.write("parts/user/user.c", "#include <rt/rt.h>\n#include <stdio.h>\nint main(void) { return answer(); }\n");
    sandbox.write("features/sources.toml", "[channels.amd]\nrocm_base = { oldest = '6.2', made_for = '7.0' }\n");
    let places = format!("places = ['{}', '{}']\n", sandbox.arg("../opt"), sandbox.arg("../usr"));
    sandbox.write(
        "features/rocm-base.toml",
        places + "conda = ['runtime=6.3.3']\ndated_by = 'runtime'\nreleases = { '1.5' = '5.2', '1.18' = '7.0' }\n",
    );
    let make_base = "#!/bin/sh\nset -e; mkdir -p \"$1/lib\" \"$1/include/rt\"; cd \"$1/lib\"
        echo 'int answer(void);' > ../include/rt/rt.h; echo '#error leaked' > ../include/stdio.h
        echo 'int inner = 42;' | cc -xc - -shared -fPIC -o libinner.so.3 -Wl,-soname,libinner.so.3
        echo 'extern int inner; int answer(void) { return inner; }' |
          cc -xc - -xnone libinner.so.3 -shared -fPIC -o libruntime.so.$2 -Wl,-soname,libruntime.so.1,-rpath,$PWD
        ln -s libruntime.so.$2 libruntime.so\n";
    sandbox.write("../make-base", make_base);
    sandbox
}

#[test]
fn dist_holds_the_bases_libraries_and_needs_nothing_from_its_prefix() {
    let sandbox = on_a_base();
    sandbox.sh("../make-base ../opt 1.5.0; ../make-base ../usr 1.18.0");
    sandbox
        .build("")
        .says("ROCm base: 7.0 in")
        .says("opt is ROCm 5.2, but channel `amd` needs at least 6.2")
        .never_says("warning");
    assert_eq!(sandbox.build("").outcomes(), "base=fresh user=fresh");
    sandbox.append("../usr/include/rt/rt.h", "\n");
    assert_eq!(sandbox.build("").reason("base"), "the ROCm base changed");
    sandbox.sh("rm -r ../usr ../opt build/work build/parts");
    sandbox.command(sandbox.path(&format!("{DIST}/bin/user"))).env_clear().run().exits(42);
    assert_eq!(sandbox.runpath(&format!("{DIST}/lib/libruntime.so.1")), "$ORIGIN/rocm_base");
}

#[test]
fn licences_come_from_the_package_that_owns_each_imported_library() {
    let sandbox = on_a_base();
    sandbox.edit("../make-base", "-xnone libinner.so.3", "-xnone libinner.so.3 -Wl,--no-as-needed -lz");
    sandbox.sh("../make-base ../usr 1.18.0");
    let record = serde_json::json!({
        "name": "inner", "files": ["lib/libinner.so.3"], "extracted_package_dir": sandbox.path("../pkgs/inner"),
    });
    sandbox.write("../usr/conda-meta/inner-3-0.json", record.to_string());
    sandbox.write("../pkgs/inner/info/licenses/sub/LICENSE", "free").build("base");
    let shipped = |name: &str| sandbox.read(&format!("{DIST}/share/licenses/rocm_base/{name}"));
    assert_eq!(shipped("inner/sub/LICENSE"), "free");
    let index = shipped("INDEX.txt");
    assert!(index.contains("lib/libruntime.so.1: no licence text was found"), "{index}");
    let zlib = index.lines().find_map(|line| line.strip_prefix("lib/rocm_base/libz.so.1: ")).unwrap();
    assert!(sandbox.sh(&format!("cat {DIST}/share/licenses/rocm_base/{zlib}/*")).contains("Mark Adler"));
}

#[test]
fn a_named_base_that_is_too_old_is_an_error_and_one_in_between_a_warning() {
    let sandbox = on_a_base();
    sandbox.sh("../make-base ../old 1.13.60102; ../make-base ../between 1.14.0");
    sandbox.write("../between/.info/version", "6.4.1-83\n");
    sandbox
        .run("build base --rocm-path ../old")
        .exits(1)
        .says("is ROCm 6.1.2, but channel `amd` needs at least 6.2")
        .says("--rocm-path");
    sandbox.run("build base --rocm-path parts").exits(1).says("has no libruntime.so");
    let outcome = sandbox.rockwright("build base").env("ROCM_PATH", "../between").run().ok().says("(from ROCM_PATH)");
    outcome.says("warning: channel `amd` was made for ROCm 7.0, and the base is 6.4.1").says("--rocm-path");
}

#[test]
fn with_no_base_install_deps_makes_the_pinned_environment_once() {
    let sandbox = on_a_base();
    sandbox
        .run("build base")
        .exits(1)
        .says("a ROCm base (none is installed)")
        .says("--rocm-path")
        .says("--install-deps");
    let conda = format!(
        "#!/bin/sh\n{} \"$5\" 1.14.0; mkdir \"$5/conda-meta\"; : > \"$5/conda-meta/runtime-6.3.3-h1_0.json\"\n",
        sandbox.arg("../make-base")
    );
    let path = sandbox.write("../bin/mamba", conda).path_without(&["micromamba", "mamba", "conda"]);
    let build = || {
        sandbox
            .rockwright("build base --install-deps")
            .env("PATH", &path)
            .run()
            .ok()
            .says("6.3.3 in")
            .says("(from conda-forge)")
    };
    build().says("--override-channels --channel conda-forge runtime=6.3.3\n");
    build().never_says("$ ");
}

#[test]
fn without_a_hip_compiler_the_component_is_skipped_unless_it_was_named() {
    let sandbox = Sandbox::new();
    sandbox
        .script_component("plain", &[], "true")
        .script_component("kernels", &[], "true")
        .append("parts/recipe-kernels.toml", "hip = true\n");
    let path = sandbox.path_without(&["hipcc", "amdclang++"]);
    let build = |args: &str| sandbox.rockwright(args).env("PATH", &path).run();
    assert_eq!(build("build --json").ok().says("skipping kernels: no HIP compiler is found").outcomes(), "plain=built");
    build("build kernels").exits(1).says("cannot build kernels: no HIP compiler");
}

#[test]
fn each_gpu_family_gets_its_own_artifact() {
    let sandbox = Sandbox::new();
    sandbox.make_component("kernels", &[], "all:\ninstall:\n\techo '$(args)' | grep -o 'gfx.*' > $(out)/targets\n");
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.append("parts/recipe-kernels.toml", "args = ['@gpu_targets@']\ninstall_under = 'tests/@family@'\n");
    sandbox
        .write("features/gpu-families.toml", "[families]\ngfx9X-all = ['gfx900', 'gfx906']\n")
        .build("--amdgpu-families gfx9x-all,gfx906");
    let content = |family: &str| {
        sandbox.sh(&format!("tar xOf build/artifacts/kernels_run_{family}.tar.zst --wildcards '*/targets'"))
    };
    assert_eq!([content("gfx9X-all"), content("gfx906")], ["gfx900;gfx906", "gfx906"]);
}
