//! Records that were damaged, edited or made unreadable, in a prefix or a store.

use std::collections::BTreeMap;

use build_tools::files;
use build_tools::tree::Entry;

use super::fixture::{install, installed, unprivileged, with_stores};

const SUMMARY: &str = "p/.rockwright/current/installed.json";

#[test]
fn a_damaged_record_is_written_anew_and_a_later_one_is_left_alone() {
    let sandbox = with_stores();
    for file in ["installed.json", "files"] {
        install(&sandbox, "speak --from v1").ok();
        sandbox.write(&format!("p/.rockwright/current/{file}"), "");
        sandbox.run("verify p").exits(1).says(&format!("is damaged: `{file}`")).says("run `install` again");
        install(&sandbox, "speak --from v1").ok().says("is damaged").says("taken over, because they were there");
        sandbox.run("verify p").ok();
    }
    sandbox.edit(SUMMARY, "\"format\": 1", "\"format\": 3");
    let before = sandbox.listing("p");
    for args in ["verify p", "uninstall p", "install --from v2 --output-dir p"] {
        sandbox.run(args).exits(1).says("upgrade Rockwright");
    }
    assert_eq!(sandbox.listing("p"), before);
}

#[test]
fn records_as_an_editor_saves_them_are_read_and_a_slip_is_named() {
    let sandbox = installed();
    for file in [SUMMARY, "v1/words_generic.json"] {
        sandbox.write(file, format!("\u{feff}{}", sandbox.read(file).trim_end().replace('\n', "\r\n")));
    }
    install(&sandbox, "speak --from v1").ok().says("is up to date").never_says("warning");

    let text = sandbox.read("v1/words_generic.json");
    let slips = [
        ("\"generic\",", "\"generic\",,", "at line 4"),
        ("\"group\"", "\"grop\"", "missing field `group`"),
        ("\"words\",", "\"Words\",", "it describes \"Words\""),
        ("words_dev_generic", "words_lib_generic", "lists words_lib_generic.tar.zst twice"),
        ("words_lib_generic", "../v2/words_lib_generic", "names a file outside its store"),
    ];
    for (old, new, message) in slips {
        sandbox.write("v1/words_generic.json", &text).edit("v1/words_generic.json", old, new);
        sandbox.run("install speak --from v1 --output-dir q").exits(1).says(message);
    }
}

#[test]
fn an_edited_summary_never_gives_files_to_another_artifact() {
    let sandbox = installed();
    let mut summary: serde_json::Value = serde_json::from_str(&sandbox.read(SUMMARY)).unwrap();
    summary["artifacts"].as_array_mut().unwrap().reverse();
    sandbox.write(SUMMARY, summary.to_string());
    sandbox.run("owns p/bin/speak").ok().says("bin/speak: speak");
    sandbox.edit(SUMMARY, "\"name\":\"words\"", "\"name\":\"wards\"");
    sandbox.run("verify p").exits(1).says("list different archives");
}

#[test]
fn a_name_that_leads_out_of_the_prefix_is_never_followed() {
    let sandbox = installed();
    sandbox.write("outside/keep", "").sh("ln -s keep outside/link; ln -s ../outside p/way");
    let path = sandbox.path("p/.rockwright/current/files");
    let lists: BTreeMap<String, BTreeMap<String, Entry>> = files::read_packed(&path, 1).unwrap().unwrap();
    for name in ["../outside/link", &sandbox.arg("outside/link"), "way/link", ".rockwright"] {
        let mut lists = lists.clone();
        lists.first_entry().unwrap().get_mut().insert(name.to_owned(), Entry::Symlink("keep".into()));
        files::write_packed(&path, 1, &lists).unwrap();
        for args in ["uninstall p", "verify p --repair"] {
            sandbox.run(args).exits(1).says("is no place for an installed file");
        }
    }
    assert!(sandbox.exists("outside/link"));
}

#[test]
fn what_we_may_not_read_or_write_is_called_that() {
    let sandbox = installed();
    let before = sandbox.listing("p");
    for name in ["p", "p/.rockwright/current", "p/.rockwright/current/files"] {
        let mode = sandbox.sh(&format!("stat -c %a {name}; chmod 0 {name}"));
        for args in ["verify p", "install speak --from v2 --output-dir p"] {
            unprivileged(&sandbox, args).exits(1).says("Permission denied").never_says("damaged");
        }
        sandbox.sh(&format!("chmod {mode} {name}"));
    }
    sandbox.sh("chmod a-w p/share/speak");
    for args in ["install speak --from v2 --output-dir p", "uninstall p"] {
        unprivileged(&sandbox, args).exits(1).says("p/share/speak/").says("make its folder writable");
    }
    sandbox.sh("chmod u+w p/share/speak");
    assert_eq!(sandbox.listing("p"), before);
    sandbox.sh("find p/bin p/lib p/share -type f -exec chmod a-w {} +");
    for args in ["install speak --from v2 --output-dir p", "rollback p", "verify p", "uninstall p"] {
        unprivileged(&sandbox, args).ok();
    }
    assert!(!sandbox.exists("p"));
}
