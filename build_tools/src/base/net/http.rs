//! One HTTP exchange, which silence or an interrupt ends.
//!
//! ureq can limit a whole transfer but not a pause in it, so a thread talks to the server and the caller keeps watch.

use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use anyhow::{Result, ensure};
use ureq::http::{HeaderMap, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, SendBody};

use super::{FailureKind, RetryPolicy, StallWatch};
use crate::base::{archive, process, size};

/// The most that an answer read into memory may hold.
const LARGEST_TEXT: usize = 64 << 20;

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    // ring lacks post-quantum key exchange, but compiles far faster than aws-lc.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false);
    config.max_idle_connections(32).max_idle_connections_per_host(16).build().new_agent()
});

pub(crate) type Header = (&'static str, String);

#[derive(Clone)]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub headers: Vec<Header>,
    pub body: Arc<Vec<u8>>,
    pub follows_redirects: bool,
}

pub struct Response {
    pub status: u16,
    headers: HeaderMap,
    exchange: Exchange,
}

enum Event {
    Head(u16, HeaderMap),
    Data(Vec<u8>),
    End,
}

struct Exchange {
    events: Receiver<Result<Event>>,
    sent: Arc<AtomicUsize>,
    retry_policy: RetryPolicy,
    /// It tidies up after an interrupt, so only a second one ends it.
    is_cleanup: bool,
}

/// A request's body, which counts what the connection has taken.
struct Upload {
    bytes: Arc<Vec<u8>>,
    sent: Arc<AtomicUsize>,
}

impl Read for Upload {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let count = (&self.bytes[self.sent.load(Ordering::Relaxed)..]).read(room)?;
        self.sent.fetch_add(count, Ordering::Relaxed);
        Ok(count)
    }
}

/// The header that asks for the rest of a file, if we have its start.
pub fn range_from(offset: u64) -> Option<Header> {
    (offset > 0).then(|| ("range", format!("bytes={offset}-")))
}

impl Request {
    pub fn get(url: impl Into<String>, headers: impl IntoIterator<Item = Header>) -> Request {
        let headers = headers.into_iter().collect();
        Request { method: "GET", url: url.into(), headers, body: Arc::default(), follows_redirects: true }
    }

    /// One attempt. Any status is an answer.
    pub fn send(self, retry_policy: RetryPolicy) -> Result<Response> {
        let (sender, events) = mpsc::sync_channel(16);
        let exchange = Exchange { events, sent: Arc::default(), retry_policy, is_cleanup: self.method == "DELETE" };
        let sent = Arc::clone(&exchange.sent);
        std::thread::Builder::new().spawn(move || {
            let end = self.talk(sent, &sender);
            sender.send(end.map(|()| Event::End)).is_ok()
        })?;
        match exchange.next()? {
            Event::Head(status, headers) => Ok(Response { status, headers, exchange }),
            _ => Err(FailureKind::Passing.error("the server gave no answer")),
        }
    }

    /// Stops early when nobody listens any more.
    fn talk(self, sent: Arc<AtomicUsize>, events: &SyncSender<Result<Event>>) -> Result<()> {
        let head = ureq::http::Request::builder().method(self.method).uri(&self.url);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
        let request = match self.method {
            "PUT" | "POST" => head
                .header("content-length", self.body.len())
                .body(SendBody::from_owned_reader(Upload { bytes: self.body, sent })),
            _ => head.body(SendBody::none()),
        };
        let request = request.map_err(|error| failure(error.into()))?;
        let (proxy, redirects) = (proxy_for(request.uri())?, if self.follows_redirects { 10 } else { 0 });
        let request = AGENT.configure_request(request).proxy(proxy).max_redirects(redirects).build();
        let (head, body) = AGENT.run(request).map_err(failure)?.into_parts();
        let (mut event, mut body) = (Event::Head(head.status.as_u16(), head.headers), body.into_reader());
        let mut buffer = vec![0; 128 << 10];
        while events.send(Ok(event)).is_ok() {
            match body.read(&mut buffer).map_err(|error| FailureKind::Passing.error(error))? {
                0 => break,
                count => event = Event::Data(buffer[..count].to_vec()),
            }
        }
        Ok(())
    }
}

/// As curl chooses it. Left alone, ureq takes the first variable that is set, whatever the scheme.
fn proxy_for(uri: &Uri) -> Result<Option<Proxy>> {
    if Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(uri)) {
        return Ok(None);
    }
    let names = [uri.scheme_str().unwrap_or("http"), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut names = names.iter().flat_map(|name| [name.clone(), name.to_uppercase()]);
    let set = names.find_map(|name| Some((std::env::var(&name).ok().filter(|it| !it.is_empty())?, name)));
    // The value may hold a password.
    let wrong = |name| {
        FailureKind::Final
            .error(format!("{name} holds no proxy's address; write http://HOST:PORT or socks5h://HOST:PORT"))
    };
    set.map(|(address, name)| Proxy::new(&address).map_err(|_| wrong(name))).transpose()
}

fn failure(error: ureq::Error) -> anyhow::Error {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => FailureKind::Final.error("not an http, https or file address"),
        error if error.to_string().contains("certificate") => FailureKind::Final
            .error(format!("{error}; add its authority to the system's certificates, or set SSL_CERT_FILE")),
        error => FailureKind::Passing.error(error),
    }
}

impl Exchange {
    fn next(&self) -> Result<Event> {
        let mut stall = StallWatch::new(self.retry_policy);
        loop {
            if !self.is_cleanup {
                process::check_interrupt()?;
            }
            stall.see(self.sent.load(Ordering::Relaxed))?;
            match self.events.recv_timeout(Duration::from_millis(100)) {
                Ok(event) => return event,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(FailureKind::Passing.error("the transfer broke off")),
            }
        }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The status in words, and whether it is worth another attempt.
    pub fn verdict(&self) -> (FailureKind, String) {
        let kind = match self.status {
            401 | 403 => FailureKind::Login,
            408 | 429 | 500 | 502.. => FailureKind::Passing,
            _ => FailureKind::Final,
        };
        let reason = StatusCode::from_u16(self.status).ok().and_then(|it| it.canonical_reason()).unwrap_or_default();
        (kind, format!("the server answered {} {reason}", self.status).trim_end().to_owned())
    }

    pub fn refusal(&self) -> anyhow::Error {
        let (kind, text) = self.verdict();
        kind.error(text)
    }

    /// Hands the body over piece by piece. It can be read once.
    pub fn read(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while let Event::Data(bytes) = self.exchange.next()? {
            take(&bytes)?;
        }
        Ok(())
    }

    pub fn text(&self) -> Result<String> {
        let mut body = Vec::new();
        self.read(|bytes| {
            ensure!(body.len() < LARGEST_TEXT, "the server's answer is too long for a listing");
            body.extend(bytes);
            Ok(())
        })?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// Continues `part` with the answer to [`range_from`], or starts it again if the server sends the whole file.
    pub fn save(&self, part: &Path, progress: impl Fn(&str)) -> Result<()> {
        let write_error = |error| archive::write_error(part.display(), error);
        let opened =
            if self.status == 206 { File::options().create(true).append(true).open(part) } else { File::create(part) };
        let mut file = opened.map_err(write_error)?;
        let mut received = file.metadata()?.len();
        self.read(|bytes| {
            file.write_all(bytes).map_err(write_error)?;
            received += bytes.len() as u64;
            progress(&size::text(received));
            Ok(())
        })
    }
}
