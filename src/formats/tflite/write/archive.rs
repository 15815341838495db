//! The ZIP archive that may follow a model's own bytes, and holds label lists and the like.

use crate::formats::tflite::flatbuffer::unsigned;

// The record that ends an archive, and the offsets of its fields.
const END_MARK: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const END_DIRECTORY_LENGTH: usize = 12;
const END_POSITION: usize = 16;
const END_COMMENT_LENGTH: usize = 20;
const MAX_COMMENT_BYTES: usize = u16::MAX as usize;

// An entry of the archive's directory, and the offsets of its fields.
const ENTRY_MARK: &[u8] = b"PK\x01\x02";
const ENTRY_BYTES: usize = 46;
/// The lengths of the name, the extra field and the comment that follow an entry.
const ENTRY_TAIL_LENGTHS: [usize; 3] = [28, 30, 32];
const ENTRY_POSITION: usize = 42;

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(unsigned(bytes, at, width)? as usize)
}

/// A copy of the archive at the end of `file`, with its positions rewritten so that it can start at `new_start`.
pub fn moved(file: &[u8], new_start: usize) -> Option<Vec<u8>> {
    // A comment may follow the end record, so the record is searched for from the back.
    let is_end = |&at: &usize| {
        file[at..].starts_with(END_MARK)
            && number(file, at + END_COMMENT_LENGTH, 2) == Some(file.len() - at - END_BYTES)
    };
    let end = (0..=file.len().checked_sub(END_BYTES)?).rev().take(MAX_COMMENT_BYTES + 1).find(is_end)?;
    let directory = end.checked_sub(number(file, end + END_DIRECTORY_LENGTH, 4)?)?;
    // Positions count from the start of either the file or the archive. The directory's stated position tells which.
    let origin = directory.checked_sub(number(file, end + END_POSITION, 4)?)?;
    let mut fields = vec![end + END_POSITION];
    let mut entry = directory;
    while file.get(entry..end)?.starts_with(ENTRY_MARK) {
        fields.push(entry + ENTRY_POSITION);
        let tail = ENTRY_TAIL_LENGTHS.into_iter().map(|at| number(file, entry + at, 2)).sum::<Option<usize>>()?;
        entry += ENTRY_BYTES + tail;
    }
    let positions: Vec<usize> = fields.iter().map(|&at| Some(origin + number(file, at, 4)?)).collect::<Option<_>>()?;
    let start = *positions.iter().min()?;
    let mut archive = file[start..].to_vec();
    for (at, position) in fields.into_iter().zip(positions) {
        let position = u32::try_from(position - start + new_start).ok()?;
        archive[at - start..][..4].copy_from_slice(&position.to_le_bytes());
    }
    Some(archive)
}
