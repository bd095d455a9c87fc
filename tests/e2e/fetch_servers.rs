//! Loopback servers for git and HTTP that count what they send and misbehave on request.
// The benchmark and the Windows tests use only a part of this module.
#![allow(dead_code)]

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
#[cfg(unix)]
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

/// What happens to one connection.
#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// Closes it after this many bytes.
    Drop(u64),
    /// Falls silent after this many bytes.
    Stall(u64),
    /// HTTP only: answers with this status.
    Status(u16),
}

#[derive(Default)]
struct State {
    faults: Mutex<VecDeque<Fault>>,
    requests: Mutex<Vec<String>>,
    sent: AtomicU64,
    old_protocol: AtomicBool,
    on_stall: Mutex<Option<mpsc::Sender<()>>>,
}

pub struct Server {
    pub url: String,
    state: Arc<State>,
}

impl Server {
    /// Serves the repositories in `dir` over `git://`.
    #[cfg(unix)]
    pub fn git(dir: &Path) -> Server {
        Server::start("git", dir, serve_git)
    }

    /// Serves the files in `dir`, with ranges, and for a folder its `index.html`.
    pub fn http(dir: &Path) -> Server {
        Server::start("http", dir, serve_http)
    }

    /// A SOCKS 5 proxy. It notes the host that it is asked for, and answers in its place with the files in `dir`.
    pub fn socks(dir: &Path) -> Server {
        Server::start("socks5", dir, serve_socks)
    }

    fn start(scheme: &str, dir: &Path, serve: fn(&State, &Path, &TcpStream) -> io::Result<()>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { url: format!("{scheme}://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (state, dir) = (server.state.clone(), PathBuf::from(dir));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, dir) = (state.clone(), dir.clone());
                thread::spawn(move || {
                    let _ = stream.set_nodelay(true).and_then(|()| serve(&state, &dir, &stream));
                    stream.shutdown(Shutdown::Both)
                });
            }
        });
        server
    }

    /// One fault for each of the next connections.
    pub fn inject(&self, faults: &[Fault]) {
        self.state.faults.lock().unwrap().extend(faults);
    }

    /// Speaks git's first protocol, which serves only the tips of branches and tags.
    pub fn refuse_hashes(&self) {
        self.state.old_protocol.store(true, Ordering::SeqCst);
    }

    /// Receives a message when a connection starts to stall.
    pub fn stalls(&self) -> mpsc::Receiver<()> {
        let (sender, receiver) = mpsc::channel();
        *self.state.on_stall.lock().unwrap() = Some(sender);
        receiver
    }

    /// The paths asked for since the last call, each with the start of its range, if any.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.requests.lock().unwrap())
    }

    /// The bytes sent since the last call.
    pub fn take_bytes(&self) -> u64 {
        self.state.sent.swap(0, Ordering::SeqCst)
    }
}

impl State {
    fn begin(&self, request: String) -> Fault {
        self.requests.lock().unwrap().push(request);
        self.faults.lock().unwrap().pop_front().unwrap_or(Fault::None)
    }

    fn send(&self, from: impl Read, mut to: &TcpStream, fault: Fault) -> io::Result<()> {
        let mut from = from.take(if let Fault::Drop(count) | Fault::Stall(count) = fault { count } else { u64::MAX });
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = from.read(&mut buffer)? {
            self.sent.fetch_add(count as u64, Ordering::SeqCst);
            to.write_all(&buffer[..count])?;
        }
        if let Fault::Stall(_) = fault {
            self.on_stall.lock().unwrap().iter().for_each(|sender| _ = sender.send(()));
            io::copy(&mut to, &mut io::sink())?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn serve_git(state: &State, dir: &Path, mut stream: &TcpStream) -> io::Result<()> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut request = vec![0; usize::from_str_radix(str::from_utf8(&length).unwrap(), 16).unwrap() - 4];
    stream.read_exact(&mut request)?;
    let request = String::from_utf8(request).unwrap();
    let path = request.split([' ', '\0']).nth(1).unwrap().trim_start_matches('/');
    let fault = state.begin(path.to_owned());
    let is_modern = request.contains("version=2") && !state.old_protocol.load(Ordering::SeqCst);
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).arg("upload-pack").arg(dir.join(path));
    command.env("GIT_PROTOCOL", if is_modern { "version=2" } else { "version=0" });
    let input = std::os::fd::OwnedFd::from(stream.try_clone()?);
    let mut child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let sent = state.send(child.stdout.take().unwrap(), stream, fault);
    let _ = stream.shutdown(Shutdown::Both);
    child.wait().and(sent)
}

fn serve_socks(state: &State, dir: &Path, mut stream: &TcpStream) -> io::Result<()> {
    let read = move |count: u8| {
        let (mut bytes, mut stream) = (vec![0; count.into()], stream);
        stream.read_exact(&mut bytes).map(|()| bytes)
    };
    let greeting = read(2)?;
    assert!(greeting[0] == 5 && read(greeting[1])?.contains(&0));
    stream.write_all(&[5, 0])?;
    let host = match read(4)?[..] {
        [5, 1, 0, 1] => read(4)?.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        [5, 1, 0, 3] => String::from_utf8(read(read(1)?[0])?).unwrap(),
        ref other => panic!("not a request to connect: {other:?}"),
    };
    state.begin(format!("{host}:{}", u16::from_be_bytes(read(2)?.try_into().unwrap())));
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    serve_http(state, dir, stream)
}

fn serve_http(state: &State, dir: &Path, mut stream: &TcpStream) -> io::Result<()> {
    let head: Vec<String> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    // A proxy is asked for the whole address.
    let path =
        path.strip_prefix("http://").unwrap_or(path).trim_start_matches('/').replace("%5f", "_").replace("%2b", "+");
    let start = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok());
    let fault = state.begin(start.map_or(path.clone(), |start: usize| format!("{path} from {start}")));
    let file = dir.join(path.split('?').next().unwrap_or_default());
    let file = std::fs::read(if file.is_dir() { file.join("index.html") } else { file });
    let (status, header, body) = match (fault, &file, start) {
        (Fault::Status(status), ..) => (status, "WWW-Authenticate: Basic realm=\"test\"\r\n".to_owned(), &[][..]),
        (_, Err(_), _) => (404, String::new(), &[][..]),
        (_, Ok(file), None) => (200, String::new(), &file[..]),
        (_, Ok(file), Some(start)) if start >= file.len() => (416, String::new(), &[][..]),
        (_, Ok(file), Some(start)) => {
            (206, format!("Content-Range: bytes {start}-{}/{}\r\n", file.len() - 1, file.len()), &file[start..])
        }
    };
    write!(stream, "HTTP/1.1 {status} Test\r\n{header}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
    state.send(body, stream, fault)
}
