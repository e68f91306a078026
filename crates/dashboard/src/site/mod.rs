//! How a platform makes the dashboard its own.

pub(crate) mod assets;
pub(crate) mod color;

use axum::body::Bytes;

use self::color::Color;

/// What is left out is Carteiro's own.
#[derive(Clone, Default)]
pub struct Site {
    pub name: Option<String>,
    pub logo: Option<Logo>,
    pub color: Option<Color>,
    /// Those that may frame an embedded session, as a Content Security Policy names them.
    pub embed_origins: Vec<String>,
}

#[derive(Clone, Hash)]
pub struct Logo {
    pub(crate) content_type: &'static str,
    pub(crate) bytes: Bytes,
}

impl Logo {
    /// Goes by the content, since a mounted file may have any name.
    pub fn of(bytes: Vec<u8>) -> Option<Self> {
        let content_type = match bytes.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            text if String::from_utf8_lossy(text).contains("<svg") => "image/svg+xml",
            _ => return None,
        };
        Some(Self { content_type, bytes: bytes.into() })
    }
}
