//! Making JSON text from events.

use super::binary::Step;
use super::{Event, Json, Jsonb, Kind, Sink, check_size};
use crate::Result;
use crate::codec::append;
use smallvec::SmallVec;

const INDENT: usize = 4;

/// Where the blanks go. PostgreSQL's functions each have their own habit.
#[derive(Clone, Copy)]
pub struct Layout {
    pub comma: &'static str,
    pub colon: &'static str,
    /// Just inside the brackets.
    pub padding: &'static str,
    /// Whether the others apply below the outermost container too.
    pub is_nested: bool,
    /// Whether each member has its own line.
    pub is_indented: bool,
}

impl Layout {
    pub const COMPACT: Self =
        Self { comma: ",", colon: ":", padding: "", is_nested: false, is_indented: false };
    /// The text form of `jsonb`.
    pub const SPACED: Self = Self { comma: ", ", colon: ": ", is_nested: true, ..Self::COMPACT };
    pub const INDENTED: Self = Self { comma: ",", is_indented: true, ..Self::SPACED };
}

#[derive(Clone)]
pub struct Writer {
    text: Vec<u8>,
    pub layout: Layout,
    /// The brackets that are yet to close.
    open: SmallVec<[u8; 16]>,
    /// Whether the innermost container has a member.
    needs_comma: bool,
    follows_key: bool,
}

impl Writer {
    pub fn new(layout: Layout) -> Self {
        Self::after(Vec::new(), layout)
    }

    /// It appends to `text`.
    pub(crate) fn after(text: Vec<u8>, layout: Layout) -> Self {
        Self { text, layout, open: SmallVec::new(), needs_comma: false, follows_key: false }
    }

    pub fn into_text(self) -> Vec<u8> {
        self.text
    }

    fn layout(&self) -> Layout {
        if self.open.len() <= 1 || self.layout.is_nested { self.layout } else { Layout::COMPACT }
    }

    fn new_line(&mut self) {
        if self.layout.is_indented {
            self.text.push(b'\n');
            self.text.resize(self.text.len() + INDENT * self.open.len(), b' ');
        }
    }

    fn begin_member(&mut self) {
        if !std::mem::take(&mut self.follows_key) && !self.open.is_empty() {
            if self.needs_comma {
                self.text.extend_from_slice(self.layout().comma.as_bytes());
            }
            self.new_line();
        }
        self.needs_comma = true;
    }

    fn verbatim(&mut self, text: &[u8]) {
        self.begin_member();
        self.text.extend_from_slice(text);
    }

    fn string(&mut self, mut text: &[u8]) {
        self.verbatim(b"\"");
        while let Some(at) =
            text.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\')
        {
            self.text.extend_from_slice(&text[..at]);
            match b"\"\\\x08\x0C\n\r\t".iter().position(|&special| special == text[at]) {
                Some(which) => self.text.extend_from_slice(&[b'\\', b"\"\\bfnrt"[which]]),
                None => append(&mut self.text, format_args!("\\u{:04x}", text[at])),
            }
            text = &text[at + 1..];
        }
        self.text.extend_from_slice(text);
        self.text.push(b'"');
    }

    fn key(&mut self, key: &[u8]) {
        self.string(key);
        self.text.extend_from_slice(self.layout().colon.as_bytes());
        self.follows_key = true;
    }

    fn open(&mut self, &[opener, closer]: &[u8; 2]) {
        self.verbatim(&[opener]);
        self.open.push(closer);
        self.text.extend_from_slice(self.layout().padding.as_bytes());
        self.needs_comma = false;
    }

    fn close(&mut self) {
        self.text.extend_from_slice(self.layout().padding.as_bytes());
        let closer = self.open.pop();
        self.new_line();
        self.text.extend(closer);
        self.needs_comma = true;
    }

    fn scalar(&mut self, value: Jsonb<'_>) {
        match value.kind() {
            Kind::String => self.string(value.payload()),
            Kind::Number => {
                self.begin_member();
                value.as_numeric().write_text(&mut self.text);
            }
            Kind::Boolean => self.verbatim(if value.is_true() { b"true" } else { b"false" }),
            _ => self.verbatim(b"null"),
        }
    }

    /// In this writer's layout.
    pub(crate) fn write_binary(&mut self, value: Jsonb<'_>) {
        for step in value.walk() {
            match step {
                Step::Value(value) if value.kind() == Kind::Array => self.open(b"[]"),
                Step::Value(value) if value.kind() == Kind::Object => self.open(b"{}"),
                Step::Value(value) => self.scalar(value),
                Step::Key(key) => self.key(key),
                Step::Close => self.close(),
            }
        }
    }
}

impl Sink for Writer {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Null => self.verbatim(b"null"),
            Event::Boolean(value) => self.verbatim(if value { b"true" } else { b"false" }),
            Event::Number(text) | Event::Value(Json::Text(text)) => self.verbatim(text),
            Event::String(text) => self.string(text),
            Event::Value(Json::Binary(value)) if value.kind().is_scalar() => self.scalar(value),
            Event::Value(Json::Binary(value)) => self.verbatim(&value.to_text(Layout::SPACED)),
            Event::OpenArray => self.open(b"[]"),
            Event::OpenObject => self.open(b"{}"),
            Event::Key(key) => self.key(key),
            Event::Close => self.close(),
        }
        check_size(self.text.len())
    }
}
