//! How ops and subgraphs are named where there is little room.

/// In characters.
const MAX_NAME: usize = 34;

/// How often something runs, unless that is once.
pub fn runs(frequency: f64) -> String {
    if frequency == 1.0 { String::new() } else { format!(" (x{})", frequency as f32) }
}

/// A fused op has the names of all its parts, and the first will do. Of a long name, the end tells it from its
/// neighbours.
pub fn shortened(name: &str) -> String {
    const ELLIPSIS: &str = "...";
    let name = name.split(';').next().unwrap_or(name);
    let length = name.chars().count();
    if length <= MAX_NAME {
        return name.into();
    }
    let end: String = name.chars().skip(length - (MAX_NAME - ELLIPSIS.len())).collect();
    format!("{ELLIPSIS}{end}")
}
