//! The configuration, in DbFly's shapes. An unknown key in an entry is an error, since a misspelt one could cost rows.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use hocon::{HoconError, HoconValue, ScalarType};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _, IgnoredAny},
};
use serde_json::Value as Json;

use crate::{Error, Result, Stage, database::Database, file::Format};

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(default)]
    db: Defaults,
    #[serde(default)]
    pub syn: Syn,
    #[serde(default)]
    pub load: Load,
    #[serde(default)]
    pub update: Update,
    #[serde(default)]
    pub simple_query: BTreeMap<String, NamedQuery>,
    #[serde(default)]
    pub simple_insert: BTreeMap<String, NamedInsert>,
}

#[derive(Default, Deserialize)]
struct Defaults {
    syn_db: Option<Database>,
    load_db: Option<Database>,
    update_db: Option<Database>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Syn {
    #[serde(rename = "toDB")]
    to: Option<Database>,
    #[serde(rename = "fromDB")]
    pub sources: Vec<SynSource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SynSource {
    pub db: Database,
    #[serde(deserialize_with = "names")]
    pub tables: Vec<String>,
    #[serde(default)]
    pub rename: Vec<Rename>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rename {
    pub from: String,
    pub to: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Load {
    pub simple: Vec<Select>,
    pub files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Select {
    pub table: String,
    pub select: String,
    pub src_db: Option<Database>,
    pub transform: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct File {
    pub table: String,
    pub path: PathBuf,
    pub transform: Option<String>,
    pub parser: Option<String>,
    #[serde(flatten)]
    pub format: Format,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Update {
    pub tables: Vec<LiveTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LiveTable {
    pub name: String,
    #[serde(deserialize_with = "names")]
    pub key: Vec<String>,
    pub condition: Option<String>,
    #[serde(default)]
    pub missing: Missing,
    pub keep_where: Option<String>,
}

/// What becomes of a live row that the source lacks.
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Missing {
    #[default]
    Delete,
    Keep,
    Set(BTreeMap<String, Json>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedQuery {
    pub select: String,
    pub src_db: Option<Database>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedInsert {
    pub table: String,
    pub src_db: Option<Database>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let wrong = |why: String| Error::Config(format!("{}: {why}", path.display()));
        // The parser's own messages repeat the text that it stumbled on, which may be a password.
        let parsed = hocon::parse_file(path).map_err(|error| match error {
            HoconError::Io(error) => wrong(error.to_string()),
            HoconError::Parse(at) => wrong(format!(
                "line {}, column {} is not valid HOCON; put quotes around a value that has any of : $ @ # ! ? & * + or \\",
                at.line, at.col
            )),
            HoconError::Resolve(at) if at.line > 0 => {
                wrong(format!("line {}: ${{{}}} is set neither here nor in the environment, or cannot be used there", at.line, at.path))
            }
            _ => wrong("it is not valid HOCON, or a file that it includes is missing".into()),
        })?;
        let sections = ["db", "syn", "load", "update", "simple_query", "simple_insert"];
        let json = sections.into_iter().filter_map(|name| Some((name, to_json(parsed.get(name)?, name)))).collect();
        let mut config: Self = deserialize(json).map_err(wrong)?;
        for file in &mut config.load.files {
            if let Some(key) = file.unknown.keys().next() {
                return Err(wrong(format!("load.files: unknown field `{key}`")));
            }
            file.path = path.parent().unwrap_or(path).join(&file.path);
        }
        Ok(config)
    }

    pub fn has(&self, stage: Stage) -> bool {
        match stage {
            Stage::Sync => !self.syn.sources.is_empty(),
            Stage::Load => !(self.load.simple.is_empty() && self.load.files.is_empty()),
            Stage::Update => !self.update.tables.is_empty(),
        }
    }

    /// The database that a stage writes to.
    pub fn target(&self, stage: Stage) -> Result<&Database> {
        let (database, name) = match stage {
            Stage::Sync => (self.syn.to.as_ref().or(self.db.syn_db.as_ref()), "syn_db"),
            Stage::Load => (self.db.load_db.as_ref(), "load_db"),
            Stage::Update => (self.db.update_db.as_ref(), "update_db"),
        };
        database.ok_or_else(|| Error::Config(format!("db.{name} is needed, and not set")))
    }

    /// An entry's own `src_db`, or else that stage's database.
    pub fn either<'a>(&'a self, own: &'a Option<Database>, default: Stage) -> Result<&'a Database> {
        own.as_ref().map_or_else(|| self.target(default), Ok)
    }
}

fn deserialize<T: DeserializeOwned>(json: Json) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let message = error.inner().to_string();
        // A value in the wrong place may be a URL.
        let expected = message
            .rsplit_once(", expected ")
            .filter(|_| message.contains("://") || message.starts_with("invalid type"));
        format!(
            "{}: {}",
            error.path(),
            expected.map_or(message.clone(), |(_, expected)| format!("expected {expected}"))
        )
    })
}

/// Numbers stay as they were written, so that a password of `007` does. A `description` is a comment.
fn to_json(value: &HoconValue, key: &str) -> Json {
    match value {
        HoconValue::Object(fields) => {
            let is_comment = |name: &str, value: &HoconValue| {
                name == "description" && value.is_scalar() && !["set", "rename"].contains(&key)
            };
            let fields = fields.iter().filter(|(name, value)| !is_comment(name, value));
            fields.map(|(name, value)| (name.clone(), to_json(value, name))).collect()
        }
        HoconValue::Array(items) => items.iter().map(|item| to_json(item, "")).collect(),
        HoconValue::Scalar(scalar) => match scalar.value_type {
            ScalarType::Null => Json::Null,
            ScalarType::Boolean => (scalar.raw == "true").into(),
            _ => scalar.raw.clone().into(),
        },
        _ => Json::Null,
    }
}

/// A list, or one string with spaces or commas between the names.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names: Vec<String> = match Json::deserialize(deserializer)? {
        Json::String(text) => text
            .split(|c: char| c.is_whitespace() || c == ',')
            .filter(|name| !name.is_empty())
            .map(Into::into)
            .collect(),
        other => serde_json::from_value(other).unwrap_or_default(),
    };
    Some(names).filter(|names| !names.is_empty()).ok_or_else(|| D::Error::custom("name at least one"))
}
