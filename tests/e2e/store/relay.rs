//! Stands in front of a loopback server, also as a proxy: notes each request, and disturbs those that a test names.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::projects::wait_until;

pub enum Trouble {
    /// Answers in the server's place, with this status, more headers, and body.
    Answer(u16, &'static str, String),
    /// The server does the work, but its answer is lost.
    LoseAnswer,
    /// Holds the request's body after this many bytes, until [`Relay::release`].
    HoldUpload(u64),
    /// Holds the answer after this many bytes until [`Relay::release`], and loses the rest.
    HoldDownload(u64),
}

#[derive(Default)]
struct State {
    troubles: Mutex<Vec<(Vec<String>, Trouble)>>,
    heads: Mutex<Vec<String>>,
    held: AtomicUsize,
    is_released: AtomicBool,
}

pub struct Relay {
    pub url: String,
    state: Arc<State>,
}

pub fn s3_error(status: u16, code: &str, message: &str) -> Trouble {
    Trouble::Answer(status, "", format!("\n <Error><Code>{code}</Code><Message>{message}</Message></Error>"))
}

fn fits(head: &str, signs: &[impl AsRef<str>]) -> bool {
    signs.iter().all(|sign| head.contains(sign.as_ref()))
}

impl Relay {
    pub fn to(port: u16) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || state.serve(&client, port).and(client.shutdown(Shutdown::Both)));
            }
        });
        relay
    }

    /// For the next request whose head holds all of `signs`.
    pub fn once(&self, signs: &[&str], trouble: Trouble) {
        self.state.troubles.lock().unwrap().push((signs.iter().map(ToString::to_string).collect(), trouble));
    }

    /// How many requests so far had all of `signs` in their head.
    pub fn count(&self, signs: &[&str]) -> usize {
        self.state.heads.lock().unwrap().iter().filter(|head| fits(head, signs)).count()
    }

    pub fn heads(&self) -> Vec<String> {
        self.state.heads.lock().unwrap().clone()
    }

    pub fn all_troubles_came(&self) -> bool {
        self.state.troubles.lock().unwrap().is_empty()
    }

    pub fn wait_for_held(&self, count: usize) {
        wait_until("the transfers are under way", || self.state.held.load(Ordering::SeqCst) == count);
    }

    pub fn release(&self) {
        self.state.is_released.store(true, Ordering::SeqCst);
    }
}

impl State {
    fn hold(&self) {
        self.held.fetch_add(1, Ordering::SeqCst);
        wait_until("the transfer is released", || self.is_released.load(Ordering::SeqCst));
    }

    fn read_head(&self, from: &mut impl BufRead) -> String {
        let lines = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: String = lines.map(|line| line + "\r\n").collect();
        self.heads.lock().unwrap().push(head.clone());
        head
    }

    fn serve(&self, mut client: &TcpStream, port: u16) -> io::Result<()> {
        let mut from = BufReader::new(client);
        let mut head = self.read_head(&mut from);
        if head.starts_with("CONNECT") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            head = self.read_head(&mut from);
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = from.take(length.unwrap_or(0));
        let trouble = {
            let mut troubles = self.troubles.lock().unwrap();
            troubles.iter().position(|(signs, _)| fits(&head, signs)).map(|index| troubles.remove(index).1)
        };
        if let Some(Trouble::Answer(status, headers, text)) = &trouble {
            io::copy(&mut body, &mut io::sink())?;
            let length = text.len();
            return write!(
                client,
                "HTTP/1.1 {status} Test\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{text}"
            );
        }
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        server.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes())?;
        if let Some(Trouble::HoldUpload(count)) = trouble {
            io::copy(&mut (&mut body).take(count), &mut server)?;
            self.hold();
        }
        io::copy(&mut body, &mut server)?;
        match trouble {
            Some(Trouble::LoseAnswer) => io::copy(&mut server, &mut io::sink()).map(drop),
            Some(Trouble::HoldDownload(count)) => io::copy(&mut server.take(count), &mut client).map(|_| self.hold()),
            _ => io::copy(&mut server, &mut client).map(drop),
        }
    }
}
