//! Reading from web servers: certificates, proxies, and downloads that are kept, resumed and checked.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::relay::{Relay, Trouble};
use super::{artifacts_in, built};
use crate::support::projects::wait_until;
use crate::support::{Run, Sandbox};

const SERVE: &str = "
import http.server, ssl, sys
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
if sys.argv[1:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
";

/// Python's server, on the project's folder.
pub struct Web {
    process: Child,
    pub port: u16,
}

impl Web {
    pub fn start(sandbox: &Sandbox, certificate_and_key: &[&str]) -> Web {
        let mut command = sandbox.command("python3");
        command.args(["-c", SERVE]).args(certificate_and_key).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Web { process, port }
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn https_needs_a_certificate_that_the_system_trusts() {
    let sandbox = built();
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    sandbox.sh(&format!(
        "cd ..; {new} -subj /CN=authority -keyout ca.key -out ca.pem; {new} -subj /CN=server -keyout key -out cert \
         -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let server = Web::start(&sandbox, &["../cert", "../key"]);
    let install =
        format!("install top --from https://127.0.0.1:{}/build/artifacts --output-dir ../prefix", server.port);
    sandbox.run(&install).exits(1).says("set SSL_CERT_FILE").never_says("trying again");
    sandbox.rockwright(&install).env("SSL_CERT_FILE", sandbox.path("../ca.pem")).run().ok();
    assert_eq!(sandbox.read("../prefix/share/top"), "top");
}

#[test]
fn the_proxy_of_the_scheme_is_used_unless_the_host_is_exempt() {
    let sandbox = built();
    let server = Web::start(&sandbox, &[]);
    let (proxy, closed) = (Relay::to(server.port), "http://127.0.0.1:9");
    let copy = |from: &str| sandbox.rockwright(&format!("copy top --from {from}/build/artifacts --to ../store"));
    copy(closed).env("http_proxy", &proxy.url).env("HTTPS_PROXY", closed).run().ok().says("1 added");
    assert_ne!(proxy.count(&["CONNECT 127.0.0.1:9 "]), 0);
    copy(&format!("http://127.0.0.1:{}", server.port)).env("ALL_PROXY", closed).env("no_proxy", "127.0.0.1").run().ok();
}

#[test]
fn downloads_are_checked_and_kept() {
    let sandbox = built();
    let server = Web::start(&sandbox, &[]);
    let relay = Relay::to(server.port);
    let copy = |to: &str| sandbox.run(&format!("copy base top --from {}/build/artifacts --to ../{to}", relay.url));
    relay.once(&["/top_", ".zst "], Trouble::Answer(200, "", "other bytes".into()));
    copy("a").exits(1).says("the store's copy is damaged");
    relay.once(&["/top_", ".zst "], Trouble::Answer(404, "", String::new()));
    copy("a").exits(1).says(".tar.zst is missing from http://");
    assert!(!sandbox.exists("../a/top_generic.json"));
    copy("a").ok();

    let downloads = relay.count(&[".zst "]);
    copy("b").ok();
    assert_eq!(relay.count(&[".zst "]), downloads);
    sandbox.sh("for file in ../cache/downloads-v1/*/whole/top_*.zst; do echo x > $file; done");
    copy("c").ok();
    assert_eq!(relay.count(&[".zst "]), downloads + 1);
    assert_eq!(artifacts_in(&sandbox, "../c"), artifacts_in(&sandbox, "build/artifacts"));
    copy("d --offline").exits(1).says("--offline is set");
    sandbox.run("cache gc --max-size 0").ok();
    assert_eq!(sandbox.sh("ls ../cache/downloads-v1"), "");
    sandbox
        .run(&format!("copy top --from {}/typo --to ../e", relay.url))
        .exits(1)
        .says("404")
        .says("check the address");
}

#[test]
fn a_kept_record_stays_readable_while_it_is_downloaded_again() {
    let sandbox = built();
    let server = Web::start(&sandbox, &[]);
    let relay = Relay::to(server.port);
    let copy = || sandbox.rockwright(&format!("copy top --from {}/build/artifacts --to ../store -q", relay.url));
    copy().run().ok();
    let record = sandbox.read("build/artifacts/top_generic.json");
    relay.once(&["/top_generic.json"], Trouble::HoldDownload(record.len() as u64));
    let mut second = copy().spawn().unwrap();
    relay.wait_for_held(1);
    let dir = sandbox.sh("dirname $(find ../cache/downloads-v1 -name top_generic.json)");
    wait_until("the download has begun", || sandbox.path(&dir).with_file_name("part").exists());
    assert_eq!(sandbox.sh(&format!("cat {dir}/top_generic.json")), record.trim_end());
    relay.release();
    assert!(second.wait().unwrap().success());
}
