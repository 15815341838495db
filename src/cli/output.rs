//! Writing results: to standard output, or to files.

use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use opplace::{Error, Message};

use super::usage;

pub fn print_with(write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        // A reader that has seen enough and closed the pipe is no failure.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(usage(format!("cannot write to standard output: {cause}"), None))
        }
        _ => Ok(()),
    }
}

pub fn print(contents: impl AsRef<[u8]>) -> Result<(), Error> {
    print_with(|out| out.write_all(contents.as_ref()))
}

/// Writes to standard error, with colours only where they are wanted. If that is closed, there is nobody to tell.
pub fn say(message: impl Display) {
    let _ = anstream::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Shows warnings and remarks.
pub fn report(messages: &[Message]) {
    for message in messages {
        say(message.coloured());
    }
}

/// Whether a path is `-`, which means standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    write_all(vec![(path, contents)])
}

/// Writes the files, all or none, and then prints what is meant for standard output.
pub fn write_all(outputs: Vec<(&Path, impl AsRef<[u8]>)>) -> Result<(), Error> {
    let (printed, files): (Vec<_>, Vec<_>) = outputs.into_iter().partition(|(path, _)| is_standard(path));
    opplace::write_files(&files)?;
    for (_, contents) in printed {
        print(contents)?;
    }
    Ok(())
}
