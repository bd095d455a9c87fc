//! A real S3 server on loopback, which checks signatures. curl is the independent client that sets it up and looks in.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, Weak};

use crate::support::projects::wait_until;
use crate::support::{Outcome, REPOSITORY, Run, Sandbox};

pub const KEY_ID: &str = "TESTWRITERKEYID";
pub const SECRET: &str = "test/writer+secret";
/// Anyone may read these buckets.
const PUBLIC: [&str; 7] = [
    "public",
    "therock-ci-artifacts",
    "therock-ci-artifacts-external",
    "therock-nightly-artifacts",
    "therock-dev-artifacts",
    "therock-nightly-tarball",
    "therock-dev-tarball",
];
/// Each has a port for HTTP and one for gRPC.
const SERVICES: [&str; 4] = ["s3", "master", "volume", "filer"];

pub struct Seaweed {
    home: Sandbox,
    ports: Vec<u16>,
    process: Mutex<Option<Child>>,
}

/// Below those that the system hands out, so that nobody takes one while the server is down.
fn free_ports(count: usize) -> Vec<u16> {
    static LAST: Mutex<u16> = Mutex::new(0);
    let mut last = LAST.lock().unwrap();
    let first = if *last == 0 { 20_000 + (std::process::id() % 100) as u16 * 100 } else { *last + 1 };
    let ports: Vec<u16> =
        (first..).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).take(count).collect();
    *last = ports[count - 1];
    ports
}

impl Seaweed {
    /// One server for the tests that run at the same time.
    pub fn shared() -> Arc<Seaweed> {
        static SHARED: Mutex<Weak<Seaweed>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let server = shared.upgrade().unwrap_or_else(|| Arc::new(Seaweed::new()));
        *shared = Arc::downgrade(&server);
        server
    }

    pub fn new() -> Seaweed {
        let server = Seaweed { home: Sandbox::new(), ports: free_ports(2 * SERVICES.len()), process: Mutex::default() };
        let public: Vec<_> = PUBLIC.iter().flat_map(|name| [format!("Read:{name}"), format!("List:{name}")]).collect();
        let identities = serde_json::json!({ "identities": [
            { "name": "writer", "credentials": [{ "accessKey": KEY_ID, "secretKey": SECRET }], "actions": ["Admin"] },
            { "name": "anonymous", "actions": public },
        ]});
        server.home.write("identities.json", identities.to_string()).write("probe", "ready");
        server.start();
        PUBLIC.iter().for_each(|name| drop(server.curl(&["-X", "PUT"], name).ok()));
        server
    }

    /// Returns once the bucket `private` can be written and read.
    pub fn start(&self) {
        let program = Path::new(REPOSITORY).join("target/test-s3/bin/weed");
        assert!(program.exists(), "{} is missing; tests/run installs it", program.display());
        let mut command = self.home.command(program);
        command.args(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none".split(' '),
        );
        command.args(
            "-master.volumeSizeLimitMB=512 -volume.max=100 -volume.minFreeSpace=0 -filer.localSocket=filer".split(' '),
        );
        command.args("-s3 -s3.config=identities.json -s3.port.iceberg=0 -s3.localSocket=s3".split(' '));
        for (service, ports) in SERVICES.iter().zip(self.ports.chunks(2)) {
            command.args([format!("-{service}.port={}", ports[0]), format!("-{service}.port.grpc={}", ports[1])]);
        }
        let log = File::create(self.home.path("log")).unwrap();
        *self.process.lock().unwrap() = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait_until("the S3 server is up", || {
            let ended = self.process.lock().unwrap().as_mut().unwrap().try_wait().unwrap();
            assert!(ended.is_none(), "the S3 server ended:\n{}", self.home.read("log"));
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.curl(&["-X", "PUT"], "private");
            self.curl(&["-T", "probe"], "private/probe").code == Some(0)
        });
    }

    /// With SIGKILL.
    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().unwrap_or_else(|poison| poison.into_inner()).take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
        for (service, ports) in SERVICES.iter().zip(self.ports.chunks(2)) {
            let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{}.sock", ports[1]));
        }
    }

    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// A signed request for `target`, which is `BUCKET[/KEY][?QUERY]`.
    pub fn curl(&self, args: &[&str], target: &str) -> Outcome {
        let mut command = self.home.command("curl");
        command.args(["-fsS", "--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        command.args(["-u", &format!("{KEY_ID}:{SECRET}")]).args(args).arg(format!("{}/{target}", self.url())).run()
    }

    pub fn put(&self, file: &Path, target: &str) {
        self.curl(&["-T", file.to_str().unwrap()], target).ok();
    }

    pub fn has(&self, target: &str) -> bool {
        self.curl(&["-I"], target).code == Some(0)
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Gives `command` the endpoint and the writer's keys.
pub fn signed(mut command: Command, endpoint: &str) -> Command {
    command.env("AWS_ENDPOINT_URL", endpoint).env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
    command
}
