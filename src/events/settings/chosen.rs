//! What a person chose, apart from the defaults. Only that is journaled, so that a workspace gets
//! the better defaults of a later release.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;
use toml::{Table, Value};

use super::{Profile, Settings};
use crate::events::{NO_REPO, SettingsChange};

/// The profile and the keys that a config file named, even those that it gave their default.
#[derive(Clone, Debug, Default)]
pub struct Chosen {
    profile: Profile,
    keys: BTreeSet<(String, String)>,
}

impl Chosen {
    pub(super) fn of(profile: Profile, file: &Table) -> Self {
        let keys = entries(file).map(|(section, key, _)| (section.to_owned(), key.to_owned()));
        Self { profile, keys: keys.collect() }
    }
}

/// Settings are equal if their values are, however each came about.
impl PartialEq for Chosen {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

type Entry<'a> = (&'a str, &'a str, &'a Value);

/// The section, the name and the value of each key.
fn entries(file: &Table) -> impl Iterator<Item = Entry<'_>> {
    file.iter().flat_map(|(section, keys)| {
        let keys = keys.as_table().into_iter().flatten();
        keys.map(move |(key, value)| (section.as_str(), key.as_str(), value))
    })
}

fn value_of<'a>(file: &'a Table, (section, key, _): Entry) -> Option<&'a Value> {
    file.get(section)?.get(key)
}

fn config_file<'a>(profile: Profile, entries: impl IntoIterator<Item = Entry<'a>>) -> String {
    let mut file = Table::from_iter([("profile".to_owned(), profile.as_str().into())]);
    for (section, key, value) in entries {
        if let Value::Table(keys) = file.entry(section).or_insert(Table::new().into()) {
            keys.insert(key.to_owned(), value.clone());
        }
    }
    file.to_string()
}

impl Settings {
    /// The profile, and every key with its value.
    pub fn to_toml(&self) -> String {
        let keys = toml::to_string(self).expect("settings are sections of plain values");
        format!("profile = \"{}\"\n\n{keys}", self.chosen.profile)
    }

    /// The profile, and the keys that were named or that differ from its defaults.
    pub fn chosen_toml(&self) -> String {
        let Chosen { profile, keys } = &self.chosen;
        let [own, defaults] = [self, &profile.settings()]
            .map(|it| Table::try_from(it).expect("settings are sections of plain values"));
        let chosen = entries(&own).filter(|&entry @ (section, key, value)| {
            keys.contains(&(section.into(), key.into()))
                || value_of(&defaults, entry) != Some(value)
        });
        config_file(*profile, chosen)
    }

    /// The event that gives a workspace these settings.
    pub fn to_change(&self, workspace: &str) -> SettingsChange {
        SettingsChange {
            workspace: workspace.to_owned(),
            repo: NO_REPO.to_owned(),
            toml: self.chosen_toml(),
            ..SettingsChange::default()
        }
    }

    /// Reads settings that some release has accepted. A key that this one no longer has, or whose
    /// value it no longer allows, is passed over.
    pub(crate) fn from_journal(text: &str) -> Self {
        let file = text.parse::<Table>().unwrap_or_default();
        let (profile, chosen) = FORMAT_1.choices_in(&file).unwrap_or_else(|| {
            let profile = file.get("profile").and_then(|it| it.as_str()?.parse().ok());
            (profile.unwrap_or_default(), entries(&file).collect())
        });
        let read = |entries: &[Entry]| Self::from_toml(&config_file(profile, entries.to_vec()));
        read(&chosen).unwrap_or_else(|_| {
            let mut allowed = Vec::new();
            for entry in chosen {
                allowed.push(entry);
                if read(&allowed).is_err() {
                    allowed.pop();
                }
            }
            read(&allowed).expect("each of these keys was allowed")
        })
    }
}

/// Format 1 journaled every key and no profile.
#[derive(Deserialize)]
struct Format1 {
    defaults: Table,
    harness: Table,
}

static FORMAT_1: LazyLock<Format1> =
    LazyLock::new(|| toml::from_str(include_str!("format_1.toml")).expect("valid TOML"));

impl Format1 {
    /// If format 1 wrote `file`: the profile that is nearest to it, and the keys that differ from that.
    fn choices_in<'a>(&self, file: &'a Table) -> Option<(Profile, Vec<Entry<'a>>)> {
        let has_every_key = entries(&self.defaults).all(|it| value_of(file, it).is_some());
        if file.contains_key("profile") || !has_every_key {
            return None;
        }
        let differences = |profile| {
            let default = |entry| {
                let of_the_profile =
                    value_of(&self.harness, entry).filter(|_| profile == Profile::Harness);
                of_the_profile.or_else(|| value_of(&self.defaults, entry))
            };
            (profile, Vec::from_iter(entries(file).filter(|&it| default(it) != Some(it.2))))
        };
        [Profile::Portent, Profile::Harness]
            .map(differences)
            .into_iter()
            .min_by_key(|it| it.1.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn journaled(settings: &Settings) -> String {
        settings.to_change("default").toml
    }

    #[test]
    fn the_profile_and_the_named_keys_are_journaled_and_no_others() {
        let file = "profile = \"harness\"\n\n[plan]\nmax_attempts = 6\n";
        let mut settings = Settings::from_toml(file).unwrap();
        assert_eq!(journaled(&settings), file);
        settings.plan.value_usd = 7.0;
        assert_eq!(journaled(&settings), format!("{file}value_usd = 7.0\n"));
        assert_eq!(Settings::from_journal(&journaled(&settings)), settings);
    }

    #[test]
    fn a_dump_of_format_1_gives_back_its_profile_and_the_keys_that_were_changed() {
        let dump = |changes: Vec<Entry>| {
            let file = config_file(Profile::Portent, entries(&FORMAT_1.defaults).chain(changes));
            journaled(&Settings::from_journal(file.split_once('\n').unwrap().1))
        };
        let three = Value::Integer(3);
        assert_eq!(dump(Vec::new()), "profile = \"portent\"\n");
        assert_eq!(
            dump(entries(&FORMAT_1.harness).chain([("plan", "max_attempts", &three)]).collect()),
            "profile = \"harness\"\n\n[plan]\nmax_attempts = 3\n"
        );
    }

    #[test]
    fn a_file_with_every_key_that_this_release_printed_keeps_them_all() {
        let settings = Settings::from_journal(&Settings::default().to_toml());
        assert!(journaled(&settings).contains("exploration_share"));
    }

    #[test]
    fn a_key_that_is_gone_or_out_of_range_takes_no_other_with_it() {
        let file = "[gone]\nkey = 1\n[plan]\ngone = true\nmax_attempts = 0\nvalue_usd = 7.0";
        assert_eq!(
            journaled(&Settings::from_journal(file)),
            "profile = \"portent\"\n\n[plan]\nvalue_usd = 7.0\n"
        );
    }
}
