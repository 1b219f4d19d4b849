//! Serves `/metrics`. One thread polls all connections and blocks on none, so a slow, idle or
//! malformed client costs only its own.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::model::Failure;
use crate::session::outputs::notices::Notifier;

/// The time for a whole exchange. It is also Prometheus's default time-out.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A further connection replaces the oldest, so idle ones cannot lock a scraper out.
const MOST_CONNECTIONS: usize = 64;
const LONGEST_REQUEST: usize = 8 << 10;
const RETRY_EVERY: Duration = Duration::from_secs(2);

type Page = Mutex<Arc<str>>;

/// Its thread ends soon after it is dropped.
pub struct Server {
    page: Arc<Page>,
}

impl Server {
    /// If the address cannot be had, the error says why, and the thread keeps trying.
    pub fn start(address: SocketAddr, mut notifier: Notifier) -> (Self, Result<(), Failure>) {
        let page = Arc::new(Page::default());
        let mut listener = listen(address, &mut notifier);
        let bound = listener.as_ref().map(drop).map_err(Failure::clone);
        let shared = Arc::downgrade(&page);
        let spawned = thread::Builder::new().name("metrics-http".to_owned()).spawn(move || {
            while listener.is_err() && shared.strong_count() > 0 {
                thread::sleep(RETRY_EVERY);
                listener = listen(address, &mut notifier);
            }
            listener.iter().for_each(|listener| serve(listener, &shared));
        });
        let started = spawned.map(drop).map_err(|error| cannot_listen(address, &error));
        (Self { page }, bound.and(started))
    }

    pub fn publish(&self, text: Arc<str>) {
        *self.page.lock().unwrap_or_else(PoisonError::into_inner) = text;
    }
}

fn listen(address: SocketAddr, notifier: &mut Notifier) -> Result<TcpListener, Failure> {
    let listener = TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        notifier.news(format!("metrics are at http://{}/metrics", listener.local_addr()?));
        Ok(listener)
    });
    let listener = listener.map_err(|error| cannot_listen(address, &error));
    listener.inspect_err(|failure| notifier.trouble(failure.message.clone()))
}

fn cannot_listen(address: SocketAddr, error: &io::Error) -> Failure {
    let cause = match error.kind() {
        ErrorKind::AddrInUse => "the port is in use".to_owned(),
        _ => error.to_string(),
    };
    Failure::output(format!(
        "cannot serve metrics on {address}: {cause}. Give --metrics-listen another port or address"
    ))
}

fn serve(listener: &TcpListener, page: &Weak<Page>) {
    let mut connections: VecDeque<Connection> = VecDeque::new();
    loop {
        let mut waiting: Vec<_> = connections.iter().map(Connection::awaited).collect();
        waiting.push(PollFd::new(listener, PollFlags::IN));
        // The time-out is for the time limits and for the end. A signal merely ends the wait early.
        let _ = poll(&mut waiting, Some(&Timespec { tv_sec: 2, tv_nsec: 0 }));
        let Some(page) = page.upgrade() else { return };
        let text = Arc::clone(&page.lock().unwrap_or_else(PoisonError::into_inner));
        connections.retain_mut(|connection| {
            let blocked =
                connection.advance(&text).is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
            blocked && connection.opened.elapsed() < TIME_LIMIT
        });
        match listener.accept() {
            Ok((stream, _)) => connections.extend(Connection::new(stream)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // Out of file descriptors, the listener stays readable and the loop would spin.
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
        if connections.len() > MOST_CONNECTIONS {
            connections.pop_front();
        }
    }
}

struct Connection {
    stream: TcpStream,
    opened: Instant,
    request: Vec<u8>,
    response: Option<Response>,
}

struct Response {
    head: String,
    /// Shared with the other connections, so that slow readers hold little memory.
    body: Arc<str>,
    sent: usize,
}

impl Connection {
    fn new(stream: TcpStream) -> Option<Self> {
        stream.set_nonblocking(true).ok()?;
        Some(Self { stream, opened: Instant::now(), request: Vec::new(), response: None })
    }

    fn awaited(&self) -> PollFd<'_> {
        let flags = if self.response.is_some() { PollFlags::OUT } else { PollFlags::IN };
        PollFd::new(&self.stream, flags)
    }

    /// Goes as far as it can without waiting. Only `WouldBlock` means that more is to come.
    fn advance(&mut self, page: &Arc<str>) -> io::Result<()> {
        let response = loop {
            if let Some(response) = &mut self.response {
                break response;
            }
            let mut bytes = [0; 2048];
            match self.stream.read(&mut bytes)? {
                0 => return Ok(()),
                count => self.request.extend(&bytes[..count]),
            }
            self.response = respond(&self.request, page);
        };
        loop {
            let rest = match response.sent.checked_sub(response.head.len()) {
                None => &response.head.as_bytes()[response.sent..],
                Some(sent) => &response.body.as_bytes()[sent..],
            };
            match self.stream.write(rest)? {
                0 => return Ok(()),
                count => response.sent += count,
            }
        }
    }
}

/// `None` while the request is incomplete.
fn respond(request: &[u8], page: &Arc<str>) -> Option<Response> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    let complete = match parsed.parse(request) {
        Ok(status) if status.is_partial() && request.len() < LONGEST_REQUEST => return None,
        status => status.is_ok_and(|status| status.is_complete()),
    };
    let path = parsed.path.and_then(|path| path.split('?').next());
    let (status, body) = match (parsed.method, path) {
        _ if !complete => ("400 Bad Request", "The request is malformed or too long.\n".into()),
        (Some("GET" | "HEAD"), Some("/metrics")) => ("200 OK", Arc::clone(page)),
        (Some("GET" | "HEAD"), _) => ("404 Not Found", "The metrics are at /metrics.\n".into()),
        _ => ("405 Method Not Allowed", "Use GET.\n".into()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let body = if parsed.method == Some("HEAD") { Arc::default() } else { body };
    Some(Response { head, body, sent: 0 })
}
