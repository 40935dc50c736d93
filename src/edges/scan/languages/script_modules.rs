//! Which file a TypeScript or JavaScript import means. `oxc_resolver` decides, on a view of the
//! checkout in which each of its packages is installed and nothing else is.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use oxc_resolver::{
    FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsconfigDiscovery,
};
use serde_json::Value;

use crate::edges::scan::files;
use crate::edges::scan::project::Project;

const ENDINGS: [&str; 10] =
    [".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json"];
const INSTALLED: &str = "node_modules";
/// Where packages put what they compile from `src`.
const BUILT: [&str; 4] = ["dist", "lib", "build", "out"];

/// The resolver, and the directory of each package by its name. `None` if the checkout has no script.
pub struct Layout(Option<(ResolverGeneric<View>, HashMap<String, String>)>);

#[derive(Default)]
struct View {
    root: PathBuf,
    files: HashSet<String>,
    directories: HashSet<String>,
    /// By name, the directory of each package.
    packages: HashMap<String, String>,
}

impl Layout {
    pub fn of(project: &Project) -> Self {
        if !project.files.iter().filter_map(|it| it.language).any(|it| it.name.ends_with("script"))
        {
            return Self(None);
        }
        let named = |(directory, text): (&str, String)| {
            Some((
                serde_json::from_str::<Value>(&text).ok()?["name"].as_str()?.to_owned(),
                directory.to_owned(),
            ))
        };
        let packages: HashMap<_, _> = project
            .manifests("package.json")
            .filter(|it| !is_a_fixture(it.0))
            .filter_map(named)
            .collect();
        let paths = || project.files.iter().map(|it| &it.path);
        let links = Vec::from_iter(packages.keys().map(|name| format!("{INSTALLED}/{name}")));
        let directories = paths()
            .chain(&links)
            .flat_map(|it| files::upwards(files::directory(it)))
            .map(Into::into)
            .collect();
        let view = View {
            root: project.root.into(),
            files: paths().cloned().collect(),
            directories,
            packages: packages.clone(),
        };
        let list = |words: &[&str]| Vec::from_iter(words.iter().map(|&it| it.to_owned()));
        // TypeScript writes `./a.js` to mean `a.ts`.
        let sources: [(&str, &[&str]); 4] = [
            (".js", &[".ts", ".tsx", ".js", ".jsx", ".d.ts"]),
            (".jsx", &[".tsx", ".jsx"]),
            (".mjs", &[".mts", ".mjs"]),
            (".cjs", &[".cts", ".cjs"]),
        ];
        let options = ResolveOptions {
            tsconfig: Some(TsconfigDiscovery::Auto),
            extensions: list(&ENDINGS),
            extension_alias: sources.map(|(written, meant)| (written.into(), list(meant))).into(),
            condition_names: list(&["source", "development", "import", "require", "node", "types"]),
            main_fields: list(&["source", "module", "main", "types"]),
            node_path: false,
            ..ResolveOptions::default()
        };
        Self(Some((ResolverGeneric::new_with_file_system(view, options), packages)))
    }

    /// The path of what the file at `from` imports.
    pub fn resolve(&self, from: &str, specifier: &str) -> Option<String> {
        let (resolver, packages) = self.0.as_ref()?;
        let from = Path::new("/").join(from);
        let found = |specifier: &str| {
            // A tsconfig.json that cannot be read must not hide the relative imports.
            let found = resolver
                .resolve_file(&from, specifier)
                .or_else(|_| resolver.resolve(from.parent().unwrap_or(&from), specifier));
            Some(relative(found.ok()?.path()).to_owned())
        };
        // A package's entry points are often files that are yet to be built.
        let unbuilt = || {
            let (name, home) =
                files::upwards(specifier).find_map(|name| packages.get_key_value(name))?;
            let inside = specifier[name.len()..].trim_start_matches('/');
            let inside = BUILT
                .iter()
                .find_map(|it| inside.strip_prefix(it)?.strip_prefix('/'))
                .unwrap_or(inside);
            found(&format!("/{}", files::join(home, &format!("src/{inside}"))?))
        };
        found(specifier).or_else(unbuilt)
    }
}

/// A test's fixture often takes the name of a third party's package.
fn is_a_fixture(directory: &str) -> bool {
    let mut above = files::directory(directory).split('/');
    above.any(|step| ["fixtures", "mocks", "testdata"].contains(&step.trim_matches('_')))
}

fn relative(path: &Path) -> &str {
    path.to_str().unwrap_or_default().trim_matches('/')
}

impl View {
    /// The path in the checkout, behind any link to a package.
    fn real(&self, path: &Path) -> String {
        let path = relative(path);
        let linked = || {
            let inside = path.strip_prefix(INSTALLED)?.strip_prefix('/')?;
            let (name, home) =
                files::upwards(inside).find_map(|name| self.packages.get_key_value(name))?;
            files::join(home, &inside[name.len()..])
        };
        linked().unwrap_or_else(|| path.to_owned())
    }

    fn link_target(&self, path: &Path) -> Option<&String> {
        self.packages.get(relative(path).strip_prefix(INSTALLED)?.strip_prefix('/')?)
    }
}

impl FileSystem for View {
    fn new() -> Self {
        Self::default()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        files::read(&self.root, self.files.get(&self.real(path)).ok_or(io::ErrorKind::NotFound)?)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let path = self.real(path);
        match (self.files.contains(&path), self.directories.contains(&path)) {
            (false, false) => Err(io::ErrorKind::NotFound.into()),
            (is_file, is_directory) => Ok(FileMetadata::new(is_file, is_directory, false)),
        }
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.link_target(path)
            .map_or_else(|| self.metadata(path), |_| Ok(FileMetadata::new(false, false, true)))
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        Ok(Path::new("/")
            .join(self.link_target(path).ok_or(io::Error::from(io::ErrorKind::InvalidInput))?))
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(Path::new("/").join(self.real(path)))
    }
}
