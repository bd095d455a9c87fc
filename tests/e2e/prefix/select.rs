//! What `install` takes from a store, and what it refuses before anything changes.

use super::fixture::{chosen, contents, install, installed, with_stores};
use crate::support::{Run, Sandbox};

#[test]
fn everything_installed_equals_dist_and_needs_no_checkout_or_other_program() {
    let sandbox = with_stores();
    let mut command = sandbox.rockwright("install --from v1 --output-dir p --tests --dev");
    command.env("PATH", "/nonexistent").run().ok().says("runs on glibc 2.");
    assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "dist1"));
    assert_eq!(sandbox.inode("p/bin/say"), sandbox.inode("p/bin/speak"));

    let before = sandbox.listing("p");
    install(&sandbox, "--from v1 --tests --dev").ok().says("is up to date");
    assert_eq!(sandbox.listing("p"), before);
    sandbox.sh("rm p/lib/libcore.so.1");
    install(&sandbox, "--from v1").ok().says("files written: 1, removed: 0");
    assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "dist1"));
}

#[test]
fn selections_bring_their_dependencies_and_only_the_parts_asked_for() {
    let sandbox = with_stores();
    let speak = "core_lib legacy_run speak_run words_lib";
    let cases = [
        ("speak", speak),
        ("speak --tests", "core_lib legacy_run speak_run speak_test words_lib"),
        ("words --dev", "core_dev core_lib words_dev words_lib"),
        ("--base-only", "core_lib legacy_run"),
        ("--debug-tools --without agent --without kernels", speak),
        ("--stage tools -DTHEROCK_ENABLE_AGENT=OFF -DTHEROCK_ENABLE_KERNELS=OFF", speak),
        ("--debug-tools --without words --amdgpu-families gfx110x", "kernels_run_gfx110X-all"),
        ("kernels", "kernels_run_gfx110X-all kernels_run_gfx90a-dcgpu"),
        ("kernels --amdgpu-targets gfx1101", "kernels_run_gfx110X-all"),
        ("kernels --amdgpu-family gfx90a:xnack-", "kernels_run_gfx90a-dcgpu"),
    ];
    for (args, archives) in cases {
        assert_eq!(chosen(&sandbox, &format!("--from v1 {args}")), archives, "{args}");
    }
    install(&sandbox, "--from v1 --debug-tools --without words").ok().says("skipping speak: it needs words");
    install(&sandbox, "--from v1 speak --without core").exits(1).says("cannot install speak: it needs core");
    install(&sandbox, "--from v1 kernels --amdgpu-targets gfx942").exits(1).says("kernels for gfx942 (it has gfx110X");
    install(&sandbox, "--from v1 --amdgpu-targets gfx1l00").exits(2).says("unknown GPU family");
    install(&sandbox, "speak").exits(2).says("--from");
}

#[test]
fn what_the_store_lacks_is_named_and_nothing_changes() {
    let sandbox = installed();
    sandbox.write("p/notes.txt", "mine");
    let before = sandbox.listing("p");
    let refused = |args: &str, message: &str| {
        install(&sandbox, args).exits(1).says(message);
        assert_eq!(sandbox.listing("p"), before, "{args}");
        sandbox.run(&format!("install --output-dir new/deep {args}")).exits(1).says(message);
        assert!(!sandbox.exists("new"));
    };
    refused("--from v2 spaek", "has no artifact of spaek\n  unknown component `spaek`; did you mean `speak`?");
    refused("--from nowhere", "nowhere");
    refused("--from dist1", "holds no artifacts");
    install(&sandbox, "--from v2 speak --platform windows").exits(1).says("give each platform its own prefix");
    sandbox.run("install --from v2 speak --platform windows -o new").exits(1).says("has no build of it for Windows");
    sandbox.sh("cp v1/speak_run_generic.tar.zst v2");
    refused("--from v2 speak", "speak_run_generic.tar.zst: its SHA-256 checksum is");
    sandbox.sh("rm v2/words_lib_generic.tar.zst");
    refused("--from v2 speak", "words_lib_generic.tar.zst, which the record of words lists");
    sandbox.sh("rm v2/core_*");
    refused("--from v2 --debug-tools", "core, which words needs");
}

#[test]
fn a_dependency_that_is_installed_need_not_be_in_the_store() {
    let sandbox = installed();
    sandbox.sh("mkdir few; cp v1/agent_* few");
    install(&sandbox, "--from few").ok().says("install agent");
    sandbox.run("verify p").ok();
}

#[test]
fn a_library_that_the_machine_lacks_is_named_with_its_package_even_in_a_dry_run() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir ../host; echo 'int rare;' | cc -xc - -shared -o ../host/librare.so.3 -Wl,-soname,librare.so.3
        ln -s librare.so.3 ../host/librare.so");
    let rules = "tool: tool.c\n\t$(CC) $(LDFLAGS) -o $@ $< -lrare\ninstall:\n\tinstall -D tool $(out)/bin/tool\n";
    sandbox.make_component("tool", &[], rules).append("parts/recipe-tool.toml", "host = ['librare', 'make']\n");
    sandbox.write("parts/tool/tool.c", "extern int rare;\nint main(void) { return rare; }\n");
    let flags = format!("-L{} -Wl,--no-as-needed", sandbox.arg("../host"));
    sandbox.rockwright("build").env("LDFLAGS", flags).run().ok();

    for args in ["--dry-run", ""] {
        let outcome = install(&sandbox, &format!("--from build/artifacts {args}")).exits(1);
        outcome.says("librare.so.3 (for tool)").says("apt-get install librare3").never_says("-dev");
        assert!(!sandbox.exists("p"));
    }
    install(&sandbox, "--from build/artifacts --force").ok().says("warning: installing despite");
    let outcome = sandbox.run("verify p").exits(1).says("apt-get install librare3");
    outcome.says("unresolved-library: bin/tool of tool needs librare.so.3");
    sandbox.rockwright("verify p").env("LD_LIBRARY_PATH", sandbox.path("../host")).run().ok();
}

#[test]
fn builds_that_were_not_made_for_each_other_are_mixed_only_by_force() {
    let sandbox = installed();
    install(&sandbox, "agent --from v1").ok();
    let before = sandbox.listing("p");
    install(&sandbox, "speak --from v2").exits(1).says("agent was built against words").says("--force");
    assert_eq!(sandbox.listing("p"), before);

    install(&sandbox, "core --from v2 --force").ok().says("warning: installing despite");
    let outcome = sandbox.run("verify p").exits(1).says("mixed: words was built against core");
    outcome.says("unresolved-version: lib/libwords.so.1 of words needs core_1 of libcore.so.1");
    install(&sandbox, "speak agent --from v2").ok();
    sandbox.run("verify p").ok();
}
