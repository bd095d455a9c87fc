//! A distcc server on loopback.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use super::Sandbox;
use super::projects::wait_until;

pub struct Distccd {
    child: Child,
    log: std::path::PathBuf,
    /// Its entry in `DISTCC_HOSTS`.
    pub host: String,
}

impl Distccd {
    pub fn start(sandbox: &Sandbox, jobs: usize) -> Distccd {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let log = sandbox.path(&format!("../distccd-{port}.log"));
        let args = format!(
            "--daemon --no-detach --no-fork --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --log-stderr --log-level info"
        );
        let mut command = sandbox.command("distccd");
        command.args(args.split(' ')).stderr(File::create(&log).unwrap());
        let child = command.spawn().expect("distccd is missing; tests/run installs it");
        let server = Distccd { child, log, host: format!("127.0.0.1:{port}/{jobs}") };
        wait_until("distccd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    pub fn compiles(&self) -> usize {
        std::fs::read_to_string(&self.log).unwrap().matches("COMPILE_OK").count()
    }
}

impl Drop for Distccd {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
