//! The types in which GGUF stores a tensor's elements.

/// Elements are stored in blocks, each of which has some of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    id: u32,
    /// As llama.cpp's flags spell it.
    pub name: &'static str,
    pub block_elements: u64,
    pub block_bytes: u64,
}

/// Each type's number, its name, and the elements and bytes of a block, as of llama.cpp 1.0.0.
const TYPES: [(u32, &str, u64, u64); 36] = [
    (0, "f32", 1, 4),
    (1, "f16", 1, 2),
    (2, "q4_0", 32, 18),
    (3, "q4_1", 32, 20),
    (6, "q5_0", 32, 22),
    (7, "q5_1", 32, 24),
    (8, "q8_0", 32, 34),
    (9, "q8_1", 32, 36),
    (10, "q2_K", 256, 84),
    (11, "q3_K", 256, 110),
    (12, "q4_K", 256, 144),
    (13, "q5_K", 256, 176),
    (14, "q6_K", 256, 210),
    (15, "q8_K", 256, 292),
    (16, "iq2_xxs", 256, 66),
    (17, "iq2_xs", 256, 74),
    (18, "iq3_xxs", 256, 98),
    (19, "iq1_s", 256, 50),
    (20, "iq4_nl", 32, 18),
    (21, "iq3_s", 256, 110),
    (22, "iq2_s", 256, 82),
    (23, "iq4_xs", 256, 136),
    (24, "i8", 1, 1),
    (25, "i16", 1, 2),
    (26, "i32", 1, 4),
    (27, "i64", 1, 8),
    (28, "f64", 1, 8),
    (29, "iq1_m", 256, 56),
    (30, "bf16", 1, 2),
    (34, "tq1_0", 256, 54),
    (35, "tq2_0", 256, 66),
    (39, "mxfp4", 32, 17),
    (40, "nvfp4", 64, 36),
    (41, "q1_0", 128, 18),
    (42, "q2_0", 64, 18),
    (43, "f8_e4m3", 1, 1),
];

impl ElementType {
    fn all() -> impl Iterator<Item = Self> {
        TYPES.into_iter().map(|(id, name, block_elements, block_bytes)| Self { id, name, block_elements, block_bytes })
    }

    pub fn numbered(id: u32) -> Option<Self> {
        Self::all().find(|each| each.id == id)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|each| each.name == name)
    }

    pub(super) fn number(self) -> u32 {
        self.id
    }

    pub fn bytes_per_element(self) -> f64 {
        self.block_bytes as f64 / self.block_elements as f64
    }
}
