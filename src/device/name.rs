//! `GPU` names a kind of device, and `GPU:1` one instance of it. Case does not matter.

#[derive(Clone, Copy, Debug)]
pub struct DeviceName<'a> {
    pub kind: &'a str,
    pub instance: Option<usize>,
}

impl<'a> DeviceName<'a> {
    pub fn parse(text: &'a str) -> Self {
        match text.rsplit_once(':').map(|(kind, instance)| (kind, instance.parse())) {
            Some((kind, Ok(instance))) => Self { kind, instance: Some(instance) },
            _ => Self { kind: text, instance: None },
        }
    }

    /// Whether `device` is this instance, or one of this kind. A kind's only instance is number 0.
    pub fn covers(self, device: Self) -> bool {
        self.kind.eq_ignore_ascii_case(device.kind)
            && self.instance.is_none_or(|instance| instance == device.instance.unwrap_or(0))
    }

    /// Whether two names of single devices mean the same one.
    pub fn is(self, other: Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}
