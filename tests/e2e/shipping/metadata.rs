//! Versions and licences, from recipes into records, trees, releases and bills of materials.

use serde_json::{Value, json};

use super::product;
use crate::support::Sandbox;
use crate::support::projects::DIST;

#[test]
fn a_release_has_its_version_everywhere_and_the_texts_of_static_libraries() {
    let sandbox = product();
    sandbox.build("hello");
    let released = sandbox.build("hello --release 7.1.0rc1").never_says("warning");
    assert_eq!(released.outcomes(), "counter=fresh hello=built words=fresh");
    sandbox.sh("tar xf build/demo-linux-7.1.0rc1.tar.zst; mv demo-7.1.0rc1 r");
    assert_eq!(sandbox.sh("r/bin/hello"), "demo-7.1.0rc1 has 3 words");
    assert_eq!(sandbox.read("r/.info/version"), "7.1.0rc1\n");
    let read = |file: &str| serde_json::from_str::<Value>(&sandbox.read(file)).unwrap();
    assert_eq!(read("r/share/therock/therock_manifest.json")["rocm_package_version"], "7.1.0rc1");
    assert_eq!(read("r/share/sbom/demo.cdx.json")["metadata"]["component"]["version"], "7.1.0rc1");
    assert_eq!(sandbox.read("r/share/licenses/words/contains/counter/COPYING"), "the terms of counter");
    let record = read("build/artifacts/hello_generic.json");
    assert_eq!([&record["version"], &record["license"]], ["0.5", "GPL-3.0-or-later"]);

    sandbox.edit("parts/recipe-words.toml", "license = ", "#").edit("parts/recipe-hello.toml", "'COPYING'", "'LICEN*'");
    sandbox.build("hello --release 1").says("words names no licence").says("hello has no licence text");
}

#[test]
fn licence_texts_go_with_the_code_whatever_the_descriptor_says_and_a_change_of_one_arrives() {
    let sandbox = product();
    sandbox.append("parts/recipe-words.toml", "descriptor = 'words.toml'\n");
    sandbox.write(
        "parts/words.toml",
        "[components.lib.'parts/words/stage']\n[components.dev.'parts/words/stage']\ninclude = 'share/**'\n",
    );
    sandbox.build("words");
    sandbox.write("parts/counter/COPYING", "new terms").build("words");
    assert_eq!(
        sandbox.sh("tar xOf build/artifacts/words_lib_generic.tar.zst --wildcards '*/counter/COPYING'"),
        "new terms"
    );
    assert_eq!(sandbox.read(&format!("{DIST}/share/licenses/words/COPYING")), "the terms of words");
}

#[test]
fn wrong_metadata_is_an_error_before_anything_is_compiled() {
    for (keys, complaint) in [
        ("license = 'GPL'", "is no SPDX expression"),
        ("license = 'NOASSERTION'", "is no SPDX expression"),
        ("license = 'Free for all'", "is no SPDX expression"),
        ("license_files = ['../COPYING']", "must be a path in the source"),
        ("license_files = ['COPYING']", "COPYING is no file; correct `license_files`"),
        ("version = 1.5", "a version is a text in quotes"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.script_component("one", &[], "false").append("parts/recipe-one.toml", keys);
        sandbox.run("build").exits(1).says(complaint);
    }
    let sandbox = Sandbox::new();
    sandbox
        .make_component("one", &[], "all install:\n")
        .append("parts/recipe-one.toml", "license_files = ['configure']");
    sandbox.run("build").exits(1).says("nothing was installed");
}

#[test]
fn the_bill_of_a_selection_and_of_a_prefix_names_pins_patches_and_what_is_linked_in() {
    let sandbox = product();
    let sha256 = sandbox.tarball_for_counter();
    sandbox.build("hello --mirror ../mirror");
    sandbox.run("install hello --dev --from build/artifacts -o ../prefix").ok();
    let bill = sandbox.run("sbom hello").ok().json();
    assert_eq!(sandbox.run("sbom --prefix ../prefix").ok().json()["components"], bill["components"]);

    let [counter, hello, words] = &bill["components"].as_array().unwrap()[..] else { panic!("{bill}") };
    assert_eq!(hello["licenses"], json!([{ "expression": "GPL-3.0-or-later" }]));
    assert_eq!(counter["hashes"], json!([{ "alg": "SHA-256", "content": sha256 }]));
    let purl = format!(
        "pkg:generic/counter@0.7?checksum=sha256:{sha256}&download_url=http:%2F%2F127.0.0.1:9%2Fc.tar&file_name=c.tar"
    );
    assert_eq!(counter["purl"], purl);
    assert!(counter["pedigree"]["patches"][0]["diff"]["url"].as_str().unwrap().ends_with("0001-four.patch"));
    for (user, used) in [(hello, words), (words, counter)] {
        let edge = json!({ "ref": user["bom-ref"], "dependsOn": [used["bom-ref"]] });
        assert!(bill["dependencies"].as_array().unwrap().contains(&edge), "{bill}");
    }
}

impl Sandbox {
    /// Makes `counter` a patched tarball that only `../mirror` has, and gives its hash.
    pub(super) fn tarball_for_counter(&self) -> String {
        let sha256 = self.sh("mkdir ../mirror; mv parts/counter ..; tar cf ../mirror/c.tar -C .. counter; sha256sum < ../mirror/c.tar | cut -c-64");
        let source = format!(
            "[sources.counter.tarball]\nfile = 'c.tar'\nsha256 = '{sha256}'\nurls = ['http://me:secret@127.0.0.1:9/c.tar']\n"
        );
        self.write("features/sources.toml", source).edit(
            "parts/recipe-counter.toml",
            "{ path = 'counter' }",
            "'counter'",
        );
        let patch = "--- a/counter.c\n+++ b/counter.c\n@@ -1 +1 @@\n-int count(void) { return 3; }\n+int count(void) { return 4; }\n";
        self.write("patches/amd/counter/0001-four.patch", patch);
        sha256
    }
}

#[test]
fn every_build_takes_the_licence_files_at_the_top_and_no_link_leads_them_out_of_the_tree() {
    let sandbox = Sandbox::new();
    let build = |name: &str| {
        sandbox.write(&format!("parts/{name}/COPYING"), name);
        format!(
            "[builds.{name}]\nsource = {{ path = '{name}' }}\nbuilder = 'script'\n\
             steps = [{{ copy = '@source@/COPYING', to = 'data/{name}' }}, {{ run = ['ln', '-s', 'data', 'share'] }}]\n"
        )
    };
    sandbox.component(
        "both",
        &[],
        &format!("license = 'MIT'\nlicense_files = ['COPYING']\n{}{}", build("a"), build("b")),
    );
    sandbox.build("--release 1");
    assert_eq!(sandbox.sh("tar xf build/demo-linux-1.tar.zst; cat demo-1/share/licenses/both/*/COPYING"), "ab");
    sandbox.run("package --format deb --version 1 -o ../out").ok();
    sandbox.sh("for deb in ../out/*.deb; do dpkg-deb -x $deb ../root; done; test -s ../root/opt/*-1/share/sbom/*-both.cdx.json");

    sandbox.sh("mkdir ../outside");
    sandbox.edit("parts/recipe-both.toml", "'data', 'share'", &format!("'{}', 'share'", sandbox.arg("../outside")));
    sandbox.run("build").exits(1).says("share is no folder or leads out of the tree");
    assert_eq!(sandbox.sh("ls ../outside"), "");
}

#[test]
fn a_corrected_licence_reaches_a_store_that_has_the_same_archives() {
    let sandbox = product();
    for license in ["MIT OR Apache-2.0", "Zlib"] {
        sandbox.edit("parts/recipe-words.toml", "MIT OR Apache-2.0", license).build("words");
        sandbox.run("push --to ../store").ok();
        sandbox.run("sbom words --from ../store").ok().says(license);
    }
}
