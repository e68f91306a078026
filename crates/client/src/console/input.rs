//! Opens a file, or standard input, as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;

use crate::terminal;

/// Opens `path`, where `-` is standard input, with a bar that follows the reading.
pub fn open(path: &Path, doing: &'static str) -> Result<(impl BufRead + Send + use<>, ProgressBar)> {
    let (source, size): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        (Box::new(file), size)
    };
    // A spinner would write over what somebody is typing.
    let typed = path == Path::new("-") && io::IsTerminal::is_terminal(&io::stdin());
    let bar = if typed { ProgressBar::hidden() } else { terminal::progress(doing, size) };
    Ok((decoded(bar.wrap_read(source)), bar))
}

/// Follows a byte-order mark. Other bytes pass unchanged, so that bad UTF-8 is refused later and never replaced.
pub fn decoded(source: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source))
}
