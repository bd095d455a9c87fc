//! TheRock's runs and releases, in buckets of its names on a loopback server.

use super::relay::{Relay, Trouble};
use super::seaweed::{Seaweed, signed};
use super::web::Web;
use super::{built, project};
use crate::support::{Outcome, Run, Sandbox};

/// With keys that the server would refuse: public buckets are read without any.
fn install(sandbox: &Sandbox, endpoint: &str, args: &str) -> Outcome {
    install_with_sites(sandbox, endpoint, 9, args)
}

fn install_with_sites(sandbox: &Sandbox, endpoint: &str, port: u16, args: &str) -> Outcome {
    sandbox.sh("rm -rf ../prefix");
    let mut command = signed(sandbox.rockwright(&format!("install {args} --output-dir ../prefix")), endpoint);
    command.env("ROCKWRIGHT_AMD_MIRROR", format!("http://127.0.0.1:{port}"));
    command.env("AWS_SECRET_ACCESS_KEY", "expired").env("ROCKWRIGHT_RETRIES", "0").run()
}

/// Writes `../releases/therock-dist-<name>.tar.gz`, whose file `version` holds `content`.
fn tarball(sandbox: &Sandbox, name: &str, content: &str) -> String {
    let file = format!("therock-dist-{name}.tar.gz");
    sandbox.write("../tree/share/version", content).write("../tree/bin/tool", "tool");
    sandbox.sh(&format!("mkdir -p ../releases; tar -C ../tree -czf ../releases/{file} ."));
    file
}

#[test]
fn a_run_without_records_is_read_from_the_public_buckets() {
    let (server, sandbox) = (Seaweed::shared(), built());
    for file in sandbox.sh("cd build/artifacts; ls *.tar.*").lines() {
        for prefix in [
            "therock-ci-artifacts/11-linux",
            "therock-ci-artifacts-external/me-fork/12-linux",
            "therock-ci-artifacts-external/ROCm-TheRock/13-linux",
            "therock-nightly-artifacts/14-linux",
            "therock-dev-artifacts/15-linux",
        ] {
            server.put(&sandbox.path(&format!("build/artifacts/{file}")), &format!("{prefix}/{file}"));
        }
    }
    server.put(&sandbox.path("parts/top/text"), "therock-ci-artifacts/11-linux/therock_manifest.json");
    for args in [
        "top --run-id 11",
        "top --run-id 12 --run-github-repo me/fork",
        "top --run-id 13",
        "top --run-id 14",
        "top --run-id 15 --run-github-repo ROCm/rockrel",
    ] {
        install(&sandbox, &server.url(), args).ok().never_says("damaged");
        assert_eq!(sandbox.read("../prefix/share/top"), "top");
    }
    install(&sandbox, &server.url(), "top --run-id 12")
        .exits(1)
        .says("run 12 is not found")
        .says("therock-dev-artifacts");
    install(&sandbox, &server.url(), "top --run-id 11 --offline").exits(1).says("--offline is set");
    let build = signed(sandbox.rockwright("build top --run-id 14 --json --build-dir ../other"), &server.url()).run();
    build.ok().says("base: taken from prebuilt artifacts");
    sandbox.build("--run-id 16");
    let sidecar = sandbox.sh("cd build/artifacts; ls top_*.sha256sum");
    sandbox.write("../wrong", "0".repeat(64));
    server.put(&sandbox.path("../wrong"), &format!("therock-ci-artifacts/11-linux/{sidecar}"));
    install(&sandbox, &server.url(), "top --run-id 11").exits(1).says("the store's copy is damaged");
}

#[test]
fn a_release_is_chosen_by_version_date_and_family() {
    let (server, sandbox) = (Seaweed::shared(), project());
    for (bucket, name) in [
        ("nightly-tarball", "linux-gfx94X-dcgpu-7.0.0rc20250801"),
        ("nightly-tarball/v4/tarball", "linux-gfx94X-dcgpu-7.10.0a20260102"),
        ("nightly-tarball/v4/tarball", "linux-gfx94X-dcgpu-7.9.0rc20260101"),
        ("nightly-tarball/v4/tarball", "linux-gfx94X-dcgpu-tests-7.10.0a20260103"),
        ("nightly-tarball/v4/tarball", "linux-multiarch-7.10.0a20260102"),
        ("nightly-tarball/v4/tarball", "windows-multiarch-7.10.0a20260104"),
        ("dev-tarball/v4/tarball", "linux-multiarch-7.10.0.dev0+abc123"),
    ] {
        let file = tarball(&sandbox, name, name);
        server.put(
            &sandbox.path(&format!("../releases/{file}")),
            &format!("therock-{bucket}/{}", file.replace('+', "%2B")),
        );
    }
    let direct = format!(
        "{}/therock-dev-tarball/v4/tarball/therock-dist-linux-multiarch-7.10.0.dev0%2Babc123.tar.gz",
        server.url()
    );
    for (args, expected) in [
        ("--release 7.10.0a20260102", "multiarch-7.10.0a20260102"),
        ("--latest-release --from ../releases --amdgpu-families gfx94X-dcgpu", "gfx94X-dcgpu-7.10.0a20260102"),
        ("--release 7.0.0rc20250801 --amdgpu-families gfx94X-dcgpu", "gfx94X-dcgpu-7.0.0rc20250801"),
        ("--release 7.10.0.dev0+abc123", "multiarch-7.10.0.dev0+abc123"),
        ("--latest-release --from ../releases", "multiarch-7.10.0a20260102"),
        (&format!("--from {direct}"), "multiarch-7.10.0.dev0+abc123"),
    ] {
        install(&sandbox, &server.url(), args).ok();
        assert_eq!(sandbox.read("../prefix/share/version"), format!("linux-{expected}"), "{args}");
    }
    install(&sandbox, &server.url(), "--release 7.9.0rc20260101").exits(1).says("--amdgpu-families:\n  gfx94X-dcgpu");
    install(&sandbox, &server.url(), "--release 1.0a20200101").exits(1).says("the latest is 7.10.0a20260102");
    install(&sandbox, &server.url(), "--release latest").exits(2).says("is no version");
    assert!(!sandbox.exists("../prefix"));
}

#[test]
fn each_kind_of_release_comes_from_its_site_and_the_latest_is_never_stale_in_silence() {
    let (server, sandbox) = (Seaweed::shared(), project());
    let web = Web::start(&sandbox, &[]);
    // The index page is a script's array, as on AMD's sites.
    let publish = |place: &str, version: &str| {
        let file = tarball(&sandbox, &format!("linux-multiarch-{version}"), version);
        let index = format!("<script>const files = [{{\"name\": \"{file}\", \"mtime\": 1.5}}];</script>");
        sandbox.write(&format!("{place}/index.html"), index).sh(&format!("cp ../releases/{file} {place}"));
    };
    let install = |args: &str| install_with_sites(&sandbox, &server.url(), web.port, args);
    let current = |kind: &str| format!("{kind}.repo.amd.com/rocm/core/tarball");
    let frozen = tarball(&sandbox, "linux-multiarch-7.1.0a20251001", "frozen");
    server.put(&sandbox.path(&format!("../releases/{frozen}")), &format!("therock-nightly-tarball/{frozen}"));
    install("--latest-release").exits(1).says("cannot list").says(&current("nightly"));

    let tonight = format!("10.3.0a{}", sandbox.sh("date -u +%Y%m%d"));
    for (place, version) in [
        (current("nightly"), tonight.as_str()),
        (current("stable"), "10.1.0"),
        (current("rc"), "10.2.0rc0"),
        (current("dev"), "10.1.0.dev0+0d83284"),
        ("repo.amd.com/rocm/tarball".to_owned(), "7.12.0"),
        ("rocm.prereleases.amd.com/tarball-multi-arch".to_owned(), "10.0.0rc4"),
    ] {
        publish(&place, version);
        install(&format!("--release {version}")).ok().says(&place).never_says("warning");
        assert_eq!(sandbox.read("../prefix/share/version"), version);
    }
    install("--release 9.9.9").exits(1).says("no release 9.9.9").says("tarball-multi-arch");
    install("--latest-release").ok().never_says("warning");
    assert_eq!(sandbox.read("../prefix/share/version"), tonight);
    publish(&current("nightly"), "7.2.0a20251101");
    install("--latest-release").ok().says("7.2.0a20251101, is more than two weeks old");
}

#[test]
fn a_tarball_without_a_hash_is_resumed_and_kept_only_while_the_server_has_the_same() {
    let (server, sandbox) = (Seaweed::shared(), project());
    let relay = Relay::to(server.port());
    relay.release();
    let publish = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let content: String = (0..100_000).map(|_| random.alphanumeric()).collect();
        server.put(&sandbox.path(&format!("../releases/{}", tarball(&sandbox, "x", &content))), "public/tree.tar.gz");
        content
    };
    let install = || install(&sandbox, &relay.url, "--from s3://public/tree.tar.gz?anonymous");
    let cut_short = || {
        relay.once(&["tree.tar.gz "], Trouble::HoldDownload(30_000));
        install().exits(1).says("cannot download tree.tar.gz");
    };
    let gives = |content: &str| {
        install().ok();
        assert!(sandbox.read("../prefix/share/version") == content);
        (relay.count(&["tree.tar.gz "]), relay.count(&["range: "]))
    };
    let content = publish(1);
    cut_short();
    assert_eq!(gives(&content), (2, 1));
    assert_eq!((gives(&content), relay.count(&["if-none-match"])), ((3, 1), 1));
    publish(2);
    cut_short();
    assert_eq!(gives(&publish(3)), (6, 2));
}
