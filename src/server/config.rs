//! The configuration file. Its keys are the flags of `serve`, read from their own definitions, and
//! each setting becomes that flag unless the command line or a variable has given it.

use std::{
    any::TypeId,
    collections::BTreeSet,
    error::Error,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Args, Command, parser::ValueSource};
use toml::de::{DeTable, DeValue};

use super::ServeArgs;
use crate::text;

const CONFIG: &str = "config";
/// On the Jaro-Winkler scale, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.75;
const BACKSLASH_ADVICE: &str = "between double quotes a backslash starts an escape, so write a path with / or in 'single quotes'";

/// The program's arguments, and after them what the file that they name adds.
pub fn with_settings(program: Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    // Mistakes are reported when it is all parsed again.
    let given = program.clone().ignore_errors(true).try_get_matches_from(&arguments).ok();
    let Some((name, given)) = given.as_ref().and_then(|given| given.subcommand()) else {
        return Ok(arguments);
    };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>(CONFIG) else { return Ok(arguments) };
    let command = program.find_subcommand(name).expect("it has just been matched");
    for Setting { id, flags } in read(path)? {
        // Of all the server's settings, `check` and `restore` take only the data folder.
        let is_taken = command.get_arguments().any(|arg| *arg.get_id() == id);
        if is_taken
            && given.value_source(id.as_str()).is_none_or(|it| it == ValueSource::DefaultValue)
        {
            arguments.extend(flags);
        }
    }
    Ok(arguments)
}

/// Other programs have `LEVERET_*` variables too, so only a near miss is worth a warning.
pub(super) fn warn_of_misspelt_variables() {
    let serve = ServeArgs::augment_args(Command::new("serve"));
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let known = serve.get_arguments().filter_map(|arg| arg.get_env()?.to_str());
        let nearest = known.map(|known| (strsim::damerau_levenshtein(known, &name), known)).min();
        if let Some((1..=2, known)) = nearest {
            tracing::warn!("the variable {name} means nothing; did you mean {known}?");
        }
    }
}

struct Setting {
    id: clap::Id,
    flags: Vec<OsString>,
}

/// No error quotes a line, since someone may have put a password there.
fn read(path: &Path) -> Result<Vec<Setting>> {
    let source = text::read(path)?;
    let place = |offset| format!("{}, line {}", path.display(), text::line_of(&source, offset));
    let table = DeTable::parse(&source).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        let why = error.message();
        let mut line =
            source.lines().nth(text::line_of(&source, offset) - 1).unwrap_or_default().chars();
        let advice = if line.any(|letter| "“”„‘’\u{a0}".contains(letter)) {
            "it has a curly quote or a no-break space; type a plain one"
        } else if why.contains("escape") || why.contains("unicode") {
            BACKSLASH_ADVICE
        } else {
            "a setting looks like this: max-body-bytes = \"16MiB\""
        };
        anyhow!("{}: {why}; {advice}", place(offset))
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let serve = ServeArgs::augment_args(Command::new("serve"));
    let folder = path.parent().unwrap_or(path);
    let mut seen = BTreeSet::new();
    let mut setting = |key: &str, value: &DeValue| {
        ensure!(
            !value.is_table(),
            "{key:?} is a section, and this file has none; name each setting as its flag, such as tls-cert"
        );
        let (long, arg) = find(&serve, key)?;
        ensure!(seen.insert(long), "{long} is set twice");
        let flags = flags(long, arg, value, folder).context(long.to_owned())?;
        Ok(Setting { id: arg.get_id().clone(), flags })
    };
    let settings = entries.into_iter().map(|(key, value)| {
        setting(key.get_ref(), value.get_ref()).with_context(|| place(key.span().start))
    });
    settings.collect()
}

fn find<'a>(serve: &'a Command, key: &str) -> Result<(&'a str, &'a Arg)> {
    let known = || {
        let flags = serve.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
        flags.filter(|(long, _)| *long != CONFIG)
    };
    let wanted = key.replace('_', "-");
    if let Some(found) = known().find(|(long, _)| *long == wanted) {
        return Ok(found);
    }
    let wanted = wanted.to_lowercase();
    let wanted = wanted.trim_start_matches("leveret").trim_start_matches('-');
    let alike = known().map(|(long, _)| (strsim::jaro_winkler(long, wanted), long));
    match alike
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0))
    {
        Some((_, long)) => bail!("there is no setting {key:?}; did you mean {long:?}?"),
        None => bail!("there is no setting {key:?}; \"leveret serve --help\" lists them"),
    }
}

fn flags(long: &str, arg: &Arg, value: &DeValue, folder: &Path) -> Result<Vec<OsString>> {
    let values = match (arg.get_action(), value) {
        (ArgAction::SetTrue, value) => {
            let is_on = value.as_bool().context("write true or false, without quotes")?;
            return Ok(is_on.then(|| format!("--{long}").into()).into_iter().collect());
        }
        (ArgAction::Append, DeValue::Array(items)) => items.iter().map(|it| it.get_ref()).collect(),
        (_, value) => vec![value],
    };
    let flag = |value: &DeValue| {
        let word = word(value)?;
        check(arg, &word)?;
        let mut flag = OsString::from(format!("--{long}="));
        if arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
            flag.push(resolve(&word, folder)?);
        } else {
            flag.push(word);
        }
        Ok(flag)
    };
    values.into_iter().map(flag).collect()
}

/// The value as it would be typed after its flag.
fn word(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => {
            ensure!(!text.is_empty(), "it is empty; leave it out for the default");
            ensure!(
                !text.contains(char::is_control),
                "it has a control character; {BACKSLASH_ADVICE}"
            );
            text.to_string()
        }
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix())?.to_string()
        }
        DeValue::Float(number) => bail!(
            "{number} is not a whole number; write thousands as 10_000, and a size with its unit, as \"1.5MiB\""
        ),
        DeValue::Boolean(is_on) => is_on.to_string(),
        other => bail!("it takes one text or number, and not this {}", other.type_str()),
    })
}

/// Tries the flag's own parser now, while the line is known.
fn check(arg: &Arg, word: &str) -> Result<()> {
    let alone = Arg::new("value")
        .value_parser(arg.get_value_parser().clone())
        .ignore_case(arg.is_ignore_case_set());
    let Err(error) = Command::new("").arg(alone).try_get_matches_from(["", "--", word]) else {
        return Ok(());
    };
    let choices = arg.get_possible_values();
    let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
    let why = error
        .source()
        .map_or_else(|| format!("choose from {}", choices.join(", ")), <_>::to_string);
    let why = why.replace("invalid digit found in string", "write a plain number, such as 10_000");
    bail!("{word:?} is not valid: {why}")
}

/// A path starts from the file's own folder, wherever the server is started.
fn resolve(written: &str, folder: &Path) -> Result<PathBuf> {
    let has_drive = matches!(written.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    ensure!(
        !has_drive && !written.starts_with('\\'),
        "{written} is a place on a Windows machine; give its path on this one"
    );
    ensure!(
        !written.starts_with(['$', '%']),
        "variables are not expanded here; write the path, or ~/ for the home folder"
    );
    let path = PathBuf::from(written.replace('\\', "/"));
    match path.strip_prefix("~") {
        Ok(rest) => Ok(std::env::home_dir().context("there is no home folder for ~")?.join(rest)),
        Err(_) => Ok(folder.join(path)),
    }
}
