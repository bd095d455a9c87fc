//! Tarball sources: downloading, checking, unpacking, and edits to the result.

use crate::fetch_fixture::{Fixture, TARBALL};
use crate::fetch_servers::{Fault, Server};
use crate::support::Run;

const FETCH: &str = "fetch gdb --sources debian";
const DIR: &str = "sources/debian/gdb";

#[test]
fn a_tarball_is_downloaded_once_and_unpacked_with_its_time_stamps() {
    let f = Fixture::new();
    let hash = f.add_tarball();
    f.run(&format!("{FETCH} --offline")).exits(1).says("--offline is set").says("--mirror DIR");
    f.rockwright(FETCH).env("PATH", "").run().ok();
    assert_eq!(f.inside(DIR, "cat version; stat -c %Y main.c"), "1\n1000000000");
    assert_eq!(f.state("gdb --sources debian"), "at pin");
    for damage in ["rm -r sources", "rm sources/debian/gdb/*"] {
        f.sh(damage);
        f.run(&format!("{FETCH} --offline")).ok();
        assert_eq!(f.read("sources/debian/gdb/version"), "1\n");
    }
    assert_eq!(f.web.take_requests(), [TARBALL]);

    f.write(&format!("../cache/tarballs/{hash}/gdb_1.orig.tar.gz"), "rotten").sh("rm -r sources");
    f.run(FETCH).ok();
    assert_eq!(f.web.take_requests(), [TARBALL]);
}

#[test]
fn a_tarball_needs_no_top_folder_and_may_be_bzip2() {
    let f = Fixture::new();
    let old = f.add_tarball();
    let new = f.sh(&format!("tar cjf ../web/{TARBALL} -C ../pack/gdb-1 .; sha256sum ../web/{TARBALL} | cut -c -64"));
    f.edit("features/sources.toml", &old, &new);
    f.run(FETCH).ok();
    assert_eq!(f.inside(DIR, "ls"), "data\nmain.c\nversion");
}

#[test]
fn a_download_resumes_after_a_drop_a_stall_and_a_failed_run() {
    let f = Fixture::new();
    f.add_tarball();
    f.web.inject(&[Fault::Drop(10_000), Fault::Status(503), Fault::Stall(10_000)]);
    f.run(&format!("{FETCH} --retries 0")).exits(1).says("cannot download gdb_1.orig.tar.gz");
    assert!(!f.exists(DIR));
    f.run(&format!("{FETCH} --stall-timeout 1")).ok().says("503").says("stalled");
    let requests = f.web.take_requests();
    assert_eq!(
        [&requests[1], requests.last().unwrap()],
        [&format!("{TARBALL} from 10000"), &format!("{TARBALL} from 20000")]
    );
    assert_eq!(f.read("sources/debian/gdb/version"), "1\n");
}

#[test]
fn a_wrong_tarball_is_refused_and_the_next_address_is_tried() {
    let f = Fixture::new();
    let right = f.add_tarball();
    f.sh(&format!("cp ../web/{TARBALL} ../web/upstream.tar.gz"));
    let wrong = f.pack_tarball("2");
    f.run(FETCH)
        .exits(1)
        .says(&format!("wrong SHA-256: expected {right}, got {wrong}"))
        .says("ROCKWRIGHT_DEBIAN_MIRROR");
    assert!(!f.exists(DIR));
    assert_eq!(f.sh("find ../cache -type f ! -name '*.lock'"), "");

    // The start of the wrong file must not spoil the right one.
    f.append("features/sources.toml", &format!("urls = ['{0}/gone.tar.gz', '{0}/upstream.tar.gz']\n", f.web.url));
    f.web.inject(&[Fault::Drop(10_000)]);
    f.run(&format!("{FETCH} --retries 0")).ok();
    assert_eq!(f.read("sources/debian/gdb/version"), "1\n");
}

#[test]
fn apt_supplies_the_mirror_and_its_proxy_even_without_package_lists() {
    let f = Fixture::new();
    f.add_tarball();
    // Nothing listens at the mirror's address, so only the proxy can serve it.
    f.sh("mkdir -p ../web/127.0.0.1:9/debian ../apt/lists; mv ../web/pool ../web/127.0.0.1:9/debian");
    f.write("../apt/sources.list", "deb http://127.0.0.1:9/debian trixie main\n");
    let (dir, proxy) = (f.arg("../apt"), &f.web.url);
    let settings = format!(
        "Dir::Etc \"{dir}\";\nDir::State \"{dir}\";\nDir::Cache \"{dir}\";\nAcquire::http::Proxy \"{proxy}\";\n"
    );
    f.write("../apt/main.conf", settings);
    let fetch =
        f.rockwright(FETCH).env_remove("ROCKWRIGHT_DEBIAN_MIRROR").env("APT_CONFIG", f.path("../apt/main.conf")).run();
    if std::path::Path::new("/usr/lib/apt/apt-helper").exists() {
        fetch.ok();
        assert_eq!(f.web.take_requests(), [format!("127.0.0.1:9/debian/{TARBALL}")]);
    } else {
        fetch.exits(1).says("apt names no Debian mirror").says("set ROCKWRIGHT_DEBIAN_MIRROR");
    }
}

#[test]
fn a_socks_proxy_carries_a_download_and_resolves_names_if_asked() {
    let f = Fixture::new();
    f.add_tarball();
    let proxy = Server::socks(&f.path("../web"));
    // Nothing listens on this port, so only the proxy can serve it.
    for (scheme, host) in [("socks5:", "127.0.0.1:9"), ("socks5h:", "localhost:9")] {
        f.sh("rm -rf sources ../cache");
        let mut fetch = f.rockwright(FETCH);
        fetch.env("all_proxy", proxy.url.replace("socks5:", scheme));
        fetch.env("ROCKWRIGHT_DEBIAN_MIRROR", format!("http://{host}")).run().ok();
        assert_eq!(proxy.take_requests(), [host, TARBALL]);
        assert_eq!(f.read("sources/debian/gdb/version"), "1\n");
    }
    f.sh("rm -r sources ../cache");
    let closed = f.rockwright(&format!("{FETCH} --retries 0")).env("all_proxy", "socks5://127.0.0.1:9").run();
    closed.exits(1).says("cannot download").never_says("panicked");
}

#[test]
fn edits_stop_a_new_tarball_and_force_saves_them() {
    let f = Fixture::new();
    let old = f.add_tarball();
    f.run(FETCH).ok();
    f.inside(DIR, "echo edit > main.c; echo notes > notes.txt; rm data; chmod +x version");
    f.run(FETCH).ok().says("up to date");
    assert_eq!(f.state("gdb --sources debian"), "modified");

    f.edit("features/sources.toml", &old, &f.pack_tarball("2"));
    let refusal = f.run(FETCH).exits(1).says("changed   main.c").says("changed   data").says("untracked notes.txt");
    refusal.says("changed   version");
    f.run(&format!("{FETCH} --force")).ok().says("saved in sources/.saved/gdb-1");
    assert_eq!(f.sh("cat sources/debian/gdb/version sources/.saved/gdb-1/main.c"), "2\nedit");
}
