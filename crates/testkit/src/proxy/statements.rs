//! Reads the statements out of what a client sends to Postgres in the clear.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;

/// The startup message opens with this major version. Requests for encryption or a cancellation have another number.
const PROTOCOL: u16 = 3;

/// One execution of a prepared statement, or one simple query, which may hold several commands.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// The `application_name` of its connection, less the suffix that Carteiro removes once it has connected.
    pub application: String,
    pub sql: String,
}

/// What all the clients of one proxy have sent.
#[derive(Default)]
pub struct Sent {
    pub statements: Vec<Statement>,
    pub bytes: usize,
}

pub type Seen = Arc<Mutex<Sent>>;

/// Follows one connection from its first byte.
#[derive(Default)]
pub struct Tap {
    seen: Seen,
    unread: BytesMut,
    /// Known once the startup message has passed.
    application: Option<String>,
    /// The SQL of each, by name.
    prepared: HashMap<String, String>,
    portals: HashMap<String, String>,
}

impl Tap {
    pub fn new(seen: Seen) -> Self {
        Self { seen, ..Self::default() }
    }

    pub fn follow(&mut self, bytes: &[u8]) {
        self.seen.lock().bytes += bytes.len();
        self.unread.extend_from_slice(bytes);
        while let Some(message) = self.next_message() {
            match self.application.clone() {
                None => self.start(&message[4..]),
                Some(application) => {
                    let executed = self.sql_run_by(message[0], &message[5..]);
                    self.seen.lock().statements.extend(executed.map(|sql| Statement { application, sql }));
                }
            }
        }
    }

    /// A message is a byte for its kind, a length that counts itself, and a body. Until the startup it has no kind.
    fn next_message(&mut self) -> Option<BytesMut> {
        let kind_bytes = usize::from(self.application.is_some());
        let length = kind_bytes + self.unread.get(kind_bytes..kind_bytes + 4)?.get_u32().max(4) as usize;
        (self.unread.len() >= length).then(|| self.unread.split_to(length))
    }

    fn start(&mut self, body: &[u8]) {
        if let Some(parameters) = body.get(4..).filter(|_| body.starts_with(&PROTOCOL.to_be_bytes())) {
            let parameters: Vec<_> = texts(parameters).collect();
            let named = parameters.chunks_exact(2).find(|pair| pair[0] == "application_name");
            self.application = Some(named.map(|pair| pair[1].replace(":connecting", "")).unwrap_or_default());
        }
    }

    fn sql_run_by(&mut self, kind: u8, body: &[u8]) -> Option<String> {
        let mut texts = texts(body);
        match kind {
            b'Q' => return texts.next(),
            b'E' => return self.portals.get(&texts.next()?).cloned(),
            b'P' => self.prepared.insert(texts.next()?, texts.next()?),
            b'B' => self.portals.insert(texts.next()?, self.prepared.get(&texts.next()?)?.clone()),
            _ => None,
        };
        None
    }
}

fn texts(body: &[u8]) -> impl Iterator<Item = String> {
    body.split(|&byte| byte == 0).map(|text| String::from_utf8_lossy(text).into_owned())
}
