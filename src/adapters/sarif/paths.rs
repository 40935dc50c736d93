//! From a result's URI to a path in the repository.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::adapters::fields::Fields;

/// Base ids can refer to each other, in a loop too.
const BASES_FOLLOWED: usize = 8;

pub struct Paths<'a> {
    run: &'a Value,
    /// The directories that may be the repository's, the likeliest first.
    roots: Vec<String>,
}

impl<'a> Paths<'a> {
    pub fn new(run: &'a Value, root: Option<&str>) -> Self {
        let bases = run
            .at("originalUriBaseIds")
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, it)| it.text("uri"));
        let working =
            run.list("invocations").into_iter().filter_map(|it| it.text("workingDirectory.uri"));
        let mut stated =
            Vec::from_iter(bases.chain(working).map(|uri| path(&uri)).filter(|it| is_absolute(it)));
        stated.sort_by_key(String::len);
        let roots =
            root.map(path).into_iter().chain(stated).map(|it| it.trim_end_matches('/').to_owned());
        Self { run, roots: roots.filter(|it| !it.is_empty()).map(|it| it + "/").collect() }
    }

    pub fn of(&self, place: &Value) -> Option<String> {
        let own = place.at("artifactLocation");
        let listed = || {
            Some(self.run.at("artifacts").get(own.at("index").as_u64()? as usize)?.at("location"))
        };
        let mut location = if own.has("uri") { own } else { listed()? };
        let mut whole = path(&location.first(&["uri"])?);
        for _ in 0..BASES_FOLLOWED {
            let Some(id) = location.text("uriBaseId").filter(|_| !is_absolute(&whole)) else {
                break;
            };
            location = &self.run.at("originalUriBaseIds")[id];
            // Trivy gives the top of the file system as the base of paths that are the repository's.
            let base =
                location.first(&["uri"]).map(|it| path(&it).trim_end_matches('/').to_owned());
            whole.insert_str(
                0,
                &base.filter(|it| !it.is_empty()).map(|it| it + "/").unwrap_or_default(),
            );
        }
        // Windows ignores letter case.
        let holds = |root: &&String| {
            whole.get(..root.len()).is_some_and(|start| start.eq_ignore_ascii_case(root))
        };
        Some(whole[self.roots.iter().find(holds).map_or(0, String::len)..].to_owned())
    }
}

fn path(uri: &str) -> String {
    let text = percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
    let text = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(&text);
    text.strip_prefix('/').filter(|rest| has_a_drive(rest)).unwrap_or(text).to_owned()
}

fn has_a_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [_, b':', b'/', ..])
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || has_a_drive(path)
}
