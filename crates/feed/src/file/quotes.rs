//! Refuses quotes that do not pair up. The csv crate takes any text, so one stray quote would swallow the rows after it.

use std::io::{self, Read};

use super::Misread;

pub(super) struct Checked<R> {
    text: R,
    delimiter: u8,
    line_end: u8,
    place: Place,
    line: u64,
    opened_on: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    CellStart,
    Plain,
    Quoted,
    AfterQuote,
    /// Spaces may follow a quoted cell, and nothing else.
    Closed,
}

impl<R> Checked<R> {
    pub fn new(text: R, delimiter: u8, line_end: u8) -> Self {
        Self { text, delimiter, line_end, place: Place::CellStart, line: 1, opened_on: 1 }
    }

    fn is_sound(&mut self, byte: u8) -> bool {
        self.line += u64::from(byte == self.line_end);
        self.place = match (self.place, byte) {
            (Place::Quoted, b'"') => Place::AfterQuote,
            (Place::Quoted, _) | (Place::AfterQuote, b'"') => Place::Quoted,
            _ if byte == self.delimiter || byte == self.line_end => Place::CellStart,
            (Place::CellStart, b'"') => {
                self.opened_on = self.line;
                Place::Quoted
            }
            (Place::CellStart | Place::Plain, _) => Place::Plain,
            (Place::AfterQuote | Place::Closed, b' ' | b'\r' | 0x1a) => Place::Closed,
            (Place::AfterQuote | Place::Closed, _) => return false,
        };
        true
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        if !buffer[..count].iter().all(|&byte| self.is_sound(byte)) || (count == 0 && self.place == Place::Quoted) {
            return Err(io::Error::other(Misread::OpenQuote { line: self.opened_on }));
        }
        Ok(count)
    }
}
