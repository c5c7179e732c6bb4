//! Protocol messages as plain bytes, so that a test can also build wrong ones.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Zero for the untagged packets that open a connection.
    pub tag: u8,
    pub body: Vec<u8>,
}

impl Message {
    pub fn new(tag: u8) -> Self {
        Self { tag, body: Vec::new() }
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.body.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        self.bytes(text).bytes([0])
    }

    pub fn int16(self, value: i16) -> Self {
        self.bytes(value.to_be_bytes())
    }

    pub fn int32(self, value: i32) -> Self {
        self.bytes(value.to_be_bytes())
    }

    pub fn startup(version: i32, parameters: &[(&str, &str)]) -> Self {
        let start = Self::new(0).int32(version);
        parameters
            .iter()
            .fold(start, |message, (name, value)| message.text(name).text(value))
            .text("")
    }

    pub fn query(sql: impl AsRef<[u8]>) -> Self {
        Self::new(b'Q').text(sql)
    }

    pub fn parse(statement: &str, sql: &str, types: &[i32]) -> Self {
        let start = Self::new(b'P').text(statement).text(sql).int16(types.len() as i16);
        types.iter().fold(start, |message, &oid| message.int32(oid))
    }

    /// One format, 0 for text or 1 for binary, serves all parameters and results.
    pub fn bind(portal: &str, statement: &str, format: i16, values: &[Option<&[u8]>]) -> Self {
        let start = Self::new(b'B').text(portal).text(statement).int16(1).int16(format);
        let add = |message: Self, value: &Option<&[u8]>| match value {
            Some(value) => message.int32(value.len() as i32).bytes(value),
            None => message.int32(-1),
        };
        values.iter().fold(start.int16(values.len() as i16), add).int16(1).int16(format)
    }

    /// `kind` is `S` for a statement or `P` for a portal.
    pub fn describe(kind: u8, name: &str) -> Self {
        Self::new(b'D').bytes([kind]).text(name)
    }

    pub fn close(kind: u8, name: &str) -> Self {
        Self::new(b'C').bytes([kind]).text(name)
    }

    pub fn execute(portal: &str, max_rows: i32) -> Self {
        Self::new(b'E').text(portal).int32(max_rows)
    }

    pub fn sync() -> Self {
        Self::new(b'S')
    }

    pub fn flush() -> Self {
        Self::new(b'H')
    }

    pub fn copy_data(data: impl AsRef<[u8]>) -> Self {
        Self::new(b'd').bytes(data)
    }

    pub fn copy_done() -> Self {
        Self::new(b'c')
    }

    pub fn encode(&self) -> Vec<u8> {
        let tag = (self.tag != 0).then_some(self.tag);
        let length = (self.body.len() as i32 + 4).to_be_bytes();
        [tag.as_slice(), &length, &self.body].concat()
    }

    /// The values of a DataRow.
    pub fn values(&self) -> Vec<Option<&[u8]>> {
        let mut fields = Fields(&self.body);
        let value = |fields: &mut Fields<'_>| usize::try_from(fields.int32()).ok();
        (0..fields.int16()).map(|_| value(&mut fields).map(|length| fields.take(length))).collect()
    }

    /// The names and type OIDs of a RowDescription.
    pub fn columns(&self) -> Vec<(String, i32)> {
        let mut fields = Fields(&self.body);
        let count = fields.int16();
        let column = |_| {
            let (name, _origin, oid) = (fields.text(), fields.take(6), fields.int32());
            let _size_modifier_and_format = fields.take(8);
            (name, oid)
        };
        (0..count).map(column).collect()
    }

    /// One field of an ErrorResponse or a NoticeResponse.
    pub fn field(&self, code: u8) -> Option<String> {
        let field =
            self.body.split(|&byte| byte == 0).find(|field| field.first() == Some(&code))?;
        Some(String::from_utf8_lossy(&field[1..]).into_owned())
    }

    /// A reply in a few characters: its tag, and what matters most of its body.
    pub fn summary(&self) -> String {
        let mut fields = Fields(&self.body);
        let detail = match self.tag {
            b'C' => fields.text(),
            b'S' => format!("{}={}", fields.text(), fields.text()),
            b'E' | b'N' => self.field(b'C').unwrap_or_default(),
            b'Z' => self.body.escape_ascii().to_string(),
            b't' => join((0..fields.int16()).map(|_| fields.int32().to_string())),
            b'T' => join(self.columns().iter().map(|(name, oid)| format!("{name}:{oid}"))),
            b'D' => join(
                self.values()
                    .into_iter()
                    .map(|value| value.unwrap_or(b"NULL").escape_ascii().to_string()),
            ),
            _ => return char::from(self.tag).to_string(),
        };
        format!("{}({detail})", char::from(self.tag))
    }
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

/// Reads a reply's body, and panics if the server made it too short.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.0.split_off(..length).expect("a whole message")
    }

    fn int16(&mut self) -> i16 {
        i16::from_be_bytes(self.take(2).try_into().unwrap())
    }

    pub fn int32(&mut self) -> i32 {
        i32::from_be_bytes(self.take(4).try_into().unwrap())
    }

    pub fn text(&mut self) -> String {
        let length = self.0.iter().position(|&byte| byte == 0).expect("a terminated string");
        String::from_utf8_lossy(&self.take(length + 1)[..length]).into_owned()
    }
}
