//! Installing and repairing from a web server.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::fixture::{contents, install, with_stores};

/// Serves the current folder on loopback until its input closes.
const SERVER: &str = "import http.server as h, sys, threading
server = h.ThreadingHTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()";

#[test]
fn a_prefix_remembers_its_server_and_a_dry_run_downloads_no_archive() {
    let sandbox = with_stores();
    let log = std::fs::File::create(sandbox.path("requests")).unwrap();
    let mut command = sandbox.command("python3");
    let mut server =
        command.args(["-c", SERVER]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}");

    install(&sandbox, &format!("--from {url}/v1 --dry-run")).ok();
    let requests = sandbox.read("requests");
    assert!(requests.contains(".json") && !requests.contains(".tar"), "{requests}");
    install(&sandbox, &format!("--from {url}/v1 --tests --dev")).ok();
    sandbox.sh("rm -r p/lib ../cache");
    sandbox.run("verify p --repair").ok();
    assert_eq!(contents(&sandbox, "p"), contents(&sandbox, "dist1"));

    // Without records, the checksum files count.
    sandbox.sh("rm v2/*.json; cp v1/core_lib_generic.tar.zst v2");
    sandbox.run(&format!("install legacy --from {url}/v2 -o bare")).ok();
    sandbox.sh("rm -r ../cache");
    sandbox.run(&format!("install core --from {url}/v2 -o bare")).exits(1).says("core_lib_generic.tar.zst");
    assert!(!sandbox.exists("bare/lib"));
    server.wait().unwrap();
}
