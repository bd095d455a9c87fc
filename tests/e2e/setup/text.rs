//! Names stay text in Mermaid, Markdown, HTML and shell.

use serde_json::json;

use super::example;
use crate::support::{Run, Sandbox};

#[test]
fn the_graph_has_dependencies_families_and_skips() {
    let sandbox = Sandbox::new();
    sandbox.component("end", &[], "source = { path = 'a' }\nbuilder = 'cmake'");
    sandbox.component("app", &["end"], "source = { path = 'a' }\nbuilder = 'cmake'");
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.component("gone", &[], "source = 'gone'\nbuilder = 'cmake'");
    sandbox.write("features/gpu-families.toml", "default = ['a\"]<b>']\nfamilies.'a\"]<b>' = ['gfx90a']");
    sandbox.write("features/sources.toml", "sources.gone.unavailable = \"`no`\\n%%\"");
    let expected = "flowchart LR\n  c0(\"end\")\n  c1[\"app<br>a#34;#93;#60;b#62;\"]\n  c0 --> c1\n";
    assert_eq!(sandbox.run("plan app --graph").ok().stdout, expected);
    sandbox.run("plan --graph").ok().says("s0[\"gone<br>skipped: ").says("#96;no#96;#10;#37;#37;").says("style s0");
}

#[test]
fn a_manifest_diff_keeps_names_out_of_its_markdown() {
    let sandbox = example();
    let entry = json!({
        "submodule_name": "a|<b>&lt;\n# *c*", "submodule_path": "a", "pin_sha": "`|<i>", "patches": ["x`<u>\n.patch"],
    });
    sandbox.write("old.json", r#"{"submodules": []}"#).write("new.json", json!({ "submodules": [entry] }).to_string());
    let report = sandbox.run("manifest diff old.json new.json").ok();
    report.says(r"| a\|\<b\>\&lt; \# \*c\* | added | - | \`\|\<i\> |").says(r"- patch added: x\`\<u\> .patch");
}

#[test]
fn the_timeline_and_the_retry_line_keep_names_as_text() {
    let sandbox = Sandbox::new();
    let name = "<b>&'$(touch ran)";
    sandbox.component("a", &[], "source = 'it'\nbuilder = 'autotools'");
    sandbox.write("../up/configure", "#!/bin/sh\nexit 3\n");
    let hash = sandbox.sh("tar cf ../up.tar -C .. up; sha256sum ../up.tar | cut -c -64");
    let source = format!("file = 'up.tar'\nsha256 = '{hash}'\nurls = ['file://{}']", sandbox.arg("../up.tar"));
    sandbox.write("features/sources.toml", format!("[sources.{name:?}.tarball]\n{source}"));
    sandbox.edit("parts/recipe-a.toml", "'it'", &format!("{name:?}"));

    let failed = sandbox.rockwright("build --timings --configure-arg").arg(format!("X={name}")).run().exits(1);
    let page = sandbox.read("build/timings.html");
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>"), "{page}");
    let retry = failed.stderr.lines().find_map(|line| line.trim().strip_prefix("retry: ")).unwrap();
    assert!(sandbox.sh(&format!("printf '%s\\n' {retry}")).ends_with(&format!("\nX={name}")));
    assert_eq!(sandbox.sh("find .. -name ran"), "");
}
