//! Places a model's data in the file: inside the flatbuffer if it fits, and otherwise after it.

use bytes::Bytes;

use crate::formats::tflite::builder::{ALIGNMENT, Field, Fields, finish, long, set, tables};
use crate::formats::tflite::schema::{MARK, buffer, model};

/// Adds the buffers to the root table, and gives the whole file.
pub fn lay_out(mut root: Fields, buffers: &[Bytes], max_inline: usize) -> Vec<u8> {
    if buffers.iter().map(Bytes::len).sum::<usize>() <= max_inline {
        set(&mut root, model::BUFFERS, tables(buffers.iter().map(inline)));
        return finish(&root, MARK);
    }
    // The flatbuffer's length does not depend on the offsets in it, so a first layout tells where the data starts.
    set(&mut root, model::BUFFERS, appended_after(0, buffers));
    let length = finish(&root, MARK).len();
    set(&mut root, model::BUFFERS, appended_after(length, buffers));
    let mut file = finish(&root, MARK);
    for data in buffers.iter().filter(|data| !data.is_empty()) {
        file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
        file.extend_from_slice(data);
    }
    file
}

/// The table of a buffer that holds its data itself.
fn inline(data: &Bytes) -> Fields {
    if data.is_empty() { Fields::new() } else { vec![(buffer::DATA, Field::Vector(data.len(), data.clone()))] }
}

/// The tables of buffers whose data follows the first `end` bytes of the file.
fn appended_after(mut end: usize, buffers: &[Bytes]) -> Field {
    let mut described = Vec::new();
    for data in buffers {
        if data.is_empty() {
            described.push(Fields::new());
            continue;
        }
        let start = end.next_multiple_of(ALIGNMENT);
        end = start + data.len();
        described.push(vec![(buffer::OFFSET, long(start as u64)), (buffer::SIZE, long(data.len() as u64))]);
    }
    tables(described)
}
