//! `leveret definitions`.

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use serde_json::json;
use tempfile::NamedTempFile;

use super::{
    answer,
    message::read_past,
    output::{Output, counted, notice, print},
};
use crate::{
    api::{ExportDefinitionsRequest, ImportDefinitionsRequest, ImportDefinitionsResponse},
    client::{self, Client},
    model::limits,
};

const PIECE_BYTES: usize = limits::PLAIN_REQUEST_BYTES / 2;

#[derive(Subcommand)]
pub enum DefinitionsCommand {
    /// Import RabbitMQ's export, or Leveret's: all of it or none. Nothing is deleted
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        /// Put a file of one virtual host into this one [default: the file's, or else the URL's]
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        vhost: Option<String>,
        /// Say what the import would do, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Write virtual hosts, users with their password hashes, topology, policies and schedules as JSON
    Export {
        /// The file, or - for standard output
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Only what is in this virtual host, with no users
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        vhost: Option<String>,
    },
}

impl DefinitionsCommand {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Import { file, vhost, dry_run } => {
                let data = read_past(&file, limits::DEFINITIONS_BYTES as u64)?;
                let request =
                    ImportDefinitionsRequest { data, vhost: vhost.unwrap_or_default(), dry_run };
                import(client, request, output).await
            }
            Self::Export { file, vhost } => {
                let request = ExportDefinitionsRequest { vhost: vhost.unwrap_or_default() };
                let mut pieces = answer(client.admin().export_definitions(request)).await?;
                let mut data = Vec::new();
                while let Some(piece) = pieces.message().await.map_err(client::Error::from)? {
                    data.extend(piece.data);
                }
                if file == Path::new("-") {
                    return print(&String::from_utf8_lossy(&data));
                }
                let name = file.display().to_string();
                write(&file, &data).with_context(|| format!("cannot write {name}"))?;
                output.report(format!("Wrote the definitions to {name}."), json!({ "file": name }))
            }
        }
    }
}

/// Only its owner can read the file, and an older one stays until this one is whole.
fn write(path: &Path, data: &[u8]) -> Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // A pipe or a device is written to, never replaced.
    if path.exists() && !path.is_file() {
        return Ok(std::fs::write(path, data)?);
    }
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    draft.write_all(data)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}

async fn import(client: &Client, request: ImportDefinitionsRequest, output: Output) -> Result<()> {
    let is_dry_run = request.dry_run;
    let mut sent = send(client, &request).await;
    let reason = sent.as_ref().err().and_then(|it| it.downcast_ref::<client::Error>()?.reason());
    if reason == Some("NOT_IMPORTED") {
        // An error has room for only a few of the problems.
        let again = send(client, &ImportDefinitionsRequest { dry_run: true, ..request }).await;
        if again.as_ref().is_ok_and(|it| !it.problems.is_empty()) {
            sent = again;
        }
    }
    let ImportDefinitionsResponse { created, replaced, notes, problems } = sent?;
    notes.iter().for_each(|note| notice("warning", note));
    if !problems.is_empty() {
        problems.iter().for_each(|problem| notice("error", problem));
        bail!("nothing was imported; mend or remove what is named above");
    }
    let verbs =
        if is_dry_run { ["Would create", "Would replace"] } else { ["Created", "Replaced"] };
    let lines = verbs.into_iter().zip([&created, &replaced]).filter(|(_, it)| !it.is_empty());
    let mut text: String = lines.map(|(verb, it)| format!("{verb} {}.\n", listed(it))).collect();
    if text.is_empty() {
        text = "There is nothing to change.".into();
    }
    let json =
        json!({ "created": created, "replaced": replaced, "notes": notes, "dry_run": is_dry_run });
    output.report(text, json)
}

async fn send(
    client: &Client,
    whole: &ImportDefinitionsRequest,
) -> Result<ImportDefinitionsResponse> {
    let pieces = whole.data.chunks(PIECE_BYTES).map(|piece| ImportDefinitionsRequest {
        data: whole.data.slice_ref(piece),
        ..whole.clone()
    });
    let pieces = tokio_stream::iter(pieces.collect::<Vec<_>>());
    answer(client.admin().import_definitions(pieces)).await
}

fn listed(counts: &BTreeMap<String, u32>) -> String {
    let one = |(section, count): (&String, &u32)| match (section.as_str(), count) {
        ("policies", 1) => "1 policy".into(),
        ("policies", _) => format!("{count} policies"),
        ("vhosts", _) => counted((*count).into(), "virtual host"),
        (plural, _) => counted((*count).into(), plural.trim_end_matches('s')),
    };
    counts.iter().map(one).collect::<Vec<_>>().join(", ")
}
