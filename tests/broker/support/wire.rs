//! MQTT's data types (section 1.5). Reading panics on bytes that a server must not send.

use std::io::{self, Read};

pub trait Field: Sized {
    fn put(&self, output: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Self;

    fn bytes(&self) -> Vec<u8> {
        let mut output = Vec::new();
        self.put(&mut output);
        output
    }
}

pub fn take_bytes<'a>(input: &mut &'a [u8], length: usize) -> &'a [u8] {
    input.split_off(..length).expect("a field runs past the end of its packet")
}

macro_rules! big_endian {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn put(&self, output: &mut Vec<u8>) {
                output.extend(self.to_be_bytes());
            }

            fn take(input: &mut &[u8]) -> Self {
                Self::from_be_bytes(take_bytes(input, size_of::<Self>()).try_into().unwrap())
            }
        }
    )*};
}

big_endian!(u8, u16, u32);

/// A Variable Byte Integer.
impl Field for usize {
    fn put(&self, output: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            output.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        output.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Self {
        read_variable_integer(input).unwrap()
    }
}

impl Field for Vec<u8> {
    fn put(&self, output: &mut Vec<u8>) {
        u16::try_from(self.len()).unwrap().put(output);
        output.extend(self);
    }

    fn take(input: &mut &[u8]) -> Self {
        let length = u16::take(input);
        take_bytes(input, length.into()).to_vec()
    }
}

impl Field for String {
    fn put(&self, output: &mut Vec<u8>) {
        self.as_bytes().to_vec().put(output);
    }

    fn take(input: &mut &[u8]) -> Self {
        String::from_utf8(Field::take(input)).unwrap()
    }
}

impl Field for (String, String) {
    fn put(&self, output: &mut Vec<u8>) {
        self.0.put(output);
        self.1.put(output);
    }

    fn take(input: &mut &[u8]) -> Self {
        (String::take(input), String::take(input))
    }
}

/// A packet with any first byte and body, valid or not.
pub fn frame(first_byte: u8, body: &[u8]) -> Vec<u8> {
    [&[first_byte], &body.len().bytes()[..], body].concat()
}

pub fn read_frame(input: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let first_byte = read_byte(input)?;
    let mut body = vec![0; read_variable_integer(input)?];
    input.read_exact(&mut body)?;
    Ok((first_byte, body))
}

fn read_variable_integer(input: &mut impl Read) -> io::Result<usize> {
    let mut value = 0;
    for shift in [0, 7, 14, 21] {
        let byte = read_byte(input)?;
        value |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            assert!(byte > 0 || shift == 0, "a length is padded [MQTT-1.5.5-1]");
            return Ok(value);
        }
    }
    panic!("a Variable Byte Integer is longer than four bytes");
}

fn read_byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}
