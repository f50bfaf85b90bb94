//! Bytes to UTF-8, in the configured charset.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::{Format, Misread};

const BUFFER_BYTES: usize = 64 << 10;

struct Decoding<R> {
    bytes: BufReader<R>,
    /// `None` at the end.
    decoder: Option<Decoder>,
    line: u64,
}

pub(crate) fn decoded<R: Read>(file: R, format: &Format) -> Result<impl BufRead + use<R>, Misread> {
    let label = format.charset.as_deref().unwrap_or("UTF-8");
    let encoding =
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| Misread::UnknownCharset(label.into()))?;
    let decoding = Decoding {
        bytes: BufReader::with_capacity(BUFFER_BYTES, file),
        decoder: Some(encoding.new_decoder()),
        line: 1,
    };
    // It also sees to it that there is always room for a whole character.
    Ok(BufReader::with_capacity(BUFFER_BYTES, decoding))
}

impl<R: Read> Read for Decoding<R> {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            self.bytes.consume(read);
            self.line += text[..written].iter().filter(|&&byte| byte == b'\n').count() as u64;
            let charset = decoder.encoding().name();
            if is_last || matches!(result, DecoderResult::Malformed(..)) {
                self.decoder = None;
            }
            match result {
                DecoderResult::Malformed(..) => {
                    return Err(io::Error::other(Misread::Charset { line: self.line, charset }));
                }
                _ if written > 0 => return Ok(written),
                _ => {}
            }
        }
        Ok(0)
    }
}
