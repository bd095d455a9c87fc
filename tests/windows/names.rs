//! Drive letters, backslashes, long and non-ASCII paths, reserved names, and names that differ only in case.

use crate::fixture::Member::Text;
use crate::fixture::{MANIFEST, assert_holds, long_name, with_stores};
use crate::support::{Run, Sandbox};

#[test]
fn a_path_may_be_spelt_in_each_of_windows_ways() {
    let sandbox = with_stores();
    let (store, prefix) = (sandbox.arg("one"), sandbox.arg("p"));
    let spellings: [fn(&str) -> String; 6] = [
        str::to_owned,
        |path| path.replace('\\', "/"),
        str::to_lowercase,
        |path| format!(r"\\?\{path}"),
        |path| path[2..].to_owned(),
        |path| format!(r"{path}\absent\..\"),
    ];
    for spell in spellings {
        sandbox.rockwright("install --from").args([&spell(&store), "--output-dir", &spell(&prefix)]).run().ok();
        assert_holds(&sandbox, "p", "one");
        sandbox.rockwright("uninstall").arg(spell(&prefix)).run().ok();
        assert!(!sandbox.exists("p"), "{}", spell(&prefix));
    }
}

#[test]
fn a_store_and_a_prefix_may_have_spaces_and_any_letters() {
    let sandbox = with_stores();
    let (store, prefix) = ("Mes données/倉庫", "Program Files (x86)/Ünï 🦀");
    sandbox.rockwright("copy core tool --from one --to").arg(store).run().ok();
    sandbox.rockwright("install --from").args([store, "--output-dir", prefix]).run().ok().says("Ünï 🦀");
    assert_holds(&sandbox, prefix, "one");
}

#[test]
fn a_store_and_a_prefix_may_lie_beyond_max_path() {
    let sandbox = with_stores();
    let (store, prefix) = (long_name() + "/store", long_name() + "/p");
    sandbox.run(&format!("copy core tool --from one --to {store}")).ok();
    for (from, version) in [(&*store, "one"), ("two", "two")] {
        sandbox.run(&format!("install --from {from} --output-dir {prefix}")).ok();
        assert_holds(&sandbox, &prefix, version);
    }
}

#[test]
fn long_and_non_ascii_members_are_packed_and_populated() {
    let sandbox = Sandbox::new();
    sandbox.write("demo/artifact_manifest.txt", "s\n").write(&format!("demo/s/{}", long_name()), "long");
    sandbox.write("demo/s/données/日本語 🦀.txt", "wide").run("artifact pack demo -o a.tar.zst").ok();
    sandbox.run("artifact list a.tar.zst").ok().says("s/données/日本語 🦀.txt\t");
    sandbox.run("artifact populate a.tar.zst -o out --flatten").ok();
    assert_eq!(sandbox.files("out"), sandbox.files("demo/s"));
}

#[test]
fn a_member_that_windows_would_take_for_something_else_is_refused() {
    let sandbox = Sandbox::new();
    for name in [r"s/..\..\up", "s/C:/drive", "s/file:stream", "s/aux.c", "s/NUL", "s/dot.", "s/space ", "s/what?"] {
        sandbox.tarball("a.tar.gz", &[MANIFEST, Text("s/fine", ""), Text(name, "x")]);
        sandbox.run("artifact populate a.tar.gz -o out").exits(1).says(&format!("`{name}` is not a valid path"));
        assert_eq!(sandbox.names(""), "a.tar.gz");
    }
}

#[test]
fn members_that_differ_only_in_case_are_refused() {
    let sandbox = Sandbox::new();
    for [a, b] in [["s/Makefile", "s/makefile"], ["s/Doc/a", "s/doc/b"], ["s/Ä", "s/ä"]] {
        sandbox.tarball("a.tar.gz", &[MANIFEST, Text(a, "1"), Text(b, "2")]);
        sandbox.run("artifact populate a.tar.gz -o out").exits(1).says("differs only in case");
        assert!(!sandbox.exists("out"));
    }
}

/// Version one is installed, and `two.tar.gz` spells a file and a folder otherwise.
fn respelled(content: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.tarball("one.tar.gz", &[Text("bin/Tool.exe", "one"), Text("share/Doc/a", "one")]);
    sandbox.tarball("two.tar.gz", &[Text("bin/tool.exe", content), Text("share/doc/a", content)]);
    sandbox.install("--from one.tar.gz").ok();
    sandbox
}

#[test]
fn an_upgrade_may_change_only_the_case_of_a_name() {
    for content in ["one", "two"] {
        let sandbox = respelled(content);
        sandbox.install("--from two.tar.gz").ok();
        assert_eq!(sandbox.names("p"), "bin/tool.exe share/doc/a");
        assert_eq!(sandbox.read("p/bin/tool.exe"), content);
        sandbox.run("verify p").ok();
        sandbox.run("rollback p").ok();
        assert_eq!(sandbox.names("p"), "bin/Tool.exe share/Doc/a");
        sandbox.run("uninstall p").ok();
        assert!(!sandbox.exists("p"));
    }
}

#[test]
fn such_an_upgrade_overwrites_nothing_of_the_users() {
    let sandbox = respelled("two");
    sandbox.write("p/bin/Tool.exe", "edited").write("p/share/Doc/mine", "mine");
    let before = sandbox.files("p");
    sandbox.install("--from two.tar.gz").exits(1).says("bin/Tool.exe").says("share/Doc").says("--force");
    assert_eq!(sandbox.files("p"), before);
    sandbox.install("--from two.tar.gz --force").ok();
    assert_eq!(sandbox.names("p"), "bin/tool.exe share/doc/a");
    assert_eq!(sandbox.names("p/.rockwright/saved-1"), "bin/Tool.exe share/Doc/mine");
}

#[test]
fn two_artifacts_may_not_install_names_that_differ_only_in_case() {
    let sandbox = Sandbox::new();
    for (artifact, name) in [("a", "README"), ("b", "readme")] {
        sandbox.write(&format!("{artifact}/{artifact}_run_generic/artifact_manifest.txt"), "s\n");
        sandbox.write(&format!("{artifact}/{artifact}_run_generic/s/share/{name}"), artifact);
    }
    sandbox.install("a --from a").ok();
    sandbox.install("b --from b --force").exits(1).says("share/README").says("only in case");
    assert_eq!(sandbox.read("p/share/README"), "a");
    sandbox.run("verify p").ok();
}

#[test]
fn two_components_may_not_build_names_that_differ_only_in_case() {
    let sandbox = Sandbox::new();
    sandbox.copied_component("a", &[]).write("parts/a/share/README", "a");
    sandbox.copied_component("b", &[]).write("parts/b/share/readme", "b");
    sandbox.run("build").exits(1).says("share/README").says("only in case");
}

#[test]
fn owns_takes_a_path_with_backslashes_and_in_any_case() {
    let sandbox = crate::fixture::installed();
    for path in [r"p\bin\core.dll", r"P\BIN\Core.DLL", &sandbox.arg("p/bin/core.dll")] {
        sandbox.rockwright("owns").arg(path).run().ok().says("core_lib_generic");
    }
}
