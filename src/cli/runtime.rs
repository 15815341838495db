//! `split` and `calibrate`, which go to and from a real runtime.

use std::path::{Path, PathBuf};

use super::arguments::{Calibrate, Split};
use super::commands::inputs;
use super::output::{file_of, print, print_with, report, write, write_folder};
use crate::formats::Syntax;
use crate::formats::manifest::RUNNER;
use crate::pipeline::{self, PieceOptions, Pieces};
use crate::report;
use crate::source::{Diagnostic, Error, plural, printable};

pub fn split(arguments: &Split) -> Result<(), Error> {
    let options = PieceOptions { signature: arguments.signature.clone(), fixes_shapes: arguments.fixed_shapes };
    let solving = &arguments.solving;
    let Pieces { placed, pieces, files } =
        pipeline::write_pieces(&solving.input.request(), &options, &solving.options())?;
    write_folder(&arguments.output, &files, &inputs(&solving.input, &placed.program))?;
    if solving.json {
        return Ok(print_with(|out| report::placement_json(&placed, out))?);
    }
    let runner = printable(&arguments.output.join(RUNNER).display().to_string());
    Ok(print(format!(
        "{}\nwrote {}; run them with `python {runner}`\n",
        report::summary(&placed),
        plural(pieces.len(), "piece")
    ))?)
}

pub fn calibrate(arguments: &Calibrate) -> Result<(), Error> {
    let (request, output) = (arguments.input.request(), file_of(Some(&arguments.output)));
    if !request.settings.is_empty() {
        let error = Diagnostic::new("`--set` would be lost, since the new cost model extends the base as it is");
        return Err(error.help("put the change in a file that extends the base, and pass that with `-c`").into());
    }
    let calibration = pipeline::calibrate(&request, &arguments.profile, &arguments.timings)?;
    report(&calibration.warnings);
    let text = calibration.model.text(
        output.and_then(Path::parent).unwrap_or(Path::new("")),
        output.and_then(Syntax::of).unwrap_or(Syntax::Yaml),
    );
    let profiles = arguments.profile.iter().map(|[_, path]| Path::new(path));
    let inputs = [&request.input, Path::new(&calibration.model.base)].into_iter().chain(profiles);
    write(output, text, &inputs.chain(arguments.timings.iter().map(PathBuf::as_path)).collect::<Vec<_>>())?;
    Ok(output.map_or(Ok(()), |_| print(report::calibration(&calibration)))?)
}
