//! Tensors whose data is in another file, which must be within the model's folder.

use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use foldhash::HashMap;
use opplace_graph::source::{Diagnostic, Fallible, map_file};

use super::proto::Tensor;

const EXTERNAL: i32 = 1;

pub struct Folder {
    path: PathBuf,
    /// Where links may lead: the folder itself, and that of the model's real file. Model caches link both the model
    /// and its data into one store.
    real_paths: Vec<PathBuf>,
    files: Mutex<HashMap<PathBuf, Bytes>>,
}

impl Tensor {
    pub fn is_external(&self) -> bool {
        self.location == EXTERNAL
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }
}

impl Folder {
    pub fn of(model: &Path) -> Self {
        let path = Path::new(".").join(model.parent().unwrap_or(Path::new("")));
        let real_model = model.canonicalize().ok();
        let real_paths = path.canonicalize().into_iter().chain(real_model.and_then(|real| Some(real.parent()?.into())));
        Self { real_paths: real_paths.collect(), path, files: Mutex::default() }
    }

    /// The files that have been mapped so far. No panic can leave that table half changed.
    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, Bytes>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file that holds an external tensor's data. It need not exist.
    pub fn locate(&self, tensor: &Tensor) -> Fallible<PathBuf> {
        let location = tensor.entry("location").unwrap_or_default();
        let path = self.path.join(location);
        let is_plain =
            Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let stays = |real: PathBuf| self.real_paths.iter().any(|folder| real.starts_with(folder));
        if location.is_empty()
            || !is_plain
            || !self.files().contains_key(&path) && !path.canonicalize().ok().is_none_or(stays)
        {
            return Err(Diagnostic::new(format!(
                "the data of `{}` is in `{location}`, outside the model's folder",
                tensor.name
            )));
        }
        Ok(path)
    }

    pub fn data(&self, tensor: &Tensor) -> Fallible<Bytes> {
        let path = self.locate(tensor)?;
        let known = self.files().get(&path).cloned();
        let file = known.map_or_else(|| map_file(&path), Ok)?;
        self.files().insert(path.clone(), file.clone());
        let start = tensor.entry("offset").map_or(Some(0), |offset| offset.parse::<usize>().ok());
        // Other tensors may follow one that states no length.
        let own = tensor.ty()?.bytes().map(|bytes| bytes as usize);
        let length = tensor.entry("length").map_or(own, |length| length.parse().ok());
        let end = start.zip(length).and_then(|(start, length)| start.checked_add(length));
        let range = start.zip(end).filter(|&(_, end)| end <= file.len());
        let short =
            || Diagnostic::new(format!("`{}` is too short to hold the data of `{}`", path.display(), tensor.name));
        range.map(|(start, end)| file.slice(start..end)).ok_or_else(short)
    }
}
