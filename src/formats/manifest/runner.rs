//! Makes `run.py`: one script that holds the Python package's runner, so that a folder runs without opplace.

macro_rules! sources {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../python/opplace/runner/", $path)))),*]
    };
}

/// Each file of the runner, with its text.
const SOURCES: &[(&str, &str)] = sources![
    "__init__.py",
    "backends/__init__.py",
    "backends/interface.py",
    "backends/litert.py",
    "backends/onnxruntime/__init__.py",
    "backends/onnxruntime/layers.py",
    "backends/onnxruntime/protobuf.py",
    "backends/onnxruntime/providers.py",
    "backends/onnxruntime/session.py",
    "backends/openvino.py",
    "backends/strays.py",
    "chain.py",
    "choices.py",
    "command.py",
    "elements.py",
    "errors.py",
    "handover.py",
    "inputs.py",
    "loaded.py",
    "manifest.py",
    "timing.py",
];
/// The files that only tuning needs.
const MEASURING_SOURCES: &[(&str, &str)] = sources![
    "measuring/__init__.py",
    "measuring/discovery.py",
    "measuring/outputs.py",
    "measuring/samples.py",
    "measuring/trial.py",
    "measuring/worker.py",
];
const TEMPLATE: &str = include_str!("run.py");
/// The line of the template that the sources take the place of.
const MARK: &str = "# Splitting writes the sources here.\n";

pub fn script() -> String {
    script_of(SOURCES, "")
}

/// The script that answers the requests of `tune`.
pub fn worker_script() -> String {
    script_of(&[SOURCES, MEASURING_SOURCES].concat(), "ENTRY = \"measuring.worker\"\n")
}

fn script_of(sources: &[(&str, &str)], settings: &str) -> String {
    let mut filling = settings.to_owned();
    for (path, text) in sources {
        filling += &format!("\nSOURCES[\"{path}\"] = r'''{text}'''\n");
    }
    TEMPLATE.replacen(MARK, &filling, 1)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn count_scripts(path: &Path) -> usize {
        match path.read_dir() {
            Ok(entries) => entries.map(|entry| count_scripts(&entry.unwrap().path())).sum(),
            Err(_) => usize::from(path.extension().is_some_and(|extension| extension == "py")),
        }
    }

    #[test]
    fn the_script_holds_every_file_of_the_runner_whole() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/opplace/runner");
        let count = SOURCES.len() + MEASURING_SOURCES.len();
        assert_eq!(count_scripts(&folder), count);
        // The quotes of one source would end it early.
        assert_eq!(worker_script().matches("'''").count(), 2 * count);
    }
}
