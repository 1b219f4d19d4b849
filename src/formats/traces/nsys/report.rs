//! A `.nsys-rep` file. Its format is closed, so the user's own `nsys` exports it.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::formats::traces::temporary;
use crate::formats::traces::{Progress, Retention};
use crate::model::Failure;
use crate::model::text::{printable, shell_word};
use crate::model::trace::Trace;

/// `shown` is the name that the user knows the report by.
pub fn read(
    report: &Path,
    shown: &Path,
    retention: &Retention,
    progress: Progress,
) -> Result<Trace, Failure> {
    let folder = temporary::folder()?;
    let export = folder.path().join("export.sqlite");
    // The path is made absolute, so that `nsys` cannot take a name such as "-x" for an option.
    let report = std::path::absolute(report).unwrap_or_else(|_| report.to_owned());
    progress(0.0);
    let result = Command::new("nsys")
        .args(["export", "--type", "sqlite", "--output"])
        .args([&export, &report])
        .stdin(Stdio::null())
        .output();
    let problem = match result {
        Ok(output) if output.status.success() && export.is_file() => {
            return super::sqlite::read(&export, retention, progress);
        }
        Ok(output) => {
            let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
            let said = String::from_utf8_lossy(said);
            let last_line = said.lines().rfind(|line| !line.trim().is_empty());
            format!(
                "`nsys export` failed ({}). The report may be truncated, or newer than this nsys",
                last_line.map_or_else(|| output.status.to_string(), |line| printable(line.trim()))
            )
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            "only Nsight Systems can read its reports, and `nsys` is not on the PATH".to_owned()
        }
        Err(error) => format!("`nsys` could not be started ({error})"),
    };
    let (from, to) = (argument(shown), argument(&shown.with_extension("sqlite")));
    Err(Failure::input(format!(
        "{problem}. Where the report was made, run\n  nsys export --type sqlite --output {to} \
         {from}\nand open {to} instead"
    )))
}

fn argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    shell_word(&if text.starts_with('-') { format!("./{text}") } else { text.into_owned() })
}
