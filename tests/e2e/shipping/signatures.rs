//! Signed stores and remote caches, with keys that ssh-keygen has made.

use crate::support::{Run, Sandbox};

fn signed_store() -> Sandbox {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.sh("ssh-keygen -q -t ed25519 -N '' -f ../key; ssh-keygen -q -t rsa -b 2048 -N '' -f ../other");
    sandbox.build("");
    sandbox.run("push --to ../store --sign-key ../key").ok();
    sandbox
}

#[test]
fn ssh_keygen_accepts_our_signatures_and_we_accept_its() {
    let sandbox = signed_store();
    for key in ["key", "other"] {
        // As a secret comes out of a CI setting.
        sandbox.sh(&format!(
            "sed 's/$/\\r/' ../{key} | head -c -2 > ../pasted; echo \"us $(cat ../{key}.pub)\" > ../signers"
        ));
        sandbox.run("copy words speak --from ../store --to ../second --sign-key ../pasted").ok();
        sandbox.sh(&format!(
            "cd ../second; ssh-keygen -Y verify -f ../signers -I us -n rockwright -s words_generic.json.sig < words_generic.json
             rm speak_generic.json.sig; ssh-keygen -q -Y sign -f ../{key} -n rockwright speak_generic.json"
        ));
        let install = || sandbox.run(&format!("install --from ../third --trust-key ../signers -o ../{key}-prefix"));
        sandbox.run("copy words speak --from ../second --to ../third").ok();
        if key == "other" {
            // Only a signature that was checked takes the place of another.
            install().exits(1).says("which is not trusted");
            sandbox.run("copy words speak --from ../second --to ../third --trust-key ../signers").ok();
        }
        install().ok();
    }
}

#[test]
fn whatever_is_unsigned_altered_or_swapped_is_refused_and_nothing_changes() {
    let sandbox = signed_store();
    sandbox.run("install words --from ../store --trust-key ../key.pub -o ../prefix").ok();
    sandbox.sh("rm ../prefix/lib/libwords.so");
    let before = sandbox.listing("../prefix");
    let swap = "for end in json json.sig; do mv words_generic.$end x; mv speak_generic.$end words_generic.$end; mv x speak_generic.$end; done";
    for (tampering, complaint) in [
        ("printf x | dd of=words_lib_generic.tar.zst bs=1 seek=200 conv=notrunc", "was altered"),
        ("sed -i s/Release/Belease/ words_generic.json", "does not match its signature"),
        ("sed -i 1s/{/[/ words_generic.json", "no signature holds for a damaged record"),
        (swap, "it describes"),
        ("cp speak_generic.json.sig words_generic.json.sig", "does not match its signature"),
        ("rm words_generic.json.sig", "is not signed"),
        ("rm *.json *.sig", "nothing in it is signed"),
        ("rm words*.sig; ssh-keygen -q -Y sign -f ../other -n rockwright words_generic.json", "which is not trusted"),
        ("rm words*.sig; ssh-keygen -q -Y sign -f ../key -n git words_generic.json", "does not match its signature"),
    ] {
        sandbox.sh(&format!("rm -rf ../bad; cp -a ../store ../bad; cd ../bad; {tampering}"));
        for command in [
            "install --force -o ../prefix",
            "verify ../prefix --repair",
            "install --trust-key ../key.pub -o ../new",
            "build speak --build-dir ../elsewhere --trust-key ../key.pub",
            "package --format deb --version 1 --trust-key ../key.pub -o ../new",
        ] {
            sandbox.run(&format!("{command} --from ../bad")).exits(1).says(complaint);
        }
        assert_eq!(sandbox.listing("../prefix"), before, "{tampering}");
        assert!(!sandbox.exists("../new") && !sandbox.exists("../elsewhere/parts/words/stage/lib"));
    }
    sandbox.run("verify ../prefix --repair").ok();
    sandbox.run("build speak --build-dir ../elsewhere --trust-key ../key.pub --from ../store").ok();
}

#[test]
fn a_prefix_keeps_its_keys_until_it_is_given_others() {
    let sandbox = signed_store();
    sandbox.run("install words --from build/artifacts -o ../prefix").ok();
    sandbox.run("install --from ../store --trust-key ../key.pub --trust-key ../other.pub -o ../prefix").ok();
    sandbox.run("rollback ../prefix").ok();
    sandbox.run("install --from build/artifacts -o ../prefix").exits(1).says("is not signed");
    sandbox.build("--release 1");
    sandbox.run("install --from build/demo-linux-1.tar.zst -o ../prefix").exits(1).says("is not signed");
    sandbox.run("push --to ../store --sign-key ../other").ok().says("2 added");
    sandbox.run("install --from ../store -o ../prefix").ok();
    sandbox.run("install --from ../store --trust-key ../other.pub -o ../prefix").ok();
    sandbox.run("push --to ../store --sign-key ../key").ok();
    sandbox.run("install --from ../store -o ../prefix").exits(1).says("which is not trusted");
    sandbox.run("uninstall ../prefix").ok();
    assert!(!sandbox.exists("../prefix"));
}

#[test]
fn a_cache_entry_that_no_trusted_key_vouches_for_is_built_again_and_a_signer_heals_it() {
    let sandbox = signed_store();
    let elsewhere = |flags: &str| {
        sandbox.sh("rm -rf build ../cache");
        sandbox.build(&format!("words --remote-cache ../remote {flags}"))
    };
    let (wary, signing) = ("--trust-key ../key.pub", "--remote-cache-write --sign-key ../key");
    elsewhere("--remote-cache-write");
    assert_eq!(elsewhere(wary).says("is not signed").outcomes(), "words=built");
    elsewhere(signing);
    assert_eq!(elsewhere(wary).never_says("warning").outcomes(), "words=restored");
    assert_eq!(elsewhere("--trust-key ../other.pub").says("which is not trusted").outcomes(), "words=built");
    sandbox.sh("for entry in ../remote/stages-v1/*.zst; do printf x | dd of=$entry bs=1 seek=99 conv=notrunc; done");
    assert_eq!(elsewhere(wary).says("does not match its signature").outcomes(), "words=built");
    elsewhere(signing);
    assert_eq!(elsewhere(wary).outcomes(), "words=restored");
}

#[test]
fn a_key_that_cannot_be_used_is_an_error_with_its_remedy() {
    let sandbox = signed_store();
    sandbox
        .sh("ssh-keygen -q -t ed25519 -N secret -f ../locked; ssh-keygen -q -t ecdsa -N '' -f ../curve; : > ../empty");
    for (key, complaint) in [
        ("key.pub", "private half"),
        ("locked", "passphrase"),
        ("curve", "only Ed25519 and RSA"),
        ("empty", "ssh-keygen"),
    ] {
        sandbox.run(&format!("push --to ../new --sign-key ../{key}")).exits(1).says(complaint);
    }
    for (key, complaint) in [("key", "public half"), ("curve.pub", "only Ed25519 and RSA"), ("empty", "holds no key")] {
        sandbox
            .rockwright("install --from ../store -o ../new")
            .env("ROCKWRIGHT_TRUST_KEY", format!("../{key}"))
            .run()
            .exits(1)
            .says(complaint);
    }
    assert!(!sandbox.exists("../new"));
}

#[test]
fn nothing_unchecked_takes_effect_in_silence() {
    let sandbox = signed_store();
    sandbox.sh("cp -a ../store ../bad; cd ../bad; sed -i s/Release/Other/ words_generic.json; echo junk > words_generic.json.sig");
    sandbox.run("copy words --from ../bad --to ../store").ok();
    sandbox.run("install --from ../store --trust-key ../key.pub -o ../checked").ok();
    sandbox.sh("cp ../store/words_generic.* ../bad; cd ../bad; rm speak*.sig; sed -i '1a \"build_only\": true,' speak_generic.json");
    sandbox.run("install --from ../bad --trust-key ../key.pub -o ../new").exits(1).says("is not signed");

    sandbox.run("install --from build/artifacts -o ../prefix").ok();
    sandbox.run("uninstall ../prefix speak").ok();
    sandbox.sh("rm ../prefix/.rockwright/previous/retired/*");
    sandbox.run("rollback ../prefix --trust-key ../key.pub").exits(1).says("is not signed");
    sandbox.run("rollback ../prefix").ok();
    sandbox.run("verify ../prefix --trust-key ../key.pub").ok().says("no signature is checked");
    let installed = sandbox.run("install words --from ../store --trust-key ../key.pub -o ../prefix").ok();
    installed.says("not checked against the keys; select them too:\n  speak");
}
