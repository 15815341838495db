//! The forms in which a plan's program is written. Each has a file here, and a line in the table below.

use std::path::Path;

use opplace_graph::source::{Diagnostic, Error, setting};

use crate::formats::Syntax;
use crate::import::is_model_other_than;
use crate::input::has_extension;
use crate::keyword::Keyword;
use crate::stages::Plan;

crate::table::table! {
    const FORMS: &[Form] = FORM of [
        functions,
        transfers,
        tensorflow,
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

    /// Refuses a path that is named like a file of another format, which would then hold something else than it says.
    pub fn check_path(self, path: &Path) -> Result<(), Error> {
        let is_document = Syntax::of(path).is_some() && !has_extension(path, self.extension);
        if !is_document && !is_model_other_than(path, self.extension) {
            return Ok(());
        }
        let format = self.extension.to_uppercase();
        let message =
            format!("`{}` writes {format}, which `{}` does not sound like", setting("output"), path.display());
        let help = format!(
            "name a .{} file; for JSON, use `{} > FILE`, and for models, `opplace split`",
            self.extension,
            setting("json")
        );
        Err(Diagnostic::new(message).help(help).into())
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
