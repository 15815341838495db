//! The forms in which a plan is written. Each has a file here, and a line in the table below.

use std::path::Path;

use opplace_graph::source::Error;

use crate::formats::Syntax;
use crate::import::is_model_other_than;
use crate::keyword::Keyword;
use crate::stages::Plan;

crate::table::table! {
    const FORMS: &[Form] = FORM of [
        functions,
        transfers,
        tensorflow,
        llama_cpp,
        device_map,
    ];
}

/// A form in which [`Plan::export`] writes a plan. [`Keyword`] lists them, and finds one by its name.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    name: &'static str,
    /// A few words for a list of the forms, where the name does not say enough.
    gloss: Option<&'static str>,
    /// That of a file in this form.
    extension: &'static str,
    write: fn(&Plan, ExportOptions) -> Result<String, Error>,
}

/// What may differ between two exports of one plan in one form.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Keeps the data of large constants, which MLIR otherwise leaves out.
    pub keep_weights: bool,
}

impl Form {
    /// The name, with a few words of explanation where it needs them.
    pub fn describe(self) -> String {
        match self.gloss {
            Some(gloss) => format!("{} ({gloss})", self.name),
            None => self.name.to_owned(),
        }
    }

    /// That of a file in this form, without its dot.
    pub fn extension(self) -> &'static str {
        self.extension
    }

    /// Whether a path is named like a scenario or a model of another format, so that a file in this form would hold
    /// something else than its name says.
    pub fn is_misnamed_by(self, path: &Path) -> bool {
        let own = Syntax::of(&path.with_extension(self.extension));
        Syntax::of(path).is_some_and(|syntax| Some(syntax) != own) || is_model_other_than(path, self.extension)
    }
}

/// MLIR with a function for each subgraph.
impl Default for Form {
    fn default() -> Self {
        functions::FORM
    }
}

impl Keyword for Form {
    const WHAT: &str = "form";

    fn all() -> Vec<Self> {
        FORMS.to_vec()
    }

    fn word(self) -> &'static str {
        self.name
    }
}

impl Plan {
    /// Writes the placed program in one of its forms.
    ///
    /// ```
    /// use opplace::{ExportOptions, Form, Job, Keyword};
    ///
    /// let plan = Job::new("scenarios/mobilenet_v2.yaml").place()?;
    /// let text = plan.export(Form::parse("transfers")?, ExportOptions::default())?;
    /// assert!(text.contains("opplace.transfer"));
    /// # Ok::<(), opplace::Error>(())
    /// ```
    pub fn export(&self, form: Form, options: ExportOptions) -> Result<String, Error> {
        (form.write)(self, options)
    }
}
