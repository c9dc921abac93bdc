//! The grammar of an address. It knows no option by name.

use super::AddressError;

/// Parsing recurses once for each map or list within another.
const MAX_DEPTH: usize = 32;

pub struct Parts {
    pub name: String,
    pub subject: Option<String>,
    pub options: Vec<Pair>,
}

pub struct Pair {
    pub key: Located<String>,
    pub value: Located<Value>,
}

pub struct Located<T> {
    pub column: usize,
    pub item: T,
}

pub enum Value {
    /// A number, a bare word or a quoted string.
    Text(String),
    Map(Vec<Pair>),
    /// No option takes one, so its items are only checked.
    List,
}

type Parsed<T> = Result<T, AddressError>;

pub fn parse(text: &str) -> Parsed<Parts> {
    let mut parser = Parser { characters: text.chars().collect(), at: 0 };
    let name = parser.text(|next| matches!(next, '/' | ';'))?;
    if name.is_empty() {
        return Err(parser.expected("a name"));
    }
    let subject = parser.eat('/').then(|| parser.text(|next| next == ';')).transpose()?;
    let options = parser.eat(';').then(|| parser.map(0)).transpose()?.unwrap_or_default();
    match parser.peek_past_space() {
        Some(_) => Err(parser.expected("the end of the address")),
        None => Ok(Parts { name, subject: subject.filter(|it| !it.is_empty()), options }),
    }
}

/// `text` as it has to be written in a name or a subject.
pub fn quote(text: &str) -> String {
    match text.contains(['/', ';', '"', '\'', '\\']) || text.trim() != text {
        true => format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")),
        false => text.into(),
    }
}

struct Parser {
    characters: Vec<char>,
    at: usize,
}

impl Parser {
    fn peek(&self) -> Option<char> {
        self.characters.get(self.at).copied()
    }

    fn next(&mut self) -> Option<char> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn peek_past_space(&mut self) -> Option<char> {
        while self.peek().is_some_and(char::is_whitespace) {
            self.at += 1;
        }
        self.peek()
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.peek_past_space() == Some(wanted) && self.next().is_some()
    }

    fn expected(&self, what: &str) -> AddressError {
        let found = self.peek().map_or("the end".into(), |next| format!("{next:?}"));
        AddressError { column: self.at + 1, problem: format!("expected {what}, found {found}") }
    }

    fn located<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Located<T>> {
        self.peek_past_space();
        Ok(Located { column: self.at + 1, item: read(self)? })
    }

    /// Bare, quoted and escaped pieces up to a bare `is_end`, without the space around them.
    fn text(&mut self, is_end: fn(char) -> bool) -> Parsed<String> {
        let (mut text, mut meant) = (String::new(), 0);
        self.peek_past_space();
        while let Some(next) = self.peek().filter(|&next| !is_end(next)) {
            self.at += 1;
            match next {
                '"' | '\'' => self.quoted(next, &mut text)?,
                '\\' => text.push(self.escaped()?),
                _ => text.push(next),
            }
            if !next.is_whitespace() {
                meant = text.len();
            }
        }
        text.truncate(meant);
        Ok(text)
    }

    /// Goes on from an opening quote.
    fn quoted(&mut self, quote: char, text: &mut String) -> Parsed<()> {
        let column = self.at;
        while let Some(next) = self.next() {
            match next {
                '\\' => text.push(self.escaped()?),
                _ if next == quote => return Ok(()),
                _ => text.push(next),
            }
        }
        Err(AddressError { column, problem: "this quote is never closed".into() })
    }

    /// Goes on from a backslash.
    fn escaped(&mut self) -> Parsed<char> {
        let column = self.at;
        let digits = match self.next().ok_or_else(|| self.expected("a character to escape"))? {
            'x' => 2,
            'u' => 4,
            other => return Ok(other),
        };
        let code = (0..digits).try_fold(0, |code, _| Some(code * 16 + self.next()?.to_digit(16)?));
        code.and_then(char::from_u32).ok_or_else(|| AddressError {
            column,
            problem: format!("this escape needs {digits} hexadecimal digits that name a character"),
        })
    }

    fn word(&mut self, what: &str) -> Parsed<String> {
        let start = self.at;
        let word = self.text(|next| next.is_whitespace() || "{}[]:,;".contains(next))?;
        if self.at == start { Err(self.expected(what)) } else { Ok(word) }
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        match self.peek_past_space() {
            Some('{' | '[') if depth >= MAX_DEPTH => Err(self.expected("less nesting")),
            Some('{') => self.map(depth).map(Value::Map),
            Some('[') => self.items(['[', ']'], |it| it.value(depth + 1)).map(|_| Value::List),
            _ => self.word("a value").map(Value::Text),
        }
    }

    fn map(&mut self, depth: usize) -> Parsed<Vec<Pair>> {
        self.items(['{', '}'], |parser| {
            let key = parser.located(|it| it.word("an option's name"))?;
            if !parser.eat(':') {
                return Err(parser.expected("':'"));
            }
            Ok(Pair { key, value: parser.located(|it| it.value(depth + 1))? })
        })
    }

    fn items<T>(
        &mut self,
        [open, close]: [char; 2],
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if !self.eat(open) {
            return Err(self.expected(&format!("{open:?}")));
        }
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && self.peek() != Some(close) {
                return Err(self.expected(&format!("',' or {close:?}")));
            }
        }
        Ok(items)
    }
}
