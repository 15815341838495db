//! Label lists and the like travel as a ZIP archive after the model's own bytes.

use crate::formats::tflite::flatbuffer::unsigned;

const END_MARK: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const ENTRY_MARK: &[u8] = b"PK\x01\x02";
const ENTRY_BYTES: usize = 46;
/// Where an entry, and the end record, hold a position in the file.
const ENTRY_POSITION: usize = 42;
const END_POSITION: usize = 16;

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(unsigned(bytes, at, width)? as usize)
}

/// The archive at the end of a file, as it must be to start at `new_start` in another.
pub fn moved(file: &[u8], new_start: usize) -> Option<Vec<u8>> {
    // A comment of up to 64 KiB may follow the end record.
    let is_end =
        |&at: &usize| file[at..].starts_with(END_MARK) && number(file, at + 20, 2) == Some(file.len() - at - END_BYTES);
    let end = (0..=file.len().checked_sub(END_BYTES)?).rev().take(1 << 16).find(is_end)?;
    let directory = end.checked_sub(number(file, end + 12, 4)?)?;
    // Positions count from the start of the file or of the archive, and the directory's own says which.
    let origin = directory.checked_sub(number(file, end + END_POSITION, 4)?)?;
    let mut fields = vec![end + END_POSITION];
    let mut entry = directory;
    while file.get(entry..end)?.starts_with(ENTRY_MARK) {
        fields.push(entry + ENTRY_POSITION);
        entry += ENTRY_BYTES + [28, 30, 32].into_iter().map(|at| number(file, entry + at, 2)).sum::<Option<usize>>()?;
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
